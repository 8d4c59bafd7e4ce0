"""Aporia's own language."""
