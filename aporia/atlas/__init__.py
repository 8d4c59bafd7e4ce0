"""Cells that tile the domain, and their labels. Executes nothing."""
