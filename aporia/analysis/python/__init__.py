"""A Python function as a model: imported in the user's interpreter, lifted, and checked against the real thing."""
