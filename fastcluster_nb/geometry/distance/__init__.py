"""Distances: the exact ones that decide, and the cheap bounds that filter."""
