"""The k nearest rows, and those within a radius, by brute force.

A query gathers candidates with their bounds. When its list is full, the k-th least upper bound
becomes its reach and rules most of them out. So only those that last to the end are measured.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, i64, round_up, row_blocks, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.threads import PerThread, Team
from ..spaces.space import Space, as_names
from .found import Balls, Neighbours, deliver, new_balls
from .selection import LANES, keep_smallest, select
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
    """Query q's list is number `places[q]`. A candidate lies from its share of its high to its high."""

    places: Array
    highs: Array
    shares: Array
    names: Array
    sizes: Array
    limits: Array
    k: int
    mutual: bool


def nearest_in_sweep(
    sweep: Sweep, asking: Space, rows: Array, k: int, limit: float, found: Neighbours, team: Team
) -> None:
    """Fill `found` with the nearest of `rows`. If they are asking too, only theirs are filled."""
    queries = rows if asking is sweep.space else np.arange(asking.count)
    limits = np.minimum(sweep.guess_kth(asking, queries, rows, k, team), limit)
    _search(sweep, asking, queries, rows, k, limits, found, team)
    short = queries[(found.last[queries] == np.inf) & (limits[queries] < limit)]
    if short.size:
        _search(sweep, asking, short, rows, k, np.full(asking.count, limit), found, team)


def _search(
    sweep: Sweep,
    asking: Space,
    queries: Array,
    rows: Array,
    k: int,
    limits: Array,
    found: Neighbours,
    team: Team,
) -> None:
    room, judge = round_up(2 * k + SPARE_CANDIDATES, LANES), sweep.judge(asking)
    small = room <= SHORT_LIST or len(queries) * room <= MOST_CANDIDATES
    mutual = queries is rows and asking.is_symmetric and small
    turns = [slice(None)] if small else list(row_blocks(len(queries), room, MOST_CANDIDATES))
    places, spare = np.empty(asking.count, np.int32), PerThread(np.empty, room + LANES)
    for turn in team.steps("Neighbours", range(len(turns))) if len(turns) > 1 else [0]:
        some = queries[turns[turn]]
        places[some] = np.arange(len(some))
        highs, shares, names = (np.empty((len(some), room), kind) for kind in ("f8", "f4", "i4"))
        if mutual:  # such a sweep does not show a row to itself
            highs[:, 0], shares[:, 0], names[:, 0] = 0, 1, some
        sizes = np.full(len(some), mutual, np.int32)
        lists = Lists(places, highs, shares, names, sizes, limits.copy(), k, mutual)
        gathering = Visit(_gather, lists, "Neighbours", room + LANES)
        if mutual:
            sweep.each_pair(gathering, rows, team)
        else:
            sweep.against(gathering, asking, some, rows, team)
        cost = len(some) * k * (30 + (10 * asking.pair_ns if judge else 0))
        team.run(
            _deliver, len(some), cost, as_names(some), lists, judge, limits, found, scratch=spare
        )


@helper
def _reach(lists: Lists, row: int, anchor: int) -> float:
    return float(lists.limits[u32(row)])


@helper
def _drop_beaten(lists: Lists, query: int, spare: Array) -> int:
    """Drop the candidates that k others are sure to beat, and return how many are left."""
    at = u32(lists.places[query])
    highs, shares, names, size = lists.highs[at], lists.shares[at], lists.names[at], lists.sizes[at]
    if size <= lists.k:
        return i64(size)
    limit = lists.limits[query] = min(
        select(highs, 0, size, lists.k, spare)[0], lists.limits[query]
    )
    kept = 0
    for slot in range(u64(size)):
        high, share = highs[slot], shares[slot]
        highs[u64(kept)], shares[u64(kept)], names[u64(kept)] = high, share, names[slot]
        kept += not high * share > limit  # an infinite high has a share of zero
    return kept


@helper
def _measure(lists: Lists, judge: Any, query: int, size: int) -> None:
    at = u32(lists.places[query])
    highs, shares, names = lists.highs[at], lists.shares[at], lists.names[at]
    for slot in range(size):
        ahead = u64(min(slot + AHEAD, size - 1))
        if shares[ahead] != 1:
            foresee(judge, names[ahead])
        if shares[slot] != 1:
            highs[slot], shares[slot] = exactly(judge, query, names[slot], highs[slot]), 1


@helper
def _make_room(lists: Lists, judge: Any, query: int, spare: Array) -> None:
    at, size = u32(lists.places[query]), _drop_beaten(lists, query, spare)
    if 4 * size > lists.k + 3 * lists.names.shape[1]:  # the bounds overlap too much to help
        _measure(lists, judge, query, size)
        last, size = keep_smallest(lists.highs[at], lists.names[at], size, lists.k, spare), lists.k
        lists.limits[query] = min(last, lists.limits[query])
    lists.sizes[at] = size


@helper
def _meet(
    lists: Lists, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    room = lists.names.shape[1]
    share = 1.0 if low == high else max(low, 0.0) / high * JUST_BELOW
    for _ in range(1 + lists.mutual):
        if low <= lists.limits[query]:
            at = u32(lists.places[query])
            slot = u32(lists.sizes[at])
            lists.highs[at, slot], lists.shares[at, slot], lists.names[at, slot] = high, share, row
            lists.sizes[at] = slot + 1
            if slot + 1 == room:
                _make_room(lists, judge, query, spare)
        query, row = row, query


@kernel
def _gather(first: int, last: int, pairs: Any, lists: Lists, scratch: Any) -> None:
    visit(first, last, pairs, lists, _reach, _meet, scratch)


@helper
def _pass_over_middle(
    highs: Array, shares: Array, size: int, kept: int, k: int, spare: Array
) -> None:
    """A candidate that is sure to come after the `kept` and before the k-th need not be measured."""
    after = select(highs, 0, size, kept, spare)[0] if kept else -np.inf
    for slot in range(u64(size)):
        spare[slot] = highs[slot] * shares[slot] if shares[slot] else 0
    before = select(spare, 0, size, k, spare)[0]
    for slot in range(u64(size)):
        if highs[slot] * shares[slot] > after and highs[slot] < before:
            shares[slot] = 1


@kernel
def _deliver(
    first: int,
    last: int,
    queries: Array,
    lists: Lists,
    judge: Any,
    limits: Array,
    found: Neighbours,
    spare: Array,
) -> None:
    kept, k = found.rows.shape[1], lists.k
    for at in range(first, last):
        query, highs, names = queries[at], lists.highs[at], lists.names[at]
        size, inside = _drop_beaten(lists, query, spare), 0
        if size >= k > kept + LANES:
            _pass_over_middle(highs, lists.shares[at], size, kept, k, spare)
        _measure(lists, judge, query, size)
        for slot in range(u64(size)):
            highs[u64(inside)], names[u64(inside)] = highs[slot], names[slot]
            inside += highs[slot] <= limits[query]
        deliver(highs, names, inside, k, query, found, spare)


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
