"""Screening: bounds on the distances from doubtful rows to groups of centres, from quantised tiles."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, lookahead, prefetch_row
from ...geometry.distance.quantised import FLOOR, SLACK, scores_of, tile_header
from ...geometry.distance.tiles import empty_tile, fill_tile
from ...runtime.arrays import Array, aligned_empty, u32, u64
from ...runtime.jit import helper
from ...runtime.simd.access import gather, store
from ...runtime.simd.operations import reinterpret, splat, sqrt, where
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from .bounds import (
    CEILING,
    Bounds,
    Drift,
    Groups,
)

NEAREST, LABEL, UPPER, RUNNER_UP = range(4)


class Centres(NamedTuple):
    rows: DenseRows
    words: Array
    groups: Groups
    drift: Drift


class Scratch(NamedTuple):
    """For one block. `found` holds a tile's results: the four named rows, then one for each group."""

    tile: Array
    found: Array
    rows: Array
    doubters: Array
    reach: Array
    nearest: Array
    runner_up: Array
    exact: Array


def new_scratch(words: Array, block: int, groups: int) -> Scratch:
    rows, doubters = np.zeros((2, block + TILE_LANES), np.int32)
    reach, nearest, runner_up = np.empty((3, block), np.float32)
    found = aligned_empty((4 + groups, TILE_LANES), np.float32)
    return Scratch(
        empty_tile(words), found, rows, doubters, reach, nearest, runner_up, np.empty(block)
    )


@helper
def root(squares: Lanes) -> Lanes:
    return sqrt(max(squares, 0))


@helper
def rank(leaders: Any, scores: Lanes, centre: int) -> Any:
    """Keep each lane's least score, whose it is, and the second least."""
    least, name, second = leaders
    return min(least, scores), where(scores < least, centre, name), min(second, max(least, scores))


@helper
def _screen_tile(
    centres: Centres, first: int, last: int, tile: Array, found: Array, words: Array, coming: Array
) -> None:
    """Bound each lane's distance to the groups `first:last`, and find its likeliest centre there.

    Meanwhile fetch the rows `coming` of `words`, a few at a time so that the sums never wait.
    """
    far, padding = splat(CEILING * CEILING, np.float32, TILE_LANES), len(centres.groups.of)
    nearest, runner_up, label = far, far, splat(0, np.int32, TILE_LANES)
    fetched, share = 0, 1 + 4 * TILE_LANES // centres.groups.members.shape[1]
    for group in range(first, last):
        members, leaders = centres.groups.members[group], (far, label, far)
        for slot in range(0, len(members), 4):
            for ahead in range(fetched, min(fetched + share, len(coming))):
                prefetch_row(words, coming[u64(ahead)])
            fetched += share
            if members[slot] != padding:
                a, b, c, d = scores_of(tile, centres.words, members, slot, None)
                leaders = rank(rank(leaders, a, members[slot]), b, members[slot + 1])
                leaders = rank(rank(leaders, c, members[slot + 2]), d, members[slot + 3])
        floors = tile_header(tile, FLOOR)
        least, name, second = leaders[0] + floors, leaders[1], leaders[2] + floors
        store(found, (4 + group, 0), root(least))
        closer = least < nearest
        nearest, runner_up, label = (
            min(nearest, least),
            where(closer, second, runner_up),
            where(closer, name, label),
        )
    slacks = reinterpret(
        gather(centres.words, (0, SLACK), label * centres.words.shape[1]), np.float32
    )
    store(found, (NEAREST, 0), nearest)
    store(found, (LABEL, 0), reinterpret(label, np.float32))
    store(found, (UPPER, 0), root(nearest + (slacks + tile_header(tile, SLACK)) * 2))
    store(found, (RUNNER_UP, 0), root(runner_up))


@helper
def _adopt(bounds: Bounds, row: int, found: Array, lane: int) -> None:
    bounds.labels[row], bounds.upper[row] = (
        reinterpret(found[LABEL, lane], np.int32),
        found[UPPER, lane],
    )


@helper
def screen(
    words: Array,
    base: int,
    count: int,
    centres: Centres,
    first: int,
    last: int,
    bounds: Bounds,
    scratch: Scratch,
) -> None:
    """Screen `scratch.rows` against some groups; a row takes the best centre that it has met."""
    rows, found = scratch.rows, scratch.found
    ahead = TILE_LANES * (1 + 2 * lookahead(words) // TILE_LANES)
    store(rows, count, splat(0, np.int32, TILE_LANES))  # spare lanes read the first row
    for at in range(min(count, ahead, 4 * lookahead(words))):
        prefetch_row(words, base + rows[at])
    for at in range(0, count, TILE_LANES):
        fill_tile(scratch.tile, words, base, rows, at)
        coming = rows[at + ahead : min(count, at + ahead + TILE_LANES)]
        _screen_tile(centres, first, last, scratch.tile, found, words[base:], coming)
        lanes = u64(min(TILE_LANES, count - at))
        for group in range(u64(first), u64(last if len(bounds.lower) > 1 else 0)):
            for lane in range(lanes):
                bounds.lower[group, u32(rows[u64(at) + lane])] = found[u64(4) + group, lane]
        for lane in range(lanes):
            row = u32(rows[u64(at) + lane])
            if last - first == len(bounds.lower):
                _adopt(bounds, row, found, lane)
                bounds.lower[u32(centres.groups.of[u32(bounds.labels[row])]), row] = found[
                    RUNNER_UP, lane
                ]
            elif found[NEAREST, lane] < scratch.nearest[row]:
                _adopt(bounds, row, found, lane)
                scratch.nearest[row], scratch.runner_up[row] = (
                    found[NEAREST, lane],
                    found[RUNNER_UP, lane],
                )
