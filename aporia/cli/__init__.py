"""The `aporia` command."""
