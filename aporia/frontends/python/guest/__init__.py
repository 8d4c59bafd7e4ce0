"""Runs in the user's interpreter, which may be Python 3.10 and has no Aporia: relative and standard imports only."""
