"""A back end whose assignments keep every cluster's size within limits."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ..backends.backend import Backend
from ..backends.clustering import Clustering, measured
from ..backends.in_memory import InMemory
from ..drivers.breathing import refined
from ..drivers.lloyd import Lloyd
from .rounding import Limits, whole_rows
from .transport import Transport


class Sized(InMemory):
    """Lloyd's algorithm on this back end is constrained k-means (Bradley and others, 2000).

    During a run, clusters of weighted rows may miss their limits by a row or two. `around` keeps them.
    """

    def __init__(self, free: InMemory, clusters: int, limits: Limits) -> None:
        super().__init__(free.X, free.weights, clusters, 1, free.team)
        self._limits, self._transport = limits, Transport(free.X, clusters, free.team)
        self._bounds = np.full(clusters, limits.low), np.full(clusters, limits.high)

    def assigner(self, centres: Array) -> Callable[[Array], Array]:
        return lambda centres: self._transport.solve(centres, self._limits.weights, *self._bounds)[
            0
        ]

    def rounded(self, found: Clustering) -> Clustering:
        """Make the result of a run keep the limits."""
        return self.around(found.centres, found.iterations) if self._limits.weights.size else found

    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        labels = whole_rows(self.X, centres, self._limits, self._transport, self.team)
        return measured(self.X, self.weights, centres, labels, iterations, self.team)


def best_within_limits(
    runs: int,
    lloyd: Lloyd,
    sized: Sized,
    start: Callable[[], Array],
    refining: Backend | None,
    random: RandomState,
) -> Clustering:
    """Return the best of some runs. With a free back end for `refining`, one more starts from its optimum."""
    found = [lloyd.best_of(runs, sized, start, random)]
    if refining:
        free = refined(lloyd.run(refining, found[0].centres, random), lloyd, refining, random)
        found.append(lloyd.run(sized, free.centres, random))
    return min((sized.rounded(each) for each in found), key=lambda each: each.sse)
