"""Proofs over the whole domain, by cutting it into boxes that the enclosure can settle."""
