"""The uplink paper's cell, whose scheduler is told every queue."""
