"""What executions say about a point. Knows nothing of cells or of where to look next."""
