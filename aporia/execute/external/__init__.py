"""The executors of a model that takes its `output`s from outside code."""
