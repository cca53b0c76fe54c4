"""What many runs need: places to run in, and a folder that keeps their results."""
