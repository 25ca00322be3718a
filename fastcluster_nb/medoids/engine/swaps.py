"""What it would change to make a candidate row a medoid, for all k medoids that it could replace at once.

Let a row be `near` its medoid, `second` from the next, and `d` from the candidate. Whichever medoid goes,
the row gains `near - d`, if that is positive. If its own goes, it also pays `min(d, second) - near`, if
that is positive. So one pass sums a gain, and a cost for each medoid. No sum has terms of both signs.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ...geometry.distance.norms import Norm, true_distances
from ...geometry.distance.tiles import DOUBLE_LANES, as_tiles, reduced_to_four
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.given import MatrixSpace
from ...runtime.arrays import Array, aligned_empty, read_only, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.sampling import spread_rows
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, fma, splat, where
from ...runtime.simd.vector import Lanes
from ...runtime.threads import PerThread
from .assignment import Assignment

#: A matrix is taken to be symmetric if so many of its rows equal their columns.
TRIED_ROWS = 32
#: From candidates, to the least change in the loss that each can make, and the slot that it then takes.
Appraiser: TypeAlias = Callable[[Array], tuple[Array, Array]]


class Stakes(NamedTuple):
    """For each row: its weight, its medoid's slot, and the distances to that and to the next."""

    weights: Array
    slots: Array
    near: Array
    second: Array


def appraiser_for(state: Assignment) -> Appraiser:
    """The function follows `state` through its swaps."""
    space, stakes = state.space, Stakes(state.weights, state.slots[0], *state.distances)
    if isinstance(space, MatrixSpace):
        return partial(_in_block, state, stakes, _by_candidate(space.square(state.team).values))
    if not isinstance(space, DenseSpace):
        return partial(_by_blocks, state, stakes)
    X = space.rows
    is_plain = X.values.dtype == np.float64 and not X.scales.size
    return partial(_by_tiles, state, stakes, space, X.values if is_plain else X.take(state.rows))


def _by_candidate(matrix: Array) -> Array:
    """A candidate's distances are its column. A symmetric matrix has them in a row too, without a copy."""
    some = spread_rows(len(matrix), TRIED_ROWS)
    if np.allclose(matrix[some], matrix[:, some].T, rtol=1e-5, atol=1e-6 * matrix[some].mean()):
        return matrix
    return np.ascontiguousarray(matrix.T)


def _by_blocks(state: Assignment, stakes: Stakes, candidates: Array) -> tuple[Array, Array]:
    blocks = state.space.blocks(candidates, state.rows, state.team)
    found = (_in_block(state, stakes, block, np.arange(len(block))) for _, block in blocks)
    changes, slots = map(np.concatenate, zip(*found, strict=True))
    return changes, slots


def _in_block(state: Assignment, stakes: Stakes, block: Array, rows: Array) -> tuple[Array, Array]:
    changes, slots = np.empty(len(rows)), np.empty(len(rows), np.int32)
    args = read_only(block), rows, stakes, changes, slots
    costs = PerThread(np.empty, len(state.medoids))
    state.team.run(_appraise_rows, len(rows), len(rows) * block.shape[1], *args, scratch=costs)
    return changes, slots


@kernel
def _appraise_rows(
    first: int,
    last: int,
    block: Array,
    rows: Array,
    stakes: Stakes,
    changes: Array,
    slots: Array,
    costs: Array,
) -> None:
    for at in range(first, last):
        distances, gain = block[rows[at]], 0.0
        costs[:] = 0
        for row in range(u64(len(distances))):
            distance, near = max(distances[row], 0.0), stakes.near[row]
            gain += stakes.weights[row] * max(near - distance, 0.0)
            cost = max(min(distance, stakes.second[row]) - near, 0.0)
            costs[u32(stakes.slots[row])] += stakes.weights[row] * cost
        best = 0
        for slot in range(len(costs)):
            best = slot if costs[slot] < costs[best] else best
        changes[at], slots[at] = costs[best] - gain, best


class Unit(NamedTuple):
    """A distance is `factor` times a reduced one, or times its root or arc."""

    is_square: bool
    on_sphere: bool
    factor: float


def _by_tiles(
    state: Assignment, stakes: Stakes, space: DenseSpace, table: Array, candidates: Array
) -> tuple[Array, Array]:
    """Distances between dense rows go straight from registers into the sums."""
    scale, count = space.scale, len(candidates)
    factor = scale.expand(1.0) if scale.is_square else scale.radius or 1.0
    unit = Unit(scale.is_square, scale.radius is not None, float(factor))
    tiles = as_tiles(table[candidates], DOUBLE_LANES, state.team)
    changes, slots = np.empty((2, len(tiles) * DOUBLE_LANES))
    reaches = np.where(stakes.second < np.inf, scale.reach(stakes.second), np.inf)
    args = space.norm, unit, tiles, read_only(table), stakes, reaches, changes, slots
    costs = PerThread(aligned_empty, (len(state.medoids), DOUBLE_LANES), np.float64)
    cost = space.pair_ns * changes.size * space.count
    state.team.run(_appraise_tiles, len(tiles), cost, *args, scratch=costs)
    return changes[:count], slots[:count].astype(np.int32)


@helper
def _add_row(
    norm: Norm, unit: Unit, reduced: Lanes, stakes: Stakes, row: int, reach: float, costs: Array
) -> Lanes:
    """Add a row's costs, and return its gains."""
    near, second, weight = stakes.near[row], stakes.second[row], stakes.weights[row]
    distances = splat(second, np.float64, DOUBLE_LANES)
    if unit.is_square:
        distances = min(distances, reduced * unit.factor)
    elif norm.p == 1 or bits(reduced <= reach):  # most rows need no root
        distances = min(distances, true_distances(norm, unit.on_sphere, reduced) * unit.factor)
    place = u32(stakes.slots[row]), 0
    store(costs, place, fma(max(distances - near, 0), weight, load(costs, place, DOUBLE_LANES)))
    return min(distances - near, 0) * -weight


@kernel
def _appraise_tiles(
    first: int,
    last: int,
    norm: Norm,
    unit: Unit,
    tiles: Array,
    table: Array,
    stakes: Stakes,
    reaches: Array,
    changes: Array,
    slots: Array,
    costs: Array,
) -> None:
    for tile in range(first, last):
        gains = best = splat(0, np.float64, DOUBLE_LANES)
        costs[:] = 0
        for at in range(0, len(table), 4):
            reduced = reduced_to_four(norm, tiles[tile], table, at)
            for step in range(4):
                row = u64(at + step)
                if row < u64(len(table)):
                    gains += _add_row(norm, unit, reduced[step], stakes, row, reaches[row], costs)
        least = load(costs, (0, 0), DOUBLE_LANES)
        for slot in range(1, len(costs)):
            cost = load(costs, (slot, 0), DOUBLE_LANES)
            best, least = where(cost < least, slot, best), min(cost, least)
        store(changes, tile * DOUBLE_LANES, least - gains)
        store(slots, tile * DOUBLE_LANES, best)
