"""Proofs about loops that are too long, or too nonlinear, to be followed pass by pass on plain intervals."""
