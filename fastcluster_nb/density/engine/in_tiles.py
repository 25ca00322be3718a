"""Neighbourhoods by brute force: tiles of sketches filter the pairs, and exact distances decide.

The three steps sweep half of all pairs, half of the pairs of cores, and the other rows against the
cores. That is never more than every pair once, and no neighbour is stored.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows
from ...geometry.distance.exact import squared_distance
from ...geometry.distance.quantised import SLACK, header, scores_of, tile_header
from ...geometry.distance.tiles import empty_tile, fill_tile
from ...geometry.graph.union_find import find, new_forest, union
from ...geometry.search.sweep import (
    Sketched,
    least_score,
    padded_list,
    score_limits,
    sketched,
    sweep_ns,
)
from ...runtime.arrays import Array, i64, u64
from ...runtime.jit import by_type, kernel
from ...runtime.simd.access import load
from ...runtime.simd.atomic import atomic_add, atomic_load
from ...runtime.simd.operations import bits, count_bits, lowest_bit, splat
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import PerThread, Team
from .dbscan import NOISE, UNCLAIMED, Quorum


class Counting(NamedTuple):
    quorum: Quorum
    totals: Array


class Joining(NamedTuple):
    forest: Array


class Claiming(NamedTuple):
    clusters: Array
    labels: Array


class TileNeighbourhoods:
    def __init__(self, X: DenseRows, radius: float, team: Team) -> None:
        self._data, self._radius, self._team = sketched(X, team)[0], radius, team
        self.order = np.arange(X.shape[0], dtype=np.int32)

    def _sweep(self, step: Any, queries: Array, rows: Array | None = None) -> None:
        """Show `step` the neighbours among `rows` of each query; or without `rows`, the earlier queries."""
        words, count = self._data.words, len(self.order)
        lanes = padded_list(queries, count)
        others = lanes if rows is None else padded_list(rows, count)
        args = self._data, self._radius, step, lanes, others, rows is None
        scratch = PerThread(lambda: (empty_tile(words), np.empty(TILE_LANES, np.int32)))
        cost = 2 * sweep_ns(words, len(lanes) * len(others))  # short pieces even out a triangle
        self._team.run(_sweep, len(lanes) // TILE_LANES, cost, *args, scratch=scratch)

    def find_cores(self, quorum: Quorum) -> Array:
        count = len(self.order)
        weights = quorum.weights if quorum.weights.size else np.ones(count + 1, np.int64)
        totals = weights.copy()  # a point counts itself
        self._sweep(Counting(quorum._replace(weights=weights), totals), self.order)
        return totals[:count] >= quorum.needed

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        forest = new_forest(core)
        self._sweep(Joining(forest), self.order[core])
        return forest, self.order

    def label(self, core: Array, clusters: Array) -> Array:
        labels, cores = clusters.copy(), self.order[core]
        self._sweep(Claiming(clusters, labels), self.order[~core], cores)
        return labels


@by_type
def _state(step: Any, row: Any) -> Callable[..., int]:
    """A number for each row, from which `_matters` tells whether a pair could change anything."""
    if step.instance_class is Counting:
        return lambda step, row: i64(atomic_load(step.totals, row) < step.quorum.enough)
    if step.instance_class is Joining:
        return lambda step, row: find(step.forest, row)
    return lambda step, row: i64(UNCLAIMED if step.labels[row] == NOISE else step.labels[row])


@by_type
def _matters(step: Any, lanes: Any, other: Any) -> Callable[..., int]:
    if step.instance_class is Counting:
        return lambda step, lanes, other: bits((lanes | other) != 0)
    if step.instance_class is Joining:
        return lambda step, lanes, other: bits(lanes != other)
    return lambda step, lanes, other: bits(lanes > other)


@by_type
def _meet(step: Any, query: Any, row: Any) -> Callable[..., None]:
    def count(step: Counting, query: int, row: int) -> None:
        atomic_add(step.totals, query, step.quorum.weights[row])
        atomic_add(step.totals, row, step.quorum.weights[query])

    def join(step: Joining, query: int, row: int) -> None:
        union(step.forest, query, row)

    def claim(step: Claiming, query: int, row: int) -> None:
        step.labels[query] = step.clusters[row]

    steps: dict[type, Callable[..., None]] = {Counting: count, Joining: join, Claiming: claim}
    return steps[step.instance_class]


@kernel
def _sweep(
    first: int,
    last: int,
    data: Sketched,
    radius: float,
    step: Any,
    queries: Array,
    rows: Array,
    earlier: bool,
    scratch: Any,
) -> None:
    (tile, states), count = scratch, len(data.rows.values)
    for at in range(first * TILE_LANES, last * TILE_LANES, TILE_LANES):
        fill_tile(tile, data.words, 0, queries, at)
        names = load(queries, at, TILE_LANES)
        real = bits(names < count)
        for lane in range(count_bits(real)):
            states[lane] = _state(step, queries[at + lane])
        limits = score_limits(tile, splat(radius, np.float64, TILE_LANES), data.unit)
        for slot in range(0, at + TILE_LANES if earlier else len(rows), 4):
            wanted = 0
            for other in range(slot, slot + 4):
                if not wanted and rows[u64(other)] < count:
                    state = _state(step, rows[u64(other)])
                    wanted = real & _matters(step, load(states, 0, TILE_LANES), state)
            if not wanted:
                continue
            scores = scores_of(tile, data.words, rows, slot, None)
            if not bits(least_score(scores) <= limits):
                continue
            for offset in range(4):
                row = rows[slot + offset]
                eligible = bits(names > row) if earlier else -1
                near = real & bits(scores[offset] <= limits) & eligible
                if not near or row == count:
                    continue
                near &= _matters(step, load(states, 0, TILE_LANES), _state(step, row))
                slack = tile_header(tile, SLACK) + header(data.words, row, SLACK)
                sure = bits(scores[offset] + slack * 2 < limits)
                while near:
                    lane, near = lowest_bit(near), near & (near - 1)
                    query = queries[at + lane]
                    if (
                        sure >> lane & 1
                        or squared_distance(data.rows, query, data.rows, row) <= radius
                    ):
                        _meet(step, query, row)
                        states[lane] = _state(step, query)
