"""Appraising swaps among dense rows, with a candidate in each lane. No distance is stored."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.distance.norms import Euclidean, Norm, true_distances
from ...geometry.distance.quantised import FLOOR, Quantised, scores_of, tile_header
from ...geometry.distance.tiles import (
    DOUBLE_LANES,
    as_tiles,
    empty_tile,
    fill_tile,
    reduced_to_four,
)
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.scale import Scale
from ...runtime.arrays import Array, aligned_empty, read_only, round_up, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, convert, fma, splat, where
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.threads import PerThread
from .assignment import Assignment, Stakes


class Unit(NamedTuple):
    """A distance is `factor` times a reduced one, or times its root or arc."""

    is_square: bool
    on_sphere: bool
    factor: float


class Appraisal(NamedTuple):
    """A row's `reach` is its reduced distance to its second medoid. The last two are the results."""

    stakes: Stakes
    reaches: Array
    unit: Unit
    changes: Array
    slots: Array


def _appraisal(state: Assignment, scale: Scale, lanes: int) -> Appraisal:
    factor = scale.expand(1.0) if scale.is_square else scale.radius or 1.0
    unit = Unit(scale.is_square, scale.radius is not None, float(factor))
    second = state.stakes.second
    reaches = np.where(second < np.inf, scale.reach(second), np.inf)
    return Appraisal(state.stakes, reaches, unit, np.empty(lanes), np.empty(lanes))


def by_tiles(
    state: Assignment, space: DenseSpace, table: Array, candidates: Array
) -> tuple[Array, Array]:
    """Measure every pair. `table` holds the rows in float64."""
    tiles = as_tiles(table[candidates], DOUBLE_LANES, state.team)
    work = _appraisal(state, space.scale, len(tiles) * DOUBLE_LANES)
    costs = PerThread(aligned_empty, (len(state.medoids), DOUBLE_LANES), np.float64)
    cost = space.pair_ns * work.changes.size * space.count
    args = space.norm, tiles, read_only(table), work
    state.team.run(_appraise_tiles, len(tiles), cost, *args, scratch=costs)
    return work.changes[: len(candidates)], work.slots[: len(candidates)]


def lower_bounds(state: Assignment, quantised: Quantised, candidates: Array) -> Array:
    """Appraise with lower bounds on Euclidean distances. No change is less, as it grows with each."""
    lanes, rows = _padded(candidates, TILE_LANES), _padded(state.rows, 4)
    work = _appraisal(state, state.space.scale, len(lanes))
    scratch = PerThread(_new_scratch, quantised.words, len(state.medoids))
    cost = (0.5 + 0.01 * quantised.words.shape[1]) * len(lanes) * len(rows)
    args = quantised.words, quantised.frame.scale**-2, lanes, rows, work
    state.team.run(_appraise_quantised, len(lanes) // TILE_LANES, cost, *args, scratch=scratch)
    return work.changes[: len(candidates)]


def _padded(rows: Array, multiple: int) -> Array:
    return rows.take(np.arange(round_up(len(rows), multiple)), mode="clip").astype(np.int32)


def _new_scratch(words: Array, clusters: int) -> tuple[Array, Array, Array]:
    """A tile of quantised rows has the lanes of two vectors of float64."""
    costs = aligned_empty((2, clusters, DOUBLE_LANES), np.float64)
    return empty_tile(words), costs, aligned_empty((2, DOUBLE_LANES), np.float64)


@helper
def _add_row(norm: Norm, reduced: Lanes, row: int, work: Appraisal, costs: Array) -> Lanes:
    """Add a row's costs, and return its gains."""
    stakes, unit = work.stakes, work.unit
    near, weight = stakes.near[row], stakes.weights[row]
    distances = splat(stakes.second[row], np.float64, DOUBLE_LANES)
    if unit.is_square:
        distances = min(distances, reduced * unit.factor)
    elif norm.p == 1 or bits(reduced <= work.reaches[row]):  # most rows need no root
        distances = min(distances, true_distances(norm, unit.on_sphere, reduced) * unit.factor)
    place = u32(stakes.slots[row]), 0
    store(costs, place, fma(max(distances - near, 0), weight, load(costs, place, DOUBLE_LANES)))
    return min(distances - near, 0) * -weight


@helper
def _report(costs: Array, gains: Lanes, work: Appraisal, at: int) -> None:
    best, least = splat(0, np.float64, DOUBLE_LANES), load(costs, (0, 0), DOUBLE_LANES)
    for slot in range(1, len(costs)):
        cost = load(costs, (slot, 0), DOUBLE_LANES)
        best, least = where(cost < least, slot, best), min(cost, least)
    store(work.changes, at, least - gains)
    store(work.slots, at, best)


@kernel
def _appraise_tiles(
    first: int, last: int, norm: Norm, tiles: Array, table: Array, work: Appraisal, costs: Array
) -> None:
    for tile in range(first, last):
        gains = splat(0, np.float64, DOUBLE_LANES)
        costs[:] = 0
        for at in range(0, len(table), 4):
            reduced = reduced_to_four(norm, tiles[tile], table, at)
            for step in range(4):
                if at + step < len(table):
                    gains += _add_row(norm, reduced[step], u64(at + step), work, costs)
        _report(costs, gains, work, tile * DOUBLE_LANES)


@kernel
def _appraise_quantised(
    first: int,
    last: int,
    words: Array,
    unit: float,
    candidates: Array,
    rows: Array,
    work: Appraisal,
    scratch: Any,
) -> None:
    (tile, costs, halves), norm, count = scratch, Euclidean(2.0), len(work.reaches)
    for start in range(first * TILE_LANES, last * TILE_LANES, TILE_LANES):
        fill_tile(tile, words, 0, candidates, start)
        left = right = splat(0, np.float64, DOUBLE_LANES)
        costs[:] = 0
        for at in range(0, count, 4):
            scores = scores_of(tile, words, rows, at, None)
            for row in range(at, min(at + 4, count)):
                lows = max(scores[row - at] + tile_header(tile, FLOOR), 0)
                store(halves, (0, 0), convert(lows, np.float64) * unit)
                left += _add_row(norm, load(halves, (0, 0), DOUBLE_LANES), u64(row), work, costs[0])
                right += _add_row(
                    norm, load(halves, (1, 0), DOUBLE_LANES), u64(row), work, costs[1]
                )
        _report(costs[0], left, work, start)
        _report(costs[1], right, work, start + DOUBLE_LANES)
