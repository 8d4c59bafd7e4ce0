"""One module for each library. `registry.py` finds them by their names."""
