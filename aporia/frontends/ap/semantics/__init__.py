"""Names, units and lowering to A-IR."""
