"""What a byte's wait costs."""
