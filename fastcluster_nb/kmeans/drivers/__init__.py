"""The algorithms of the family, stated once for every back end."""
