"""Ways to run A-IR. Knows nothing of what makes a run a failure."""
