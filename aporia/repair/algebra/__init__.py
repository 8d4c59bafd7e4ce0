"""Other ways to write one real function. Nothing here knows of models or of source text."""
