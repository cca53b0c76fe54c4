"""A 5G cell, whose scheduler hears only scheduling requests, buffer reports and decoded blocks."""
