"""What a 5G cell cannot see: each buffer's backlog, the frames that came to it, and when the next one will."""
