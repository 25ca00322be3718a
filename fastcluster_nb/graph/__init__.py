"""Clusters of the neighbour graph."""
