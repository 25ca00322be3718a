"""OPTICS's walk under any metric. A row offers to its listed neighbours as soon as it is finished.

Its other offers wait until the walk reaches some row's horizon. Then one sweep, which threads can
share, makes all those that wait.
"""

from typing import Any, NamedTuple

import numpy as np

from ....geometry.search.found import Balls
from ....geometry.search.kdtree import RUN
from ....geometry.search.sweep import Sweep, Visit
from ....geometry.search.visit import exactly, visit
from ....runtime.arrays import Array, u64
from ....runtime.jit import helper, kernel
from ....runtime.threads import LONGEST_PIECE_NS, SCATTERED_NS, Team
from .frontier import Frontier, beats, enter_all, enter_run, finish_next, new_frontier


class Offers(NamedTuple):
    """By row: listed neighbours, core distances, and lower bounds on the offers to the unlisted."""

    lists: Balls
    cores: Array
    horizons: Array


class Sweeping(NamedTuple):
    frontier: Frontier
    cores: Array


def walk_sweep(sweep: Sweep, offers: Offers, limit: float, team: Team) -> Frontier:
    """Return the finished frontier, whose positions are rows. Offers go from rows to queries."""
    count, done, swept, horizon = len(offers.cores), 0, 0, np.inf
    frontier = new_frontier(np.arange(count), limit)
    offering = Visit(_take_offers, Sweeping(frontier, offers.cores), "Ordering")
    most = 1 + int(LONGEST_PIECE_NS / SCATTERED_NS / (1 + len(offers.lists.rows) / count))
    with team.stage(offering.title, steps=count):
        while done < count:
            begun, last = done, min(done + most, count)
            done, horizon = _follow_lists(begun, last, frontier, offers, horizon)
            if done < last:
                finished, waiting = frontier.path[swept:done], np.flatnonzero(frontier.reach >= 0)
                finished = finished[offers.horizons[finished] < np.inf]
                sweep.against(offering, sweep.space, waiting, finished, team)
                enter_all(frontier)
                swept, horizon = done, np.inf
            team.advance(done - begun)
    return frontier


@kernel
def _follow_lists(
    first: int, last: int, frontier: Frontier, offers: Offers, horizon: float
) -> tuple[int, float]:
    """Take steps until the least `horizon` stops them. Return the next step, and that horizon."""
    lists = offers.lists
    for step in range(first, last):
        if horizon <= frontier.least[1] and horizon < np.inf:
            return step, horizon
        row = finish_next(frontier, step)
        horizon = min(horizon, offers.horizons[row])
        for at in range(u64(lists.starts[row]), u64(lists.starts[row + 1])):
            other, offer = lists.rows[at], max(lists.distances[at], offers.cores[row])
            if offer < np.inf and offer < frontier.reach[other]:  # a missing row is infinitely far
                frontier.reach[other], frontier.sources[other] = offer, step
                enter_run(frontier, other & -RUN)
    return last, horizon


@helper
def _reach(sweeping: Sweeping, row: int, anchor: int) -> float:
    return float(sweeping.frontier.reach[u64(row)])


@helper
def _meet(
    sweeping: Sweeping, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    frontier, core = sweeping.frontier, sweeping.cores[row]
    step, reach, source = frontier.steps[row], frontier.reach[query], frontier.sources[query]
    if beats(core, step, reach, source):
        offer = core if high < core else max(exactly(judge, query, row, low), core)
        if beats(offer, step, reach, source):
            frontier.reach[query], frontier.sources[query] = offer, step


@kernel
def _take_offers(first: int, last: int, pairs: Any, sweeping: Sweeping, scratch: Any) -> None:
    visit(first, last, pairs, sweeping, _reach, _meet, scratch)
