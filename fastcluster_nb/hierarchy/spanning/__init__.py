"""Single linkage and HDBSCAN's tree, as minimum spanning trees."""
