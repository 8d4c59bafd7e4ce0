"""Which operation is to blame for a failure at one witness."""
