"""`lookahead`, the default policy."""
