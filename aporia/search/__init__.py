"""The campaign: where to spend the budget."""
