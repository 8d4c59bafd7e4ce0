"""Proposing changes to a model, and putting them on trial."""
