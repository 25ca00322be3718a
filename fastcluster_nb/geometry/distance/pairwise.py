"""Exact distances from the rows of the data to a few dense points."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...runtime.arrays import Array
from ...runtime.jit import by_type, helper, kernel
from ...runtime.simd.access import store_first
from ...runtime.simd.operations import convert, lane_numbers, lane_sum, sqrt, where
from ...runtime.simd.vector import Lanes
from ...runtime.threads import PerThread, Team
from ..data.rows import STRIDE, DenseRows, Rows, SparseRows, coordinates, dense_rows
from .exact import squared_distance
from .norms import Euclidean
from .panels import PANEL, Panels, panel_distances, panels_of
from .tiles import DOUBLE_LANES, as_tiles, reduced_to_four

#: Rows that pass one tile of points before the next tile is read.
BATCH = 64
#: What is reported of a squared distance: a multiple of it, or with `ROOT`, its square root.
ROOT = 0.0


def squares_to_own(X: Rows, points: Array, labels: Array, team: Team) -> Array:
    """Return the squared distance from each row to `points[label]`."""
    squares = np.empty(len(labels))
    cost = (2 if isinstance(X, SparseRows) else 0.5) * X.size
    team.run(_to_own, len(labels), cost, X, as_targets(X, points, team), labels, squares)
    return squares


def row_norms(X: Rows, team: Team) -> Array:
    """Return each row's Euclidean length."""
    count, width = X.shape
    return np.sqrt(squares_to_own(X, np.zeros((1, width)), np.zeros(count, np.int32), team))


def as_targets(X: Rows, points: Array, team: Team) -> DenseRows | Panels:
    """Prepare dense points for `square_to`."""
    return panels_of(points, team) if isinstance(X, SparseRows) else dense_rows(points)


@by_type
def square_to(X: Any, row: Any, targets: Any, point: Any) -> Callable[..., float]:
    def sparse(X: SparseRows, row: int, targets: Panels, point: int) -> float:
        squares = panel_distances(X, row, targets, point // PANEL)
        return float(lane_sum(where(lane_numbers(PANEL) == point % PANEL, squares, 0)))

    if X.instance_class is SparseRows:
        return sparse
    return lambda X, row, targets, point: squared_distance(X, row, targets, point)


@kernel
def _to_own(first: int, last: int, X: Rows, targets: Any, labels: Array, out: Array) -> None:
    for row in range(first, last):
        out[row] = square_to(X, row, targets, labels[row])


def all_distances(
    X: Rows,
    points: Array,
    team: Team,
    times: float = ROOT,
    dtype: DTypeLike = np.float64,
    term: Any = None,
) -> Array:
    """Return every Euclidean distance, or else every squared one `times` a factor.

    Dense rows may sum another `term` than the squared gap.
    """
    out = np.empty((X.shape[0], len(points)), dtype)
    cost = 0.1 * X.size * len(points) + out.size
    if isinstance(X, SparseRows):
        team.run(_sparse_to_all, len(out), cost, X, panels_of(points, team), times, out)
    else:
        tiles = as_tiles(points, DOUBLE_LANES, team)
        batch = PerThread(np.zeros, (BATCH, X.shape[1]))
        team.run(
            _dense_to_all,
            len(out),
            cost,
            X,
            tiles,
            Euclidean() if term is None else term,
            times,
            out,
            scratch=batch,
        )
    return out


@helper
def _report(out: Array, row: int, column: int, squares: Lanes, times: float) -> None:
    distances = sqrt(squares) if times == ROOT else squares * times
    store_first(out, (row, column), convert(distances, out.dtype), out.shape[1] - column)


@kernel
def _dense_to_all(
    first: int,
    last: int,
    X: DenseRows,
    tiles: Array,
    term: Any,
    times: float,
    out: Array,
    batch: Array,
) -> None:
    width = X.values.shape[1]
    for start in range(first, last, BATCH):
        count = min(BATCH, last - start)
        for row in range(count):
            for column in range(0, width, STRIDE):
                store_first(
                    batch, (row, column), coordinates(X, start + row, column), width - column
                )
        for tile in range(len(tiles)):
            for row in range(0, count, 4):
                squares = reduced_to_four(term, tiles[tile], batch, row)
                for step in range(4):
                    if row + step < count:
                        _report(out, start + row + step, tile * DOUBLE_LANES, squares[step], times)


@kernel
def _sparse_to_all(
    first: int, last: int, X: SparseRows, panels: Panels, times: float, out: Array
) -> None:
    for panel in range(len(panels.tiles)):
        for row in range(first, last):
            _report(out, row, panel * PANEL, panel_distances(X, row, panels, panel), times)
