"""Each row's two nearest medoids, which are all that the worth of a swap depends on."""

import numpy as np

from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.threads import Team


class Assignment:
    """`slots` and `distances` have a row for the nearest medoid, and one for the second nearest."""

    def __init__(self, space: Space, weights: Array, medoids: Array, team: Team) -> None:
        self.space, self.weights, self.medoids, self.team = space, weights, medoids.copy(), team
        self.rows = np.arange(space.count)
        self.slots = np.zeros((2, space.count), np.int32)
        self.distances = np.empty((2, space.count))
        self._search(self.rows)

    def swap(self, slot: int, row: int) -> None:
        """Put `row` in place of a medoid. Only those that had it among their two must search again."""
        orphans = np.flatnonzero((self.slots == slot).any(axis=0))
        self.medoids[slot] = row
        self._offer(self.rows, slot, slot + 1)
        self._search(orphans)

    def _search(self, rows: Array) -> None:
        self.distances[:, rows] = np.inf
        self._offer(rows, 0, len(self.medoids))
        self.loss = float((self.weights * self.distances[0]).sum())
        if not np.isfinite(self.loss):
            raise ValueError("Some rows are infinitely far apart, so no sum of distances is least.")

    def _offer(self, rows: Array, start: int, stop: int) -> None:
        for some, block in self.space.blocks(rows, self.medoids[start:stop], self.team):
            self.team.run(
                _keep_two, len(some), block.size, some, block, start, self.slots, self.distances
            )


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
