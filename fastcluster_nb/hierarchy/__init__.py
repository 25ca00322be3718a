"""Agglomerative clustering and HDBSCAN."""
