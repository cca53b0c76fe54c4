"""What a grant carries, and when."""
