"""The contradiction family, which looks for evidence that disagrees with itself."""
