"""Where a search starts, and on which rows it runs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import dense_rows
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.given import MatrixSpace
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.sampling import sorted_sample
from ...runtime.threads import Team
from .assignment import Assignment
from .fasterpam import Search

#: A start is found on one row in so many, but on at least so many rows for each medoid.
THINNED, ROWS_PER_MEDOID = 8, 16
#: Up to this many rows, distances that kernels cannot measure on the fly are measured once and kept.
KEPT_ROWS = 2048


class Found(NamedTuple):
    medoids: Array
    passes: int
    converged: bool


@dataclass(frozen=True)
class Plan:
    clusters: int
    samples: int
    most_passes: int
    random: RandomState
    team: Team

    def fasterpam(self, space: Space, weights: Array, start: Array | None = None) -> Found:
        """Return medoids that no swap improves."""
        space = self._kept(space)
        size = max(space.count // THINNED, ROWS_PER_MEDOID * self.clusters)
        state = self._assigned(space, weights, start)
        if start is None and self.samples > 1:
            # A sample's medoids settle on all rows before they are judged, or its noise would decide.
            state, _ = self._best_of_samples(state, size, settled=True)
        return Found(state.medoids, *Search(state).finish(self.most_passes))

    def clara(self, space: Space, weights: Array, size: int, start: Array | None = None) -> Found:
        """Return the medoids of the sample that serves all rows best."""
        if size >= space.count:
            return self.fasterpam(space, weights, start)
        state = self._assigned(space, weights, start)
        state, found = self._best_of_samples(state, size, settled=False)
        return found._replace(medoids=state.medoids)

    def _from_chance(self, space: Space, weights: Array) -> Found:
        state = self._assigned(self._kept(space), weights, None)
        return Found(state.medoids, *Search(state).finish(self.most_passes))

    def _assigned(self, space: Space, weights: Array, start: Array | None) -> Assignment:
        if start is None:
            start = sorted_sample(space.count, self.clusters, self.random)
        return Assignment(space, weights, start, self.team)

    def _kept(self, space: Space) -> Space:
        if space.count > KEPT_ROWS or isinstance(space, DenseSpace):
            return space
        rows = np.arange(space.count)
        blocks = [block for _, block in space.blocks(rows, rows, self.team)]
        return MatrixSpace(dense_rows(np.vstack(blocks)))

    def _best_of_samples(
        self, best: Assignment, size: int, settled: bool
    ) -> tuple[Assignment, Found]:
        space, weights, kept = best.space, best.weights, Found(best.medoids, 0, True)
        for _ in self.team.steps("Samples", range(self.samples)):
            rows, shares = _draw(best, size, self.random)
            found = self._from_chance(space.subset(rows, self.team), shares)
            state = self._assigned(space, weights, rows[found.medoids])
            if settled:
                Search(state).settle()
            if state.loss < best.loss:
                best, kept = state, found
        return best, kept


def _draw(state: Assignment, size: int, random: RandomState) -> tuple[Array, Array]:
    """Return a sample with the medoids in it, and weights under which its loss estimates that of all rows.

    Half of the draws go by weight, and half by share of the loss, so small far groups are not missed.
    """
    chances = state.weights / state.weights.sum()
    if state.loss:
        chances = chances + state.weights * state.distances[0] / state.loss
    chances = np.minimum(chances * (size / chances.sum()), 1)
    chances[state.medoids] = 1
    rows = np.flatnonzero(random.random_sample(len(chances)) < chances)
    return rows, state.weights[rows] / chances[rows]
