"""The smallest and roundest case of a fault."""
