"""The uplink paper's learners."""
