"""Agglomeration: the linkages that merge the closest clusters, one pair at a time.

Each live cluster occupies a *slot*, and a linkage gives every two a *value*, which becomes a height
at the end. An *engine* finds a cluster's nearest and unites two: `in_tree` by centroids in a few
columns, `in_sweep` and `in_tiles` in many, `members` by the clusters' own points. The `drivers`
order the merges over any engine, and `stages` and `wide` run them. `in_matrix` and `connected`
stand alone, for a matrix of distances and for a graph. Start reading at `plan`.
"""
