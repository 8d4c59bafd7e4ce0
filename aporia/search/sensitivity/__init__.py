"""The sensitivity family, which follows margins to where they reach zero."""
