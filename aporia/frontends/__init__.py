"""Text in, A-IR out, and expressions printed back. Nothing after this knows which language a model came from."""
