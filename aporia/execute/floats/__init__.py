"""Floating-point runs without a compiler: one point at a time, or many in NumPy."""
