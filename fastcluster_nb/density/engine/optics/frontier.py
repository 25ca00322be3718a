"""The state of OPTICS's walk, which is Prim's algorithm on a directed distance.

Each *finished* row *offers* every other its distance from it, or its core distance if that is more.
A row's *reach* is its least offer, and the row of least reach is finished next. Offers may be put
off: a finished row's *horizon* is a lower bound on those that it has yet to make, and no row is
finished until every horizon lies beyond its reach. All distances are reduced ones.
"""

from typing import Any, NamedTuple

import numpy as np

from ....geometry.search.kdtree import RUN
from ....runtime.arrays import Array, aligned_empty, ceil_div, round_up, u64
from ....runtime.jit import helper, kernel
from ....runtime.simd.access import load
from ....runtime.simd.operations import lane_min, splat, where

#: The step of a row that no finished row reaches. It wins ties, so offers must beat the first reach.
UNREACHED = -1
_NO_TICKET = 2**63 - 1


class Frontier(NamedTuple):
    """Rows have *positions*. `reach` is NaN at finished ones, and came from the step in `sources`.

    A ticket holds a row above its position, so that the first row wins a tie. Each `RUN` positions
    enter their least reach and its ticket in a tournament, whose winner is at index 1 of `least`
    and `winners`. Step s finished position `path[s]`, at a reach of `heights[s]`, and `steps`
    is the inverse of `path`.
    """

    reach: Array
    sources: Array
    tickets: Array
    least: Array
    winners: Array
    path: Array
    heights: Array
    steps: Array


def new_frontier(rows: Array, limit: float) -> Frontier:
    """`rows` gives the row at each position. Offers above `limit` are ignored."""
    count, padded = len(rows), round_up(len(rows), RUN)
    reach, sources = aligned_empty((padded,), np.float64), aligned_empty((padded,), np.int32)
    reach[:count], reach[count:], sources[:] = np.nextafter(limit, np.inf), np.nan, UNREACHED
    tickets, places = aligned_empty((padded,), np.int64), 2 * ceil_div(count, RUN)
    tickets[:count] = rows << 32 | np.arange(count)
    tournament = np.full(places, np.inf), np.full(places, _NO_TICKET)
    record = np.empty(count, np.int64), np.empty(count), np.zeros(padded, np.int32)
    frontier = Frontier(reach, sources, tickets, *tournament, *record)
    enter_all(frontier)
    return frontier


@kernel
def enter_all(frontier: Frontier) -> None:
    for start in range(0, len(frontier.reach), RUN):
        enter_run(frontier, start)


@helper
def enter_run(frontier: Frontier, start: int) -> None:
    """Bring the tournament up to date with the `RUN` positions from `start` on."""
    reach = load(frontier.reach, start, RUN)
    least = lane_min(min(splat(np.inf, np.float64, RUN), reach))
    winner = lane_min(where(reach == least, load(frontier.tickets, start, RUN), _NO_TICKET))
    place = u64(len(frontier.least) // 2 + start // RUN)
    while frontier.least[place] != least or frontier.winners[place] != winner:
        frontier.least[place], frontier.winners[place] = least, winner
        if place == u64(1):
            break
        other, rival = frontier.least[place ^ u64(1)], frontier.winners[place ^ u64(1)]
        loses = (other < least) | ((other == least) & (rival < winner))
        least, winner, place = min(least, other), (rival if loses else winner), place >> u64(1)


@helper
def beats(offer: Any, step: Any, reach: Any, source: Any) -> Any:
    """Of equal offers the earlier step's counts, whichever was made first."""
    return (offer < reach) | ((offer == reach) & (step < source))


@helper
def finish_next(frontier: Frontier, step: int) -> int:
    """Finish the position of least reach, and return it."""
    position = frontier.winners[1] & 0xFFFFFFFF
    frontier.path[step], frontier.heights[step] = position, frontier.least[1]
    frontier.reach[u64(position)], frontier.steps[u64(position)] = np.nan, step
    enter_run(frontier, position & -RUN)
    return int(position)
