"""Which rows restart the clusters that have lost all of theirs."""

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ..backends.backend import Backend
from ..backends.clustering import Clustering
from ..backends.reservoir import BY_WEIGHT, FARTHEST

STRATEGIES = ("farthest", "random", "highest_sse")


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
