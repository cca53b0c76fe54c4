"""What both ends of a transport share: addresses, and the encodings of messages and errors."""
