"""Seeding with nothing to set up: one pass measures the candidates, and another adds the best.

It suits few seeds, small data, and files.
"""

from functools import partial

import numpy as np

from ...geometry.data.chunks import Chunk, Chunks
from ...geometry.data.rows import DenseRows
from ...geometry.distance.tiles import (
    DOUBLE_LANES,
    empty_double_tile,
    fill_double_tile,
    squares_to_four,
)
from ...runtime.arrays import Array, aligned_empty, ceil_div, round_up
from ...runtime.jit import kernel
from ...runtime.simd.access import load, load_first, store, store_first
from ...runtime.simd.operations import lane_sum, splat
from ...runtime.threads import PerThread, Team
from ..assign.direct import direct_ns
from .potential import STRETCH, Seeder, new_potential, recount


def _new_scratch(width: int, trials: int) -> tuple[Array, Array]:
    return empty_double_tile(width), aligned_empty((round_up(trials, 4), DOUBLE_LANES), np.float64)


class DirectSeeder(Seeder):
    def __init__(self, X: DenseRows | Chunks, weights: Array, trials: int, team: Team) -> None:
        self._team, self._take = team, X.take
        self.potential = new_potential(X.shape[0], weights)
        self._scratch = PerThread(_new_scratch, X.shape[1], trials)
        self._gains = (
            partial(X.fold, self._gains_in, np.add.reduce)
            if isinstance(X, Chunks)
            else partial(self._gains_in, Chunk(X, weights, 0, team))
        )

    def add_best(self, candidates: Array) -> int:
        points, potential = self._take(candidates), self.potential
        best = self._best(points)
        self._gains(points[best : best + 1], True)
        self._team.run(recount, potential.tallies.shape[1], potential.rows, potential)
        return int(candidates[best])

    def last_seed(self, candidates: Array) -> int:
        return int(candidates[self._best(self._take(candidates))])

    def _best(self, points: Array) -> int:
        return int(self._gains(points, False).argmax()) if len(points) > 1 else 0

    def _gains_in(self, chunk: Chunk, points: Array, adding: bool) -> Array:
        count = chunk.X.shape[0]
        gains = np.empty((ceil_div(count, STRETCH), len(points)))
        closest = self.potential.closest[chunk.first : chunk.first + count]
        args = chunk.X, chunk.weights, points, adding, closest, gains
        cost = direct_ns(chunk.X, len(points))
        self._team.run(_measure, len(gains), cost, *args, scratch=self._scratch)
        return np.asarray(np.add.reduce(gains))


@kernel
def _measure(
    first: int,
    last: int,
    X: DenseRows,
    weights: Array,
    points: Array,
    adding: bool,
    closest: Array,
    gains: Array,
    scratch: tuple[Array, Array],
) -> None:
    """Sum what each point would gain in each stretch, or if `adding`, make the one point a seed."""
    tile, sums = scratch
    for stretch in range(first, last):
        for point in range(len(sums)):
            store(sums, (point, 0), splat(0, np.float64, DOUBLE_LANES))
        for start in range(
            stretch * STRETCH, min(len(closest), (stretch + 1) * STRETCH), DOUBLE_LANES
        ):
            fill_double_tile(tile, X, start)
            left = len(closest) - start
            before, shares = (
                load_first(closest, start, DOUBLE_LANES, left),
                splat(1, np.float64, DOUBLE_LANES),
            )
            if weights.size:
                shares = load_first(weights, start, DOUBLE_LANES, left)
            for at in range(0, len(points), 4):
                squares = squares_to_four(tile, points, at)
                if adding:
                    store_first(closest, start, min(before, squares[0]), left)
                    break
                for step in range(4):
                    gain = max(before - squares[step], 0) * shares
                    store(sums, (at + step, 0), load(sums, (at + step, 0), DOUBLE_LANES) + gain)
        for point in range(len(points)):
            gains[stretch, point] = lane_sum(load(sums, (point, 0), DOUBLE_LANES))
