"""Trees of clusters, built bottom-up or top-down, and HDBSCAN, which chooses clusters from one."""
