"""Aporia: where a model breaks, which operation is to blame, and where it is proved safe."""
