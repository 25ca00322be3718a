"""The route to each row's mean distance to its own cluster, and to the nearest other one."""

import numpy as np

from ...geometry.data.rows import Rows
from ...geometry.spaces.dense import DenseSpace, SpaceWithZeros
from ...geometry.spaces.space import Space
from ...geometry.spaces.sparse import SparseSpace
from ...runtime.arrays import Array, read_only
from ...runtime.threads import Team
from .all_pairs import by_pairs_of_blocks, by_pairs_of_tiles
from .separation import by_blocks, by_centroids, by_tiles

#: Measuring each pair once costs something for each row and cluster. That is repaid if the mean
#: cluster has this many values.
CLUSTER_VALUES = 512
#: The centroids of sparse rows are dense, so they may have at most this many values.
CENTROID_VALUES = 2**24


def mean_distances(space: Space, labellings: list[Array], queries: Array, team: Team) -> Array:
    """Return an array of shape (labellings, 2, queries). Labels count from zero, with no gap."""
    clusters = max(int(labels.max()) + 1 for labels in labellings)
    if space.scale.is_square and (rows := _rows_for_centroids(space, clusters)) is not None:
        return np.array(
            [by_centroids(rows, space.zeros, each, queries, team) for each in labellings]
        )
    is_whole = len(queries) == space.count and len(labellings) == 1
    if isinstance(space, DenseSpace):
        if is_whole and space.rows.size >= CLUSTER_VALUES * clusters:
            return by_pairs_of_tiles(space, labellings[0], team)[None]
        return by_tiles(space.rows, space.norm, bool(space.scale.radius), labellings, queries, team)
    if is_whole and space.is_symmetric:
        return by_pairs_of_blocks(space, labellings[0], team)[None]
    return np.array([by_blocks(space, labels, queries, team) for labels in labellings])


def _rows_for_centroids(space: Space, clusters: int) -> Rows | None:
    """Sparse rows leave their unused columns behind."""
    if isinstance(space, SpaceWithZeros):
        return space.whole.rows
    if isinstance(space, SparseSpace) and clusters * len(space.used) <= CENTROID_VALUES:
        return space.rows._replace(columns=read_only(space.coded.codes), width=len(space.used) + 1)
    return space.rows if isinstance(space, DenseSpace) else None
