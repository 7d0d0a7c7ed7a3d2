"""Recordings, their signals and their spectra."""
