"""Which rows restart the clusters that have lost all of theirs."""

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ..backends.backend import Backend
from ..backends.clustering import Clustering
from ..backends.reservoir import BY_WEIGHT, FARTHEST

STRATEGIES = ("farthest", "random", "highest_sse")


def without_empty(backend: Backend, found: Clustering) -> Clustering:
    """Put each centre that has no row on the farthest row, until none is left or no row is spare."""
    while has_empty(backend, found):
        empty = np.flatnonzero(backend.totals(found).masses == 0)
        rows = backend.sample(found, FARTHEST, np.array([len(empty)]))
        if not rows.size:
            break
        centres = found.centres.copy()
        centres[empty[: len(rows)]] = backend.X.take(rows)
        found = backend.around(centres, found.iterations)
    return found


def has_empty(backend: Backend, found: Clustering) -> bool:
    """Whether any cluster has no weight. A sample of the labels usually shows that none has."""
    clusters, weights = len(found.centres), backend.weights
    if found.labels is not None:
        some = slice(None, None, 1 + len(found.labels) // (64 * clusters))
        if np.bincount(found.labels[some], weights[some] if weights.size else None, clusters).all():
            return False
    return not backend.totals(found).masses.all()


def spare_rows(
    backend: Backend, found: Clustering, count: int, strategy: str, random: RandomState
) -> Array:
    """Return `count` rows that have weight and lie off their centre, or as many as there are."""
    if strategy == "farthest":
        return backend.sample(found, FARTHEST, np.array([count]))
    if strategy == "random":
        return backend.sample(found, BY_WEIGHT, np.array([count]), random)
    totals, taken = backend.totals(found), np.zeros(len(found.centres), np.int64)
    for _ in range(min(count, int(totals.strays.sum()))):
        # A cluster that gives several rows is split, and so is its error.
        taken[np.where(taken < totals.strays, totals.errors / (1 + taken), -1).argmax()] += 1
    return backend.sample(found, BY_WEIGHT, taken, random)
