"""The boundary family, which turns witnesses into cells."""
