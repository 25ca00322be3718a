"""Lloyd's algorithm."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ..geometry.pairwise import squares_to_own
from ..geometry.rows import Rows
from ..runtime.arrays import Array
from ..runtime.progress import progress
from ..runtime.threads import Team
from .empty import refilled
from .search import Search, nearest_centres
from .sums import ClusterSums

#: How long a run is expected to last, when choosing what to build for it.
USUAL_ITERATIONS = 30


class Clustering(NamedTuple):
    """`errors` holds each row's weight times its squared distance, and `sse` their sum."""

    centres: Array
    labels: Array
    errors: Array
    sse: float
    iterations: int


@dataclass(frozen=True)
class Lloyd:
    """The settings of a run. It stops once the centres' total squared shift is within `tolerance`."""

    max_iter: int
    tolerance: float
    empty_cluster: str
    spherical: bool
    dtype: np.dtype
    verbose: bool

    @property
    def usual_passes(self) -> int:
        return min(int(self.max_iter) + 1, USUAL_ITERATIONS)

    def best_of(
        self,
        runs: int,
        search: Search,
        weights: Array,
        start: Callable[[], Array],
        random: RandomState,
    ) -> Clustering:
        """Return the first run of least error. Finding its clusters again is no improvement."""
        best = self.run(search, weights, start(), random)
        for _ in range(runs - 1):
            found = self.run(search, weights, start(), random)
            if found.sse < best.sse and not _same_clusters(found, best):
                best = found
        return best

    def run(
        self, search: Search, weights: Array, centres: Array, random: RandomState
    ) -> Clustering:
        X, team = search.X, search.team
        assign = search.assigner(centres)
        sums = ClusterSums(X, weights, len(centres), self.spherical, team)
        seen: set[bytes] = set()
        iterations = 0
        for _ in progress(range(self.max_iter), "k-means", self.verbose):
            iterations += 1
            labels = assign(centres)
            fingerprint = sums.update(labels)
            means, shift = sums.means(centres)
            if shift == math.inf:
                squares, empty = squares_to_own(X, centres, labels, team), sums.empty_clusters()
                sums.update(refilled(labels, empty, squares, weights, self.empty_cluster, random))
                means, _ = sums.means(means)
                means[sums.empty_clusters()] = means[sums.heaviest_cluster()]  # no row was spare
                shift = float(((means - centres) ** 2).sum())
            centres = means
            if fingerprint in seen or shift <= self.tolerance:  # no row moved, or the labels cycle
                break
            seen.add(fingerprint)
        # The labels must be nearest to the centres as they are reported.
        centres = centres.astype(self.dtype).astype(np.float64)
        return measured(X, weights, centres, assign(centres), iterations, team)


def _same_clusters(one: Clustering, other: Clustering) -> bool:
    renamed = np.zeros(len(one.centres), np.int32)
    renamed[one.labels] = other.labels
    return np.array_equal(renamed[one.labels], other.labels)


def measured(
    X: Rows, weights: Array, centres: Array, labels: Array, iterations: int, team: Team
) -> Clustering:
    errors = squares_to_own(X, centres, labels, team)
    if weights.size:
        errors *= weights
    return Clustering(centres, labels, errors, float(errors.sum()), iterations)


def around(X: Rows, weights: Array, centres: Array, team: Team, iterations: int = 0) -> Clustering:
    """Give each row to its nearest centre."""
    return measured(X, weights, centres, nearest_centres(X, centres, team), iterations, team)
