"""Between a model and the search: formulas read off A-IR in the author's own names, and written back."""
