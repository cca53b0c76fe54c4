"""What is made of runs: gates, settling times and reports."""
