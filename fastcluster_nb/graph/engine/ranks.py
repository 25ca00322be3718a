"""Weights that fall with a neighbour's rank, which unlike its distance means the same everywhere."""

from typing import Any

import numpy as np
import scipy.sparse

from ...runtime.arrays import Array, row_blocks

#: Equal weights blur the borders of small clusters, and a steeper fall breaks up large ones.
FALL = 0.75


def by_rank(ranks: Array) -> Array:
    """The nearest neighbour has rank 1."""
    return np.asarray(ranks**-FALL)


def ranked_matrix(distances: Any, k: int, without_own: bool) -> Any:
    """Return the weights of each row's `k` least distances, among those that are stored.

    Equal distances share the first of their ranks, so a matrix of ones stays one.
    """
    if not scipy.sparse.issparse(distances):
        distances = _least_of_each_row(distances, k + without_own)
    stored = distances.tocoo()
    kept = np.flatnonzero((stored.row != stored.col) | (not without_own))
    kept = kept[np.lexsort((stored.data[kept], stored.row[kept]))]
    rows, columns, values = stored.row[kept], stored.col[kept], stored.data[kept]
    new_row = np.diff(rows, prepend=-1) != 0
    new_value = new_row | (np.diff(values, prepend=-1) != 0)
    row_starts, tie_starts = (
        np.maximum.accumulate(np.arange(len(kept)) * new) for new in (new_row, new_value)
    )
    ranks = 1 + tie_starts - row_starts
    near = ranks <= k
    return scipy.sparse.csr_array((by_rank(ranks[near]), (rows[near], columns[near])), stored.shape)


def _least_of_each_row(distances: Array, k: int) -> Any:
    count, width = distances.shape
    columns = np.empty((count, k := min(k, width)), np.intp)
    for rows in row_blocks(count, width):
        columns[rows] = distances[rows].argpartition(k - 1, axis=1)[:, :k]
    values = np.take_along_axis(distances, columns, axis=1)
    parts = values.reshape(-1), columns.reshape(-1), np.arange(count + 1) * k
    return scipy.sparse.csr_array(parts, distances.shape)
