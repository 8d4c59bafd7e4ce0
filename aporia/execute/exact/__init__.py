"""The exact value of a run, in ball arithmetic."""
