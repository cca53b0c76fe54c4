"""Traffic, channels and traces: all that depends on the scenario and the seed alone."""
