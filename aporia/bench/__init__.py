"""The corpus, its truth, and the metrics."""
