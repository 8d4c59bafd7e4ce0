"""One module for each group of commands. Each has a typer `app` and imports the engine only when it runs."""
