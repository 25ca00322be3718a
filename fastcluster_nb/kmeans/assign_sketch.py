"""Assignment in many dimensions, in three ever dearer steps, each for the rows that the last left.

Bounds carried over from the last pass clear most rows. A scan of sketches gives the doubtful ones
a label and new bounds. Exact distances settle the few that are doubtful still.
"""

from typing import Any, NamedTuple

import numpy as np

from ..geometry.distance import squared_distance
from ..geometry.rows import DenseRows, dense_rows, lookahead, prefetch_row
from ..geometry.sketch import FLOOR, SLACK, Sketch, empty_words, fill_words, scores_of, tile_header
from ..geometry.tiles import empty_tile, fill_tile
from ..runtime.arrays import Array, aligned_empty, round_up
from ..runtime.jit import helper, kernel
from ..runtime.memory import append, gather, load, store
from ..runtime.processor import REGISTER_LANES, TILE_LANES
from ..runtime.simd import bits, lane_numbers, lowest_bit, reinterpret, splat, sqrt, where
from ..runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..runtime.vector import Lanes
from .bounds import (
    CEILING,
    UP,
    Bounds,
    Drift,
    Groups,
    above,
    below,
    group_centres,
    list_doubtful,
    loosen,
    measure_drift,
    unknown_bounds,
)

#: Rows in a block: enough to fill tiles from one group's doubters. Not a power of two, which would
#: put all of a row's lower bounds in one cache set.
BLOCK = 63 * 64
#: Scanning a group must outweigh gathering its rows: it has this many centres and words at least.
GROUP_CENTRES, GROUP_WORDS = 32, 768
#: Nanoseconds for one word of one pair.
WORD_NS = 0.009
MANY = 0.5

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


def _new_scratch(words: Array, block: int, groups: int) -> Scratch:
    rows, doubters = np.zeros((2, block + TILE_LANES), np.int32)
    reach, nearest, runner_up = np.empty((3, block), np.float32)
    found = aligned_empty((4 + groups, TILE_LANES), np.float32)
    return Scratch(
        empty_tile(words), found, rows, doubters, reach, nearest, runner_up, np.empty(block)
    )


