"""Proofs about nonlinear loops, which plain intervals and matrix powers cannot enclose."""
