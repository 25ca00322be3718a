"""Lloyd's algorithm."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ..backends.backend import Backend, Partition, Restarts
from ..backends.clustering import Clustering
from .empty import spare_rows

#: How long a run is expected to last, when choosing what to build for it.
USUAL_ITERATIONS = 30


@dataclass(frozen=True)
class Lloyd:
    """The settings of a run. It stops once the centres' total squared shift is within `tolerance`."""

    max_iter: int
    tolerance: float
    dtype: np.dtype
    empty_cluster: str = "farthest"
    spherical: bool = False

    @property
    def usual_passes(self) -> int:
        return min(int(self.max_iter) + 1, USUAL_ITERATIONS)

    def best_of(
        self, runs: int, backend: Backend, start: Callable[[], Array], random: RandomState
    ) -> Clustering:
        """Return the first run of least error. Finding its clusters again is no improvement."""
        best = self.run(backend, start(), random)
        for _ in range(runs - 1):
            found = self.run(backend, start(), random)
            if found.sse < best.sse and _members(backend, found) != _members(backend, best):
                best = found
        return best

    def run(self, backend: Backend, centres: Array, random: RandomState) -> Clustering:
        partition = backend.partition(centres, self.spherical)
        seen: set[bytes] = set()
        iterations = 0
        for _ in backend.team.steps("k-means", range(self.max_iter)):
            iterations += 1
            means, shift, has_empty, fingerprint = partition.step(centres)
            if has_empty:
                means = self._refilled(backend, partition, centres, random)
                shift = float(((means - centres) ** 2).sum())
            centres = means
            if fingerprint in seen or shift <= self.tolerance:  # no row moved, or the labels cycle
                break
            seen.add(fingerprint)
        # The labels must be nearest to the centres as they are reported.
        return partition.around(centres.astype(self.dtype).astype(np.float64), iterations)

    def _refilled(
        self, backend: Backend, partition: Partition, centres: Array, random: RandomState
    ) -> Array:
        """Take the step again, with one row moved into each empty cluster."""
        empty = np.flatnonzero(partition.masses() == 0)
        rows = spare_rows(
            backend, partition.around(centres), len(empty), self.empty_cluster, random
        )
        means = partition.step(centres, Restarts(rows, empty[: len(rows)])).means
        masses = partition.masses()
        means[masses == 0] = means[masses.argmax()]  # no row was spare
        return means


def _members(backend: Backend, found: Clustering) -> set[int]:
    return set(backend.totals(found).hashes.tolist()) - {0}
