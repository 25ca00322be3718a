"""Neighbours among the distances that a sparse matrix stores."""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.threads import Team
from ..spaces.given import MatrixSpace
from .found import MISSING, Balls, Neighbours, sort_balls


def stored_within(space: MatrixSpace, asking: MatrixSpace, radius: float, team: Team) -> Balls:
    """A row that does not store its distance from itself is at zero."""
    queries = np.arange(asking.count)
    owners, rows, distances = asking.stored(queries, space, np.arange(space.count), team)
    if asking is space:
        lacking = np.setdiff1d(queries, owners[owners == rows], assume_unique=True)
        places = owners.searchsorted(lacking)
        owners, rows = np.insert(owners, places, lacking), np.insert(rows, places, lacking)
        distances = np.insert(distances, places, 0)
    inside = distances <= radius
    starts = owners[inside].searchsorted(np.arange(asking.count + 1))
    balls = Balls(distances[inside], rows[inside], starts)
    sort_balls(balls, team)
    return balls


def nearest_in_balls(balls: Balls, k: int, found: Neighbours) -> None:
    distances, rows = np.append(balls.distances, np.inf), np.append(balls.rows, MISSING)

    def places(ranks: Array) -> Array:
        wanted = balls.starts[:-1, None] + ranks
        return np.where(wanted < balls.starts[1:, None], wanted, len(balls.rows))

    kept = places(np.arange(found.rows.shape[1]))
    found.distances[:], found.rows[:] = distances[kept], rows[kept]
    found.last[:] = distances[places(np.array([k - 1]))[:, 0]]
