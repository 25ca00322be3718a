"""Assignment with nothing to set up: every distance, in float64 tiles.

It wins when centres are few, and when quantised rows cannot tell the centres apart.
"""

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.exact import TILE_ERROR, nearest_exactly
from ...geometry.distance.tiles import (
    DOUBLE_LANES,
    empty_double_tile,
    fill_double_tile,
    squares_to_four,
)
from ...runtime.arrays import Array, ceil_div, round_up
from ...runtime.jit import kernel
from ...runtime.simd.access import store_first
from ...runtime.simd.operations import bits, convert, lowest_bit, splat
from ...runtime.threads import PerThread, Team
from .screen import rank


def direct_ns(X: DenseRows, clusters: int) -> float:
    """Estimate the cost of one pass."""
    count, width = X.shape
    return count * (0.1 * round_up(width, 8) + 0.025 * round_up(clusters, 4) * (width + 4))


class DirectAssigner:
    def __init__(self, X: DenseRows, team: Team) -> None:
        self._X, self._team, self._labels = X, team, np.empty(X.shape[0], np.int32)
        self._tile = PerThread(empty_double_tile, X.shape[1])

    def __call__(self, centres: Array) -> Array:
        tiles, cost = ceil_div(len(self._labels), DOUBLE_LANES), direct_ns(self._X, len(centres))
        self._team.run(
            _assign, tiles, cost, self._X, dense_rows(centres), self._labels, scratch=self._tile
        )
        return self._labels


@kernel
def _assign(
    first: int, last: int, X: DenseRows, centres: DenseRows, labels: Array, tile: Array
) -> None:
    clusters, zero = len(centres.values), splat(0, np.float64, DOUBLE_LANES)
    margin = 1 + TILE_ERROR * (X.values.shape[1] + 8)
    for start in range(first * DOUBLE_LANES, last * DOUBLE_LANES, DOUBLE_LANES):
        fill_double_tile(tile, X, start)
        leaders = zero + np.inf, zero, zero + np.inf
        if clusters == 2:  # the compiler drops the two sums that are not used
            a, b, _, _ = squares_to_four(tile, centres.values, 0)
            leaders = rank(rank(leaders, a, 0), b, 1)
        for at in range(0, 0 if clusters == 2 else clusters, 4):
            a, b, c, d = squares_to_four(tile, centres.values, at)
            leaders = rank(leaders, a, at)
            if at + 1 < clusters:
                leaders = rank(leaders, b, at + 1)
            if at + 2 < clusters:
                leaders = rank(leaders, c, at + 2)
            if at + 3 < clusters:
                leaders = rank(leaders, d, at + 3)
        least, names, second = leaders
        store_first(labels, start, convert(names, np.int32), len(labels) - start)
        tied = bits(second <= least * margin + 1e-300)
        while tied:
            row, tied = start + lowest_bit(tied), tied & (tied - 1)
            if row < len(labels):
                labels[row] = nearest_exactly(X, row, centres)
