"""The default policy: followers play best responses, and the leader posts the price with the best forecast."""
