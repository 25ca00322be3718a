"""DBSCAN, and the means to choose its parameters."""
