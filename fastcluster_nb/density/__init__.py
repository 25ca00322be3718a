"""Clusters as dense regions: DBSCAN and the means to tune it, OPTICS, and mean shift."""
