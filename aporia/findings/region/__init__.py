"""Where in the input space a fault occurs."""
