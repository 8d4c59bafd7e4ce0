"""What an editor asks about a model, answered as plain data. Only `bounds` loads NumPy."""
