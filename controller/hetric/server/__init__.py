"""The serving side of the transports, and who may use them."""
