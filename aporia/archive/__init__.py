"""Stored runs: write, replay, compare."""
