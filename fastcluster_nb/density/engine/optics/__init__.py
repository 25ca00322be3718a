"""OPTICS: the order of the rows, and the clusters in it."""
