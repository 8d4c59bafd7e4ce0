"""Python functions: their contracts, and what runs in the user's interpreter to lift and call them."""
