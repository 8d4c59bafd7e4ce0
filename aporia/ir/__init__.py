"""A-IR: what a model is once it has been checked. Knows nothing of how an operation is computed."""
