"""Scalable k-means++, or k-means‖ (Bahmani and others, 2012): seeding in a few passes."""

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import dense_rows
from ...runtime.arrays import Array, read_only
from ..backends.chunked import Chunked
from ..backends.clustering import merge_totals, totals_of
from ..backends.in_memory import InMemory
from ..backends.reservoir import ANY_ROW, BY_ERROR, merge_reservoirs, new_request, reservoir_of
from ..drivers.lloyd import Lloyd
from .plus_plus import plus_plus

#: Each round draws as many candidates as there are clusters, and at least `FEWEST`.
ROUNDS, FEWEST = 5, 32
#: The candidates are few, so the best of several runs on them costs nothing.
RUNS, MAX_ITER = 5, 30


def scalable_plus_plus(
    backend: Chunked, clusters: int, spherical: bool, random: RandomState
) -> Array:
    """Draw candidates in proportion to their error, and cluster them, weighted by the rows they win."""
    points = weighted_rows(backend, 1, random)
    for _ in range(ROUNDS):
        rows = _sample(backend, points, BY_ERROR, max(clusters, FEWEST), random)
        if not rows.size:  # every row is a candidate already
            break
        points = np.vstack([points, backend.X.take(rows)])
    weights = read_only(backend.survey_around(points, totals_of, merge_totals).masses)
    lloyd = Lloyd(MAX_ITER, 0.0, points.dtype, spherical=spherical)
    few = InMemory(dense_rows(points), weights, clusters, RUNS * MAX_ITER, backend.team)
    return lloyd.best_of(RUNS, few, lambda: plus_plus(few, clusters, random), random).centres


def weighted_rows(backend: Chunked, count: int, random: RandomState) -> Array:
    """Draw distinct rows in proportion to their weights, in one pass."""
    rows = _sample(backend, np.zeros((1, backend.X.shape[1])), ANY_ROW, count, random)
    if len(rows) < count:
        raise ValueError(f"init='random' needs {count} rows of non-zero sample_weight.")
    return np.asarray(backend.X.take(rows))


def _sample(backend: Chunked, centres: Array, rule: int, count: int, random: RandomState) -> Array:
    request = new_request(rule, np.array([count]), random)
    return np.asarray(
        backend.survey_around(centres, reservoir_of, merge_reservoirs, request).found()
    )
