"""Explicit vectors for Numba, and the instructions of particular processors."""
