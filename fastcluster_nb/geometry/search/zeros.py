"""Searching under cosine distance where some rows are zero, and so at right angles to all others.

The rows that have a direction are searched as usual, and the zero rows are then added.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ..spaces.dense import RIGHT_ANGLE
from ..spaces.space import Space
from .found import MISSING, Balls, Neighbours, cut_short, new_balls


class Directed(NamedTuple):
    """The rows of a space, and the queries of another or the same, that are not zero."""

    space: Space
    rows: Array
    asking: Space
    queries: Array


def nearest_with_zeros(
    directed: Directed, found: Neighbours | None, k: int, kept: int, limit: float
) -> Neighbours:
    """Complete the lists that were `found` among the directed rows, if there are any."""
    space, rows, asking, queries = directed
    zeros = space.zeros[:k]
    names = np.full((asking.count, k + len(zeros)), MISSING, np.int32)
    distances = np.full(names.shape, np.inf)
    if found:
        listed = queries, slice(found.rows.shape[1])
        distances[listed], names[listed] = found.distances, rows[found.rows]
    distances[queries, k:], names[queries, k:] = RIGHT_ANGLE, zeros
    distances[asking.zeros, :k], names[asking.zeros, :k] = RIGHT_ANGLE, np.arange(k)
    if asking is space:  # each is its own nearest, in its own place or else the last
        own = asking.zeros, np.minimum(asking.zeros, k - 1)
        distances[own], names[own] = 0, asking.zeros
    order = distances.argsort(axis=1, stable=True)[:, :k]
    distances, names = (np.take_along_axis(each, order, 1) for each in (distances, names))
    return cut_short(Neighbours(distances, names, distances[:, -1].copy()), kept, limit)


def within_with_zeros(directed: Directed, found: Balls | None) -> Balls:
    """The same for a radius short of a right angle, within which a zero row has only itself."""
    space, rows, asking, queries = directed
    sizes, own = np.zeros(asking.count, np.int64), asking.zeros if asking is space else queries[:0]
    sizes[own], sizes[queries] = 1, np.diff(found.starts) if found else 0
    balls = new_balls(sizes)
    balls.distances[balls.starts[own]], balls.rows[balls.starts[own]] = 0, own
    if found:
        others = np.delete(np.arange(len(balls.rows)), balls.starts[own])
        balls.distances[others], balls.rows[others] = found.distances, rows[found.rows]
    return balls
