"""Finding the rows that equal an earlier one."""

import numpy as np
import scipy.sparse

from ...runtime.arrays import Array, round_up
from ...runtime.jit import kernel
from ...runtime.simd.access import load
from ...runtime.simd.operations import lane_sum, splat
from ...runtime.threads import SCATTERED_NS, Team
from ..data.rows import STRIDE, DenseRows, Rows, coordinates
from ..distance.exact import squared_distance


def first_copies(X: Rows, team: Team) -> Array:
    """Return the first row that each row equals.

    Rows are hashed by their place along one line. A collision only leaves copies apart.
    """
    if not isinstance(X, DenseRows) and X.width > X.size:
        used, columns = np.unique(X.columns, return_inverse=True)
        X = X._replace(columns=columns, width=len(used) + 1)
    count, width = X.shape
    line = np.random.default_rng(0).standard_normal(round_up(width, STRIDE))
    if isinstance(X, DenseRows):
        places = np.empty(count)
        team.run(_project, count, 0.3 * X.size, X, line, places)
    else:
        matrix = scipy.sparse.csr_array((X.values, X.columns, X.starts), X.shape)
        places = matrix @ line[:width]
    order = places.argsort()
    starts = np.flatnonzero(np.diff(places[order], prepend=-np.inf))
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
def _project(first: int, last: int, X: DenseRows, line: Array, places: Array) -> None:
    for row in range(first, last):
        sums = splat(0, np.float64, STRIDE)
        for column in range(0, len(line), STRIDE):
            sums = sums + coordinates(X, row, column) * load(line, column, STRIDE)
        places[row] = lane_sum(sums)


@kernel
def _confirm(first: int, last: int, X: DenseRows, rows: Array, firsts: Array) -> None:
    for row in rows[first:last]:
        if squared_distance(X, row, X, firsts[row]) > 0:
            firsts[row] = row
