"""The measured channels, and their fusion into one risk."""
