"""Code that runs outside Aporia: how it is named, started, spoken to and ended. Loads no NumPy."""
