"""k-means‖ (Bahmani and others, 2012): seeding in a few passes, where each pass is dear."""

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import dense_rows
from ...runtime.arrays import Array, read_only
from ..backends.backend import Space
from ..backends.clustering import Clustering
from ..backends.in_memory import Search
from ..backends.picks import ANY_ROW, BY_ERROR
from ..drivers.lloyd import Lloyd
from .plus_plus import plus_plus

#: Each round draws as many candidates as there are clusters, and at least `FEWEST`.
ROUNDS, FEWEST = 5, 32
#: The candidates are few, so the best of several runs on them costs nothing.
RUNS, MAX_ITER = 5, 30


def seeds_by_rounds(space: Space, clusters: int, spherical: bool, random: RandomState) -> Array:
    """Draw candidates in proportion to their error, and cluster them, weighted by the rows they win."""
    points = weighted_rows(space, 1, random)
    for _ in range(ROUNDS):
        rows = space.pick(_at(points), BY_ERROR, np.array([max(clusters, FEWEST)]), random)
        if not rows.size:  # every row is a candidate already
            break
        points = np.vstack([points, space.X.take(rows)])
    weights = read_only(space.totals(_at(points)).masses)
    lloyd = Lloyd(MAX_ITER, 0.0, points.dtype, spherical=spherical)
    search = Search(dense_rows(points), weights, clusters, RUNS * MAX_ITER, space.team)
    return lloyd.best_of(RUNS, search, lambda: plus_plus(search, clusters, random), random).centres


def weighted_rows(space: Space, count: int, random: RandomState) -> Array:
    """Draw distinct rows in proportion to their weights, in one pass."""
    rows = space.pick(_at(np.zeros((1, space.X.shape[1]))), ANY_ROW, np.array([count]), random)
    if len(rows) < count:
        raise ValueError(f"init='random' needs {count} rows of non-zero sample_weight.")
    return np.asarray(space.X.take(rows))


def _at(centres: Array) -> Clustering:
    return Clustering(centres, None, None, np.nan, 0)
