"""The k nearest rows, and those within a radius, by brute force.

A query gathers candidates with their bounds. When its list is full, the k-th least upper bound
becomes its reach and rules most of them out. So only those that last to the end are measured.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, round_up, row_blocks, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.threads import PerThread, Team
from ..spaces.space import Space
from .found import MISSING, Balls, Neighbours, new_balls
from .selection import LANES, keep_smallest, select, sort_named
from .sweep import Sweep, Visit
from .visit import exactly, foresee, visit

#: A list has room for twice k candidates and this many more.
SPARE_CANDIDATES = 32
#: All queries hold their lists at once, which halves the sweep, while those are this short or this
#: few candidates in all. Otherwise queries take turns.
SHORT_LIST, MOST_CANDIDATES = 96, 2**24
#: Candidates that are fetched ahead of being measured.
AHEAD = 2
#: Rounds a share down to float32.
JUST_BELOW = 1 - 2.0**-22


class Lists(NamedTuple):
    """Query `first + i` has `sizes[i]` candidates. Each is from its share of its high to its high."""

    highs: Array
    shares: Array
    names: Array
    sizes: Array
    limits: Array
    first: int
    k: int
    mutual: bool


def _new_lists(some: slice, room: int, k: int, limit: float, mutual: bool) -> Lists:
    count = some.stop - some.start
    highs, shares, names = (np.empty((count, room), kind) for kind in ("f8", "f4", "i4"))
    sizes, limits = np.full(count, mutual, np.int32), np.full(count, limit)
    if mutual:  # such a sweep does not show a row to itself
        highs[:, 0], shares[:, 0], names[:, 0] = 0, 1, np.arange(count)
    return Lists(highs, shares, names, sizes, limits, some.start, k, mutual)


def nearest_in_sweep(
    sweep: Sweep, asking: Space, rows: Array, k: int, limit: float, found: Neighbours, team: Team
) -> None:
    """Fill `found` with the nearest of `rows`. If they are asking too, only theirs are filled."""
    room = round_up(2 * k + SPARE_CANDIDATES, LANES)
    is_own, spare = asking is sweep.space, PerThread(np.empty, room + LANES)
    small = room <= SHORT_LIST or asking.count * room <= MOST_CANDIDATES
    mutual = is_own and asking.is_symmetric and small
    turns = list(
        row_blocks(asking.count, 0 if mutual else room, max(MOST_CANDIDATES, asking.count))
    )
    with team.stage("Neighbours", steps=len(turns)) if len(turns) > 1 else contextlib.nullcontext():
        for some in turns:
            lists = _new_lists(some, room, k, limit, mutual)
            gathering = Visit(_gather, lists, "Neighbours", room + LANES)
            if mutual:
                sweep.each_pair(gathering, rows, team)
            elif is_own:
                sweep.against(
                    gathering, asking, rows[(rows >= some.start) & (rows < some.stop)], rows, team
                )
            else:
                sweep.against(gathering, asking, np.arange(some.start, some.stop), rows, team)
            cost = len(lists.sizes) * k * (100 + 10 * asking.pair_ns * bool(sweep.judge(asking)))
            args = lists, sweep.judge(asking), limit, found
            team.run(_deliver, len(lists.sizes), cost, *args, scratch=spare)
            team.advance(len(turns) > 1)


@helper
def _reach(lists: Lists, row: int, anchor: int) -> float:
    return float(lists.limits[u64(row - lists.first)])


@helper
def _prune(lists: Lists, judge: Any, query: int, most: int, spare: Array) -> None:
    """Drop the candidates that k others are sure to beat. If over `most` are left, keep just k."""
    at, k = u64(query - lists.first), lists.k
    highs, shares, names, size = lists.highs[at], lists.shares[at], lists.names[at], lists.sizes[at]
    if size > k:
        limit = lists.limits[at] = min(select(highs, 0, size, k, spare)[0], lists.limits[at])
        kept = u64(0)
        for slot in range(u64(size)):
            high, share = highs[slot], shares[slot]
            highs[kept], shares[kept], names[kept] = high, share, names[slot]
            kept += u64(not high * share > limit)  # an infinite high has a share of zero
        size = np.int32(kept)
    if size > most:
        for slot in range(size):
            foresee(judge, names[min(slot + AHEAD, size - 1)])
            if shares[slot] != 1:
                highs[slot], shares[slot] = exactly(judge, query, names[slot], highs[slot]), 1
        if size > k:
            lists.limits[at] = min(keep_smallest(highs, names, size, k, spare), lists.limits[at])
            size = np.int32(k)
    lists.sizes[at] = size


@helper
def _meet(
    lists: Lists, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    room = lists.names.shape[1]
    share = 1.0 if low == high else max(low, 0.0) / high * JUST_BELOW
    for _ in range(1 + lists.mutual):
        at = u64(query - lists.first)
        if low <= lists.limits[at]:
            slot = u32(lists.sizes[at])
            lists.highs[at, slot], lists.shares[at, slot], lists.names[at, slot] = high, share, row
            lists.sizes[at] = slot + 1
            if slot + 1 == room:
                _prune(lists, judge, query, (lists.k + 3 * room) // 4, spare)
        query, row = row, query


@kernel
def _gather(first: int, last: int, pairs: Any, lists: Lists, scratch: Any) -> None:
    visit(first, last, pairs, lists, _reach, _meet, scratch)


@kernel
def _deliver(
    first: int, last: int, lists: Lists, judge: Any, limit: float, found: Neighbours, spare: Array
) -> None:
    kept = found.rows.shape[1]
    for at in range(first, last):
        query, highs, names = lists.first + at, lists.highs[at], lists.names[at]
        _prune(lists, judge, query, 0, spare)
        size, farthest = lists.sizes[at], 0.0
        for slot in range(size):
            farthest = max(farthest, highs[slot])
        found.last[query] = farthest if size == lists.k and farthest <= limit else np.inf
        sort_named(highs, names, size if kept else 0)
        for slot in range(kept):
            inside = slot < size and highs[slot] <= limit
            found.distances[query, slot] = highs[slot] if inside else np.inf
            found.rows[query, slot] = names[slot] if inside else MISSING


class Filling(NamedTuple):
    """Each query's next neighbour goes to its cursor, unless `balls` is empty and they only count."""

    radius: float
    cursors: Array
    balls: Balls
    mutual: bool


