"""OPTICS's walk under any metric. A row offers to its listed neighbours as soon as it is finished.

Its other offers wait until the walk reaches some row's horizon. Then all that wait are measured as
blocks, which threads can share.
"""

import numpy as np

from ....geometry.search.found import Balls
from ....geometry.search.kdtree import RUN
from ....geometry.spaces.space import BLOCK_DISTANCES, Space
from ....runtime.arrays import Array, ceil_div, row_blocks, u64
from ....runtime.jit import kernel
from ....runtime.simd.access import load_first, store
from ....runtime.simd.operations import splat, where
from ....runtime.threads import LONGEST_PIECE_NS, SCATTERED_NS, PerThread, Team
from .frontier import Frontier, beats, enter_all, enter_run, finish_next, new_frontier


def walk_blocks(
    space: Space, lists: Balls, cores: Array, horizons: Array, limit: float, team: Team
) -> Frontier:
    """Return the finished frontier, whose positions are rows. `horizons` bound the unlisted offers."""
    count, done, offered, horizon = space.count, 0, 0, np.inf
    frontier = new_frontier(np.arange(count), limit)
    most = 1 + int(LONGEST_PIECE_NS / SCATTERED_NS / (1 + len(lists.rows) / count))
    with team.stage("Ordering", steps=count):
        while done < count:
            begun, last = done, min(done + most, count)
            done, horizon = _follow_lists(begun, last, frontier, lists, cores, horizons, horizon)
            if done < last:
                steps = offered + np.flatnonzero(horizons[frontier.path[offered:done]] < np.inf)
                _offer_to_all(space, frontier, steps, cores, team)
                offered, horizon = done, np.inf
            team.advance(done - begun)
    return frontier


@kernel
def _follow_lists(
    first: int,
    last: int,
    frontier: Frontier,
    lists: Balls,
    cores: Array,
    horizons: Array,
    horizon: float,
) -> tuple[int, float]:
    """Take steps until the least `horizon` stops them. Return the next step, and that horizon."""
    for step in range(first, last):
        if horizon <= frontier.least[1] and horizon < np.inf:
            return step, horizon
        row = finish_next(frontier, step)
        horizon = min(horizon, horizons[row])
        for at in range(u64(lists.starts[row]), u64(lists.starts[row + 1])):
            other, offer = lists.rows[at], max(lists.distances[at], cores[row])
            if offer < np.inf and offer < frontier.reach[other]:
                frontier.reach[other], frontier.sources[other] = offer, step
                enter_run(frontier, other & -RUN)
    return last, horizon


def _offer_to_all(space: Space, frontier: Frontier, steps: Array, cores: Array, team: Team) -> None:
    waiting = np.flatnonzero(frontier.reach >= 0)
    for some in row_blocks(len(steps), len(waiting), max(BLOCK_DISTANCES, RUN * len(waiting))):
        rows = frontier.path[steps[some]]
        block = space.measure(rows, space, waiting, team)
        args = block, steps[some], cores[rows], waiting, frontier
        scratch = PerThread(np.empty, (2, RUN))
        team.run(
            _take_offers, ceil_div(len(waiting), RUN), 0.3 * block.size, *args, scratch=scratch
        )
    enter_all(frontier)


@kernel
def _take_offers(
    first: int,
    last: int,
    block: Array,
    steps: Array,
    cores: Array,
    waiting: Array,
    frontier: Frontier,
    spill: Array,
) -> None:
    for start in range(first * RUN, last * RUN, RUN):
        best = source = splat(np.inf, np.float64, RUN)
        count = min(RUN, len(waiting) - start)
        for row in range(len(block)):
            offers = max(load_first(block, (row, start), RUN, count), cores[row])
            best, source = min(best, offers), where(offers < best, steps[row], source)
        store(spill, (0, 0), best)
        store(spill, (1, 0), source)
        for lane in range(count):
            other, offer, step = waiting[start + lane], spill[0, lane], spill[1, lane]
            if beats(offer, step, frontier.reach[other], frontier.sources[other]):
                frontier.reach[other], frontier.sources[other] = offer, step
