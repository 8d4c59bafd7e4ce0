"""Source files, places in them, diagnostics and edits. Knows no language."""
