"""A model that stands for a real function, and the evidence that it does. The same for every language."""
