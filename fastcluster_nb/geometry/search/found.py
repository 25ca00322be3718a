"""What searches return."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.memory import fits
from ...runtime.threads import Team
from .selection import distribute, keep_smallest, rank_of, select, sort_named

#: Stands in a list for a row that was not found. Its distance is infinite.
MISSING = -1
#: Up to this many candidates, comparing each with all in vectors is faster than sorting them.
RANKED = 256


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


@helper
def deliver(
    distances: Array, names: Array, size: int, k: int, query: int, found: Neighbours, spare: Array
) -> None:
    """Write a query's result from `size` candidates. In a tie the smaller name comes first."""
    kept, last = found.rows.shape[1], np.inf
    if size >= k and (size > RANKED or not kept):
        last = select(distances, 0, size, k, spare)[0]
    if size > max(RANKED, kept) and kept:
        keep_smallest(distances, names, size, kept, spare)
        size = kept
    if size > RANKED and kept:
        distribute(distances, names, size, found.distances[query], found.rows[query], spare)
        sort_named(found.distances[query], found.rows[query], size)
    for slot in range(size if kept and size <= RANKED else 0):
        rank = rank_of(distances, names, size, slot)
        last = distances[u64(slot)] if rank == k - 1 else last
        if rank < kept:
            found.distances[query, rank], found.rows[query, rank] = distances[slot], names[slot]
    for rank in range(size, kept):
        found.distances[query, rank], found.rows[query, rank] = np.inf, MISSING
    found.last[query] = last


def sort_balls(balls: Balls, team: Team) -> None:
    team.run(_sort_balls, len(balls.starts) - 1, 30 * len(balls.rows), balls)


@kernel
def _sort_balls(first: int, last: int, balls: Balls) -> None:
    for query in range(first, last):
        start, stop = balls.starts[query], balls.starts[query + 1]
        sort_named(balls.distances[start:], balls.rows[start:], stop - start)
