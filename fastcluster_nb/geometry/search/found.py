"""What searches return."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.memory import fits
from ...runtime.threads import Team
from .selection import sort_named

#: Stands in a list for a row that was not found. Its distance is infinite.
MISSING = -1


class Neighbours(NamedTuple):
    """The nearest few of each query's k, ascending, and the distance of its k-th."""

    distances: Array
    rows: Array
    last: Array


def new_neighbours(queries: int, kept: int) -> Neighbours:
    shape = queries, kept
    return Neighbours(np.empty(shape), np.empty(shape, np.int32), np.empty(queries))


def cut_short(found: Neighbours, kept: int, limit: float) -> Neighbours:
    """Keep the first `kept` of each list, and of those only the rows within `limit`."""
    distances, rows = (np.ascontiguousarray(part[:, :kept]) for part in found[:2])
    if limit < np.inf:
        beyond = distances > limit
        distances[beyond], rows[beyond], found.last[found.last > limit] = np.inf, MISSING, np.inf
    return Neighbours(distances, rows, found.last)


class Balls(NamedTuple):
    """Query q's neighbours are `rows[starts[q]:starts[q + 1]]`."""

    distances: Array
    rows: Array
    starts: Array


def new_balls(sizes: Array) -> Balls:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    if not fits(needed := 12 * int(starts[-1])):
        raise MemoryError(
            f"The {starts[-1]:,} neighbours within this radius need {needed / 1e9:,.1f} GB. Lower the "
            "radius, or ask for fewer rows at a time. DBSCAN stores no neighbours."
        )
    return Balls(np.empty(starts[-1]), np.empty(starts[-1], np.int32), starts)


def sort_balls(balls: Balls, team: Team) -> None:
    team.run(_sort_balls, len(balls.starts) - 1, 30 * len(balls.rows), balls)


@kernel
def _sort_balls(first: int, last: int, balls: Balls) -> None:
    for query in range(first, last):
        start, stop = balls.starts[query], balls.starts[query + 1]
        sort_named(balls.distances[start:], balls.rows[start:], stop - start)
