"""Finished trees: naming, cutting, ordering and condensing them."""
