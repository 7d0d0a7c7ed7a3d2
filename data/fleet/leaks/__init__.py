"""Columns that give the answer away."""
