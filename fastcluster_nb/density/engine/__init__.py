"""DBSCAN on each kind of index."""
