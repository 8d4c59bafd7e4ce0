"""Runs on boxes of inputs, whose outcome holds for every point in the box."""
