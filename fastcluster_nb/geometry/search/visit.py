"""The loops of a sweep: they show a *visitor* every pair of rows that may be within its reach.

A visitor is a tuple of arrays with two helpers, which its own kernel passes to `visit`:

    reach(visitor, row, anchor)
        A pair matters only if its reduced distance is at most the greater reach of its two rows.
        Both are asked with the same `anchor`, which is a query near them in the order of the sweep.
        Unless the sweep is `mutual`, only queries reach.
    meet(visitor, judge, query, row, low, high, spare)
        The pair's reduced distance is from `low` to `high`, and `exactly` can tell it. `spare` is
        the thread's own room, in float64.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ...runtime.arrays import Array, aligned_empty, u32, u64
from ...runtime.jit import by_type, helper
from ...runtime.simd.access import load, load_first, store
from ...runtime.simd.operations import bits, lane_max, lowest_bit
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from ..data.rows import DenseRows, prefetch_row
from ..distance.exact import squared_distance
from ..distance.quantised import FAR, FLOOR, SLACK, header, scores_of, tile_header
from ..distance.tiles import empty_tile, fill_tile

#: Nanoseconds for one word of one pair.
WORD_NS = 0.009
#: The reach of a row that needs no more pairs.
NOWHERE = -np.inf
#: In place of a crowd: a row that is in none, and one that is out of reach of all crowds but its own.
NO_CROWD, INTERIOR = -1, -2
#: Distances of a block that are tested at a time.
BLOCK_LANES = 16


class Judge(NamedTuple):
    """The rows on the two sides of a sweep, for the pairs that bounds leave in doubt."""

    queries: DenseRows
    rows: DenseRows


class Side(NamedTuple):
    """Slot s of a sweep is row `names[s]`, which is `words[places[s]]` and may be in `crowds[s]`."""

    words: Array
    places: Array
    names: Array
    crowds: Array


class Tiles(NamedTuple):
    """Each of the `jobs` is a range of the queries' slots and one of the rows'.

    A squared distance times `unit` is in the unit of the words. A `mutual` sweep takes only the
    rows before each query. Pairs inside one crowd, or with equal entries in `groups`, are left out.
    """

    queries: Side
    rows: Side
    judge: Judge
    unit: float
    mutual: bool
    groups: Array
    jobs: Array


class Block(NamedTuple):
    """Exact reduced distances. In a `mutual` sweep, query q takes only the first `q + lead` rows."""

    distances: Array
    queries: Array
    rows: Array
    mutual: bool
    lead: int


def sweep_ns(words: Array, pairs: float) -> float:
    return pairs * (words.shape[1] + 4) * WORD_NS


def tile_scratch(words: Array, spare: int) -> tuple[Array, ...]:
    lanes = aligned_empty((2, TILE_LANES), np.float32)
    return empty_tile(words), lanes[0], lanes[1], np.empty(TILE_LANES, np.int32), np.empty(spare)


def block_scratch(rows: int, spare: int) -> tuple[Array, ...]:
    return np.empty(rows + BLOCK_LANES), np.empty(spare)


@by_type
def exactly(judge: Any, query: Any, row: Any, low: Any) -> Callable[..., float]:
    """Return a pair's reduced distance. Without a judge, `low` is that already."""
    if judge == types.none:
        return lambda judge, query, row, low: low
    return lambda judge, query, row, low: squared_distance(judge.queries, query, judge.rows, row)


@by_type
def foresee(judge: Any, row: Any) -> Callable[..., None]:
    """Start fetching a row that `exactly` is about to need."""
    if judge == types.none:
        return lambda judge, row: None
    return lambda judge, row: prefetch_row(judge.rows.values, row)


@helper
def is_within(judge: Any, query: int, row: int, low: float, high: float, radius: float) -> bool:
    return bool(high < radius or exactly(judge, query, row, low) <= radius)


@by_type
def visit(
    first: Any, last: Any, pairs: Any, visitor: Any, reach: Any, meet: Any, scratch: Any
) -> Callable[..., None]:
    """Do some jobs of `Tiles`, or some queries of a `Block`."""
    return _visit_block if pairs.instance_class is Block else _visit_tiles


def _visit_block(
    first: int, last: int, pairs: Block, visitor: Any, reach: Any, meet: Any, scratch: Any
) -> None:
    (limits, spare), anchor = scratch, pairs.queries[0]
    for slot in range(len(pairs.rows)):
        limits[slot] = reach(visitor, pairs.rows[slot], anchor) if pairs.mutual else NOWHERE
    for line in range(first, last):
        query = pairs.queries[line]
        own, stop = reach(visitor, query, anchor), min(len(pairs.rows), line + pairs.lead)
        for at in range(0, stop, BLOCK_LANES):
            lanes = load_first(pairs.distances, (line, at), BLOCK_LANES, stop - at)
            near = bits(lanes <= max(load(limits, at, BLOCK_LANES), own))
            near &= (1 << min(stop - at, BLOCK_LANES)) - 1
            while near:
                slot, near = u64(at + lowest_bit(near)), near & (near - 1)
                row, distance = pairs.rows[slot], pairs.distances[line, slot]
                meet(visitor, None, query, row, distance, distance, spare)
                own = reach(visitor, query, anchor)
                if pairs.mutual:
                    limits[slot] = reach(visitor, row, anchor)


