"""The search for a better form of one formula, judged on a sample of points."""
