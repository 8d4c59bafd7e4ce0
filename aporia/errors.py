"""Errors that several layers raise."""


class SettingsError(ValueError):
    """A setting that is out of range, or that does not fit the model."""
