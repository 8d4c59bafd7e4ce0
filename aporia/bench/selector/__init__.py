"""Trains and inspects the selector that `--backend auto` uses."""