def within_in_sweep(sweep: Sweep, asking: Space, radius: float, team: Team) -> Balls:
    mutual = asking is sweep.space and asking.is_symmetric
    rows, queries = np.arange(sweep.space.count), np.arange(asking.count)

    def fill(cursors: Array, balls: Balls, title: str) -> Array:
        filling = Visit(_fill, Filling(radius, cursors, balls, mutual), title)
        if mutual:
            sweep.each_pair(filling, rows, team)
        else:
            sweep.against(filling, asking, queries, rows, team)
        return cursors

    sizes = fill(np.full(asking.count, int(mutual)), new_balls(np.empty(0, np.int64)), "Counting")
    balls = new_balls(sizes)
    if mutual:
        balls.distances[balls.starts[:-1]], balls.rows[balls.starts[:-1]] = 0, rows
    fill(balls.starts[:-1] + mutual, balls, "Neighbours")
    return balls


@helper
def _radius(filling: Filling, row: int, anchor: int) -> float:
    return filling.radius


@helper
def _enter(
    filling: Filling, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    cursors, balls = filling.cursors, filling.balls
    distance = (
        exactly(judge, query, row, low) if balls.rows.size or high >= filling.radius else high
    )
    if distance <= filling.radius:
        for _ in range(1 + filling.mutual):
            if balls.rows.size:
                balls.distances[cursors[query]], balls.rows[cursors[query]] = distance, row
            cursors[query] += 1
            query, row = row, query


@kernel
def _fill(first: int, last: int, pairs: Any, filling: Filling, scratch: Any) -> None:
    visit(first, last, pairs, filling, _radius, _enter, scratch)
