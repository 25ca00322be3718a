"""Weighted graphs, their communities and their spectra."""