@helper
def _framed(square: float, unit: float) -> Any:
    return np.float32(min(square * unit, FAR / 4))


@helper
def _apart(pairs: Tiles, at: int, groups: Array, slot: int) -> int:
    """Mark the lanes of a tile that share neither a crowd nor a group with one row."""
    rows, lanes = pairs.rows, -1
    crowd = rows.crowds[u64(slot)] if rows.crowds.size else NO_CROWD
    if crowd != NO_CROWD:
        crowds = load(pairs.queries.crowds, at, TILE_LANES)
        lanes = bits(
            crowds == NO_CROWD if crowd == INTERIOR else (crowds != crowd) & (crowds != INTERIOR)
        )
    if pairs.groups.size:
        lanes &= bits(load(groups, 0, TILE_LANES) != pairs.groups[u32(rows.names[u64(slot)])])
    return lanes


@helper
def _least(scores: tuple[Lanes, Lanes, Lanes, Lanes]) -> Lanes:
    return min(min(scores[0], scores[1]), min(scores[2], scores[3]))


@helper
def _visit_tile(
    pairs: Tiles,
    at: int,
    count: int,
    begin: int,
    end: int,
    visitor: Any,
    reach: Any,
    meet: Any,
    scratch: Any,
) -> None:
    """Run `count` queries from slot `at` on, one in each lane, past the rows from `begin` to `end`."""
    (tile, limits, lows, groups, spare), queries, rows = scratch, pairs.queries, pairs.rows
    anchor, real, unit = queries.names[at], -1 if count >= 64 else (1 << count) - 1, pairs.unit
    for lane in range(TILE_LANES):
        query = u32(queries.names[u64(at + lane)])
        limits[lane] = _framed(reach(visitor, query, anchor), unit)
        groups[lane] = pairs.groups[query] if pairs.groups.size else 0
    idle = lane_max(load(limits, 0, TILE_LANES)) < 0
    fill_tile(tile, queries.words, 0, queries.places, at)
    for four in range(begin, end, 4):
        widest, wanted = NOWHERE, 0
        for step in range(4):
            wanted |= _apart(pairs, at, groups, four + step)
            if pairs.mutual:
                widest = max(widest, reach(visitor, u32(rows.names[u64(four + step)]), anchor))
        if not real & wanted or (idle and widest < 0):
            continue
        scores = scores_of(tile, rows.words, rows.places, four, None)
        bound = max(load(limits, 0, TILE_LANES), _framed(widest, unit))
        if not bits(_least(scores) + tile_header(tile, FLOOR) <= bound):
            continue
        for slot in range(four, min(four + 4, end)):
            row = u32(rows.names[u64(slot)])
            own = _framed(reach(visitor, row, anchor) if pairs.mutual else NOWHERE, unit)
            lanes = scores[slot - four] + tile_header(tile, FLOOR)
            near = real & bits(lanes <= max(load(limits, 0, TILE_LANES), own))
            if not near:
                continue
            near &= _apart(pairs, at, groups, slot)
            near &= -2 << slot - at if pairs.mutual and slot >= at else -1
            store(lows, 0, lanes)
            slack = np.float64(header(rows.words, rows.places[u64(slot)], SLACK))
            while near:
                lane, near = lowest_bit(near), near & (near - 1)
                query, low = u32(queries.names[u64(at + lane)]), np.float64(lows[u64(lane)])
                high = low + 2 * (slack + header(tile, SLACK, lane))
                meet(visitor, pairs.judge, query, row, low * (1 / unit), high * (1 / unit), spare)
                limits[u64(lane)] = _framed(reach(visitor, query, anchor), unit)
                if pairs.groups.size:
                    groups[u64(lane)] = pairs.groups[query]
        idle = lane_max(load(limits, 0, TILE_LANES)) < 0


def _visit_tiles(
    first: int, last: int, pairs: Tiles, visitor: Any, reach: Any, meet: Any, scratch: Any
) -> None:
    for job in range(first, last):
        start, stop, begin, end = pairs.jobs[job]
        for at in range(start, stop, TILE_LANES):
            until = min(end, at + TILE_LANES) if pairs.mutual else end
            count = min(stop - at, TILE_LANES)
            _visit_tile(pairs, at, count, begin, until, visitor, reach, meet, scratch)
