"""The user's own program or function, which supplies a model's `output`s."""