def _group_count(X: DenseRows, words: Array, clusters: int) -> int:
    """As many groups as pay, within 1.25 float32 copies of the data and 64 bytes a row."""
    room = (5 * X.shape[1] + 64 - 4 * words.shape[1]) // 4
    return max(1, min(room, clusters // GROUP_CENTRES, clusters * words.shape[1] // GROUP_WORDS))


class SketchAssigner:
    def __init__(
        self, X: DenseRows, sketch: Sketch, centres: Array, once: bool, team: Team
    ) -> None:
        self._X, self._sketch, self._team = X, sketch, team
        count, clusters, words = X.shape[0], len(centres), sketch.words
        groups = group_centres(centres, 1 if once else _group_count(X, words, clusters))
        group_count = len(groups.members)
        drift = Drift(np.empty(clusters, np.float32), np.empty(group_count, np.float32))
        self._centres = Centres(
            dense_rows(centres), empty_words(clusters, words.shape[1], words.dtype), groups, drift
        )
        row_ns = 3 + clusters * (words.shape[1] + 6) * WORD_NS
        block = round_up(int(min(BLOCK, 1 + count // 8, 1 + LONGEST_PIECE_NS / row_ns)), TILE_LANES)
        self._bounds = unknown_bounds(count, block, group_count)
        self._labels = self._bounds.labels.reshape(-1)[:count]
        self._scratch = PerThread(_new_scratch, words, block, group_count)
        self._cost = count * row_ns

    def __call__(self, centres: Array) -> Array:
        old, frame = self._centres, self._sketch.frame
        new = self._centres = Centres(dense_rows(centres), *old[1:])
        measure_drift(old.rows, new.rows, frame.scale, new.groups, new.drift)
        fill_words(new.words, new.rows, frame, self._team)
        many = max(1, int(MANY * len(new.drift.groups)))
        args = self._X, self._sketch.words, frame.scale, new, self._bounds, many
        self._team.run(_assign, len(self._bounds.upper), self._cost, *args, scratch=self._scratch)
        return self._labels


@helper
def _root(squares: Lanes) -> Lanes:
    return sqrt(max(squares, 0))


@helper
def _rank(leaders: Any, scores: Lanes, centre: int) -> Any:
    """Keep each lane's least score, whose it is, and the second least."""
    least, name, second = leaders
    return min(least, scores), where(scores < least, centre, name), min(second, max(least, scores))


@helper
def _scan_tile(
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
                prefetch_row(words, coming[np.uint64(ahead)])
            fetched += share
            if members[slot] != padding:
                a, b, c, d = scores_of(tile, centres.words, members, slot)
                leaders = _rank(_rank(leaders, a, members[slot]), b, members[slot + 1])
                leaders = _rank(_rank(leaders, c, members[slot + 2]), d, members[slot + 3])
        floors = tile_header(tile, FLOOR)
        least, name, second = leaders[0] + floors, leaders[1], leaders[2] + floors
        store(found, (4 + group, 0), _root(least))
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
    store(found, (UPPER, 0), _root(nearest + (slacks + tile_header(tile, SLACK)) * 2))
    store(found, (RUNNER_UP, 0), _root(runner_up))


@helper
def _scan(
    words: Array,
    base: int,
    count: int,
    centres: Centres,
    first: int,
    last: int,
    bounds: Bounds,
    scratch: Scratch,
) -> None:
    """Scan `scratch.rows` against some groups; a row takes the best centre of all its scans."""
    rows, found = scratch.rows, scratch.found
    ahead = TILE_LANES * (1 + 2 * lookahead(words) // TILE_LANES)
    for at in range(min(count, ahead, 4 * lookahead(words))):
        prefetch_row(words, base + rows[at])
    for at in range(0, count, TILE_LANES):
        fill_tile(scratch.tile, words, base, rows, at)
        coming = rows[at + ahead : min(count, at + ahead + TILE_LANES)]
        _scan_tile(centres, first, last, scratch.tile, found, words[base:], coming)
        lanes = np.uint64(min(TILE_LANES, count - at))
        for group in range(np.uint64(first), np.uint64(last)):
            for lane in range(lanes):
                bounds.lower[group, np.uint32(rows[np.uint64(at) + lane])] = found[
                    np.uint64(4) + group, lane
                ]
        for lane in range(lanes):
            row = np.uint32(rows[np.uint64(at) + lane])
            if found[NEAREST, lane] < scratch.nearest[row]:
                scratch.nearest[row], scratch.runner_up[row] = (
                    found[NEAREST, lane],
                    found[RUNNER_UP, lane],
                )
                bounds.labels[row], bounds.upper[row] = (
                    reinterpret(found[LABEL, lane], np.int32),
                    found[UPPER, lane],
                )


@helper
def _challenge(
    X: DenseRows,
    base: int,
    row: int,
    rival: int,
    scale: float,
    centres: Centres,
    bounds: Bounds,
    exact: Array,
) -> None:
    """Give the row to the nearer of its centre and `rival`; the loser bounds its group from below."""
    loser, square = rival, squared_distance(X, base + row, centres.rows, rival)
    if square < exact[row] or (square == exact[row] and rival < bounds.labels[row]):
        bounds.upper[row] = above(square, scale)
        loser, bounds.labels[row] = bounds.labels[row], rival
        square, exact[row] = exact[row], square
    group = centres.groups.of[loser]
    bounds.lower[group, row] = min(bounds.lower[group, row], below(square, scale))


@helper
def _settle(
    X: DenseRows,
    words: Array,
    base: int,
    scale: float,
    centres: Centres,
    bounds: Bounds,
    scratch: Scratch,
) -> None:
    """Measure each doubtful row exactly, against every centre that the sketches cannot rule out."""
    rows, groups = scratch.rows, centres.groups
    count = list_doubtful(bounds.lower, 0, len(groups.members), bounds.upper, rows)
    if not count:
        return
    ahead = lookahead(X.values)
    for at in range(count):
        for later in range(at + ahead if at else 0, min(at + ahead + 1, count)):
            prefetch_row(X.values, base + rows[later])
        row = rows[at]
        scratch.exact[row] = squared_distance(X, base + row, centres.rows, bounds.labels[row])
        bounds.upper[row] = above(scratch.exact[row], scale)
    for group in range(len(groups.members)):
        members, lower = groups.members[group], bounds.lower[group]
        count = list_doubtful(bounds.lower, group, group + 1, bounds.upper, rows)
        for at in range(0, count, TILE_LANES):
            fill_tile(scratch.tile, words, base, rows, at)
            upper = gather(bounds.upper, 0, load(rows, at, TILE_LANES))
            limit = where(lane_numbers(TILE_LANES) < count - at, upper * upper * UP, -np.inf)
            rest = splat(CEILING * CEILING, np.float32, TILE_LANES)
            for lane in range(min(TILE_LANES, count - at)):
                lower[rows[at + lane]] = CEILING
            for slot in range(0, len(members), 4):
                scores = scores_of(scratch.tile, centres.words, members, slot)
                for step in range(4):
                    low = scores[step] + tile_header(scratch.tile, FLOOR)
                    rest = where(low <= limit, rest, min(rest, low))
                    rival, near = members[slot + step], bits(low <= limit)
                    while near and rival < len(groups.of):
                        row, near = rows[at + lowest_bit(near)], near & (near - 1)
                        if rival != bounds.labels[row]:
                            _challenge(X, base, row, rival, scale, centres, bounds, scratch.exact)
            store(scratch.found, (NEAREST, 0), _root(rest))
            for lane in range(min(TILE_LANES, count - at)):
                lower[rows[at + lane]] = min(lower[rows[at + lane]], scratch.found[NEAREST, lane])


@kernel
def _assign(
    first: int,
    last: int,
    X: DenseRows,
    words: Array,
    scale: float,
    centres: Centres,
    everyone: Bounds,
    many: int,
    scratch: Scratch,
) -> None:
    group_of, group_count, size = centres.groups.of, len(centres.groups.members), len(scratch.reach)
    for block in range(first, last):
        bounds, base = (
            Bounds(everyone.labels[block], everyone.upper[block], everyone.lower[block]),
            block * size,
        )
        for at in range(0, size, TILE_LANES):
            store(scratch.nearest, at, splat(np.inf, np.float32, TILE_LANES))
            store(
                scratch.rows, at, splat(0, np.int32, TILE_LANES)
            )  # spare lanes read the first row
        count, narrow = loosen(
            bounds, centres.drift, many, scratch.rows, scratch.doubters, scratch.reach
        )
        for at in range(narrow):  # the scans forget a row's centre, so they must meet it again
            row = np.uint32(scratch.doubters[at])
            bounds.lower[np.uint32(group_of[np.uint32(bounds.labels[row])]), row] = 0
        # Rows in doubt about many groups are gathered once for all; the others, once a group.
        for group in range(-1, group_count if narrow else 0):
            start, stop = (0, group_count) if group < 0 else (group, group + 1)
            if group >= 0:
                count = list_doubtful(bounds.lower, start, stop, scratch.reach, scratch.rows)
            _scan(words, base, count, centres, start, stop, bounds, scratch)
        count = 0
        for at in range(0, size, REGISTER_LANES):
            count += append(
                scratch.rows,
                count,
                lane_numbers(REGISTER_LANES) + at,
                load(scratch.nearest, at, REGISTER_LANES) < np.inf,
            )
        for at in range(count):
            row = np.uint32(scratch.rows[at])
            bounds.lower[np.uint32(group_of[np.uint32(bounds.labels[row])]), row] = (
                scratch.runner_up[row]
            )
        _settle(X, words, base, scale, centres, bounds, scratch)
