"""Each row's two nearest medoids, which are all that the worth of a swap depends on."""

from typing import NamedTuple

import numpy as np

from ...geometry.distance.pairwise import squares_to_own
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.threads import Team


class Stakes(NamedTuple):
    """For each row: its weight, its medoid's slot, and the distances to that and to the next."""

    weights: Array
    slots: Array
    near: Array
    second: Array


class Assignment:
    """`slots` and `distances` have a row for the nearest medoid, and one for the second nearest."""

    def __init__(self, space: Space, weights: Array, medoids: Array, team: Team) -> None:
        self.space, self.weights, self.medoids, self.team = space, weights, medoids.copy(), team
        self.rows = np.arange(space.count)
        self.slots = np.zeros((2, space.count), np.int32)
        self.distances = np.empty((2, space.count))
        self.stakes = Stakes(weights, self.slots[0], *self.distances)
        self._search(self.rows)

    def swap(self, slot: int, row: int) -> None:
        """Put `row` in place of a medoid. Only those that had it among their two must search again."""
        orphans = np.flatnonzero((self.slots == slot).any(axis=0))
        self.medoids[slot] = row
        self._offer(self.rows, self.distances_to(row), slot)
        self._search(orphans)

    def _search(self, rows: Array) -> None:
        self.distances[:, rows] = np.inf
        for some, block in self.space.blocks(rows, self.medoids, self.team):
            self._offer(some, block, 0)
        self.loss = float((self.weights * self.distances[0]).sum())
        if not np.isfinite(self.loss):
            raise ValueError("Some rows are infinitely far apart, so no sum of distances is least.")

    def distances_to(self, row: int) -> Array:
        """Return them as a column. A tile for one point would leave all its other lanes idle."""
        space, point = self.space, np.array([row])
        if isinstance(space, DenseSpace) and space.norm.p == 2:
            firsts = np.zeros(space.count, np.int32)
            reduced = squares_to_own(space.rows, space.rows.take(point), firsts, self.team)[:, None]
        else:
            reduced = space.measure(self.rows, space, point, self.team)
        return np.asarray(space.scale.expand(reduced))

    def _offer(self, rows: Array, block: Array, start: int) -> None:
        """The block's columns are the medoids from slot `start` on."""
        args = rows, block, start, self.slots, self.distances
        self.team.run(_keep_two, len(rows), block.size, *args)


@kernel
def _keep_two(
    first: int, last: int, rows: Array, block: Array, start: int, slots: Array, distances: Array
) -> None:
    for at in range(first, last):
        row = rows[at]
        for column in range(block.shape[1]):
            distance = block[at, column]
            if distance < distances[0, row]:
                distances[1, row], slots[1, row] = distances[0, row], slots[0, row]
                distances[0, row], slots[0, row] = distance, start + column
            elif distance < distances[1, row]:
                distances[1, row], slots[1, row] = distance, start + column
