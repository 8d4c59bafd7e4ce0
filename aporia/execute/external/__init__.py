"""Runs code that a model takes its `output`s from: a program, or a Python function."""
