"""Agglomeration: the linkages that merge the closest clusters, one pair at a time."""
