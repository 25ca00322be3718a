"""Choosing some of the rows."""

import numpy as np
from numpy.random import RandomState

from .arrays import ALL_ONES, Array


def spread_rows(count: int, wanted: int) -> Array:
    """Return `wanted` ascending rows at even steps, or all of them if there are no more."""
    wanted = min(wanted, count)
    return np.arange(wanted) * count // max(wanted, 1)


def sorted_sample(count: int, wanted: int, random: RandomState) -> Array:
    """Return `wanted` ascending random rows, or all of them if there are no more."""
    return np.sort(random_rows(count, ALL_ONES, min(wanted, count), random))


def random_rows(count: int, weights: Array, wanted: int, random: RandomState) -> Array:
    """Draw distinct rows as `random.choice(..., replace=False, p=...)` does, but unweighted in O(wanted)."""
    if weights.size:
        if np.count_nonzero(weights) < wanted:
            raise ValueError(f"init='random' needs {wanted} rows of non-zero sample_weight.")
        return random.choice(count, wanted, replace=False, p=weights / weights.sum())
    rows = np.empty(0, np.intp)
    while len(rows) < wanted:
        ranks = (random.random_sample(wanted - len(rows)) * (count - len(rows))).astype(np.intp)
        drawn = ranks + (np.sort(rows) - np.arange(len(rows))).searchsorted(ranks, "right")
        rows = np.concatenate([rows, drawn[np.sort(np.unique(drawn, return_index=True)[1])]])
    return rows
