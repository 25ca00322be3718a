"""Walking a matrix that may be larger than memory."""

from collections.abc import Callable, Iterator

import numpy as np

from ..runtime.arrays import Array
from ..runtime.memory import roomy_empty

BLOCK_VALUES = 2**18
#: Even very wide blocks get this many rows, since writers pay for each column of each block.
FEWEST_ROWS = 1024


def blocks(count: int, width: int) -> Iterator[slice]:
    step = max(BLOCK_VALUES // max(width, 1), FEWEST_ROWS)
    return (slice(start, start + step) for start in range(0, count, step))


def map_rows(change: Callable[[Array], Array], X: Array) -> Array:
    """Return `change(X)`, for a function that treats each row alone."""
    first = change(X[:1])
    changed = roomy_empty((len(X), first.shape[1]), first.dtype)
    for rows in blocks(*X.shape):
        changed[rows] = change(X[rows])
    return changed


def sample_rows(count: int, most: int) -> Array:
    """Pick rows from all over, in order and always the same: a stride could fall in with a cycle."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))
