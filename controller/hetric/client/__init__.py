"""The calling side of the transports."""
