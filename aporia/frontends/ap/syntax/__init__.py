"""Text to tree. Knows nothing of names or units."""
