"""DBSCAN on each kind of index, the walk of OPTICS, and mean shift's search for modes."""
