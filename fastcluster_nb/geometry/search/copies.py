"""Finding the rows that equal an earlier one."""

import numpy as np
import scipy.sparse

from ...runtime.arrays import Array, u64
from ...runtime.grouping import group_by
from ...runtime.jit import kernel
from ...runtime.simd.operations import reinterpret
from ...runtime.sorting import sort_in_place
from ...runtime.threads import SCATTERED_NS, Team
from ..data.rows import DenseRows, Rows, coordinate
from ..distance.exact import squared_distance
from ..spaces.dense import DenseSpace
from ..spaces.space import Space
from ..spaces.sparse import SparseSpace

#: An odd multiplier whose bits have no pattern: 2⁶⁴ over the golden ratio.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def ranked_copies(space: Space, team: Team) -> tuple[Array, Array]:
    """Return the first row that each is known to equal, and how many such come before it."""
    rows, ranks = np.arange(space.count, dtype=np.int32), np.zeros(space.count, np.int32)
    if not isinstance(space, DenseSpace | SparseSpace):
        return rows, ranks
    firsts = first_copies(space.rows, team)
    firsts[space.zeros] = space.zeros
    if (firsts != rows).any():
        starts, members = group_by(firsts, space.count)
        ranks[members] = rows - starts[firsts[members]]
    return firsts, ranks


def first_copies(X: Rows, team: Team) -> Array:
    """Return the first row that each row equals.

    Dense rows are hashed by their bits, so that a huge sentinel hides no other column, and sparse
    ones by their place along a line. A collision only leaves copies apart.
    """
    if not isinstance(X, DenseRows) and X.width > X.size:
        used, columns = np.unique(X.columns, return_inverse=True)
        X = X._replace(columns=columns, width=len(used) + 1)
    count, width = X.shape
    if isinstance(X, DenseRows):
        hashes = np.empty(count, np.int64)
        team.run(_hash, count, 0.3 * X.size, X, hashes)
    else:
        matrix = scipy.sparse.csr_array((X.values, X.columns, X.starts), X.shape)
        hashes = matrix @ np.random.default_rng(0).standard_normal(width)
    sort_in_place(ascending := hashes.copy(), team)
    is_new = np.append(True, ascending[1:] != ascending[:-1])
    if is_new.all():
        return np.arange(count, dtype=np.int32)
    order, starts = hashes.argsort(), np.flatnonzero(is_new)
    firsts = np.empty(count, np.int32)
    firsts[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=count))
    later = np.flatnonzero(firsts != np.arange(count))
    if isinstance(X, DenseRows):
        team.run(_confirm, len(later), len(later) * (SCATTERED_NS + width), X, later, firsts)
    else:
        unequal = later[np.diff((matrix[later] != matrix[firsts[later]]).indptr) > 0]
        firsts[unequal] = unequal
    return firsts


@kernel
def _hash(first: int, last: int, X: DenseRows, hashes: Array) -> None:
    for row in range(first, last):
        total = u64(0)
        for column in range(X.values.shape[1]):
            word = reinterpret(coordinate(X, row, column) + 0.0, np.uint64)  # minus zero is zero
            word = (word ^ (word >> u64(32))) * GOLDEN + u64(column)
            word = (word ^ (word >> u64(29))) * GOLDEN
            total += word ^ (word >> u64(32))
        hashes[row] = total


@kernel
def _confirm(first: int, last: int, X: DenseRows, rows: Array, firsts: Array) -> None:
    for row in rows[first:last]:
        if squared_distance(X, row, X, firsts[row]) > 0:
            firsts[row] = row
