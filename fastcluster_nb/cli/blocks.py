"""Walking a matrix that may be larger than memory."""

from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Array, row_blocks
from ..runtime.memory import roomy_empty


def map_rows(change: Callable[[Array], Array], X: Array) -> Array:
    """Return `change(X)`, for a function that treats each row alone."""
    first = change(X[:1])
    changed = roomy_empty((len(X), first.shape[1]), first.dtype)
    for rows in row_blocks(*X.shape):
        changed[rows] = change(X[rows])
    return changed


def sample_rows(count: int, most: int) -> Array:
    """Pick rows from all over, in order and always the same: a stride could fall in with a cycle."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
