"""Exact distances from the rows of the data to a few dense points."""

import numpy as np

from ..runtime.arrays import Array
from ..runtime.jit import helper, kernel
from ..runtime.memory import store_first
from ..runtime.simd import convert, lane_numbers, lane_sum, splat, sqrt, where
from ..runtime.threads import PerThread, Team
from ..runtime.vector import Lanes
from .distance import squared_distance
from .rows import STRIDE, DenseRows, Rows, SparseRows, coordinates, dense_rows
from .sparse import PANEL, Panels, panel_distances, panels_of
from .tiles import DOUBLE_LANES, SquaredGap, against_four, as_tiles

#: Rows that pass one tile of points before the next tile is read.
BATCH = 64


def squares_to_own(X: Rows, points: Array, labels: Array, team: Team) -> Array:
    """Return the squared distance from each row to `points[label]`."""
    squares = np.empty(len(labels))
    if isinstance(X, SparseRows):
        team.run(
            _sparse_to_own, len(labels), 2 * X.size, X, panels_of(points, team), labels, squares
        )
    else:
        team.run(_dense_to_own, len(labels), 0.5 * X.size, X, dense_rows(points), labels, squares)
    return squares


def row_norms(X: Rows, team: Team) -> Array:
    """Return each row's Euclidean length."""
    count, width = X.shape
    return np.sqrt(squares_to_own(X, np.zeros((1, width)), np.zeros(count, np.int32), team))


@kernel
def _dense_to_own(
    first: int, last: int, X: DenseRows, points: DenseRows, labels: Array, out: Array
) -> None:
    for row in range(first, last):
        out[row] = squared_distance(X, row, points, labels[row])


@kernel
def _sparse_to_own(
    first: int, last: int, X: SparseRows, panels: Panels, labels: Array, out: Array
) -> None:
    for row in range(first, last):
        squares = panel_distances(X, row, panels, labels[row] // PANEL)
        out[row] = lane_sum(where(lane_numbers(PANEL) == labels[row] % PANEL, squares, 0))


def all_distances(X: Rows, points: Array, dtype: np.dtype, cosine: bool, team: Team) -> Array:
    """Return every Euclidean distance, or for unit vectors every `cosine` distance."""
    out = np.empty((X.shape[0], len(points)), dtype)
    cost = 0.1 * X.size * len(points) + out.size
    if isinstance(X, SparseRows):
        team.run(_sparse_to_all, len(out), cost, X, panels_of(points, team), cosine, out)
    else:
        tiles = as_tiles(points, DOUBLE_LANES, team)
        batch = PerThread(np.zeros, (BATCH, X.shape[1]))
        team.run(_dense_to_all, len(out), cost, X, tiles, cosine, out, scratch=batch)
    return out


@helper
def _report(out: Array, row: int, column: int, squares: Lanes, cosine: bool) -> None:
    distances = squares * 0.5 if cosine else sqrt(squares)
    store_first(out, (row, column), convert(distances, out.dtype), out.shape[1] - column)


@kernel
def _dense_to_all(
    first: int, last: int, X: DenseRows, tiles: Array, cosine: bool, out: Array, batch: Array
) -> None:
    width, zero = X.values.shape[1], splat(0, np.float64, DOUBLE_LANES)
    for start in range(first, last, BATCH):
        count = min(BATCH, last - start)
        for row in range(count):
            for column in range(0, width, STRIDE):
                store_first(
                    batch, (row, column), coordinates(X, start + row, column), width - column
                )
        for tile in range(len(tiles)):
            for row in range(0, count, 4):
                squares = against_four(
                    SquaredGap(),
                    tiles[tile],
                    batch,
                    (row, row + 1, row + 2, row + 3),
                    0,
                    (zero, zero, zero, zero),
                    None,
                )
                for step in range(4):
                    if row + step < count:
                        _report(out, start + row + step, tile * DOUBLE_LANES, squares[step], cosine)


@kernel
def _sparse_to_all(
    first: int, last: int, X: SparseRows, panels: Panels, cosine: bool, out: Array
) -> None:
    for panel in range(len(panels.tiles)):
        for row in range(first, last):
            _report(out, row, panel * PANEL, panel_distances(X, row, panels, panel), cosine)
