"""Both papers' tables, and the check of each equation against NumPy."""
