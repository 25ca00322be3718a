"""What the k-means drivers ask of the data, whether they are in memory, in a file or on workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array
from ...runtime.threads import Team
from ..seed.potential import Seeder
from .clustering import Clustering, Totals, merge_totals, totals_of
from .reservoir import merge_reservoirs, new_request, reservoir_of


class Restarts(NamedTuple):
    """Rows that go to the given clusters, whichever centre is nearest."""

    rows: Array
    clusters: Array


class Step(NamedTuple):
    """The clusters' means and their total squared shift. An empty cluster stays where it was.

    Equal labels give equal fingerprints.
    """

    means: Array
    shift: float
    has_empty: bool
    fingerprint: bytes


class Partition(ABC):
    """The rows' clusters during one run."""

    @abstractmethod
    def step(self, centres: Array, restarts: Restarts | None = None) -> Step:
        """Give each row to its nearest centre, and average each cluster."""

    @abstractmethod
    def masses(self) -> Array:
        """Return each cluster's weight after the last step, and exactly zero for an empty one."""

    @abstractmethod
    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        """Like `Backend.around`, but sooner for centres near the last step's."""


class Backend(ABC):
    """Weighted rows, wherever they are. `X` has a `shape`, and can `take` rows."""

    X: Any
    weights: Array
    team: Team

    @abstractmethod
    def partition(self, centres: Array, spherical: bool) -> Partition:
        """Begin a run from about these centres."""

    @abstractmethod
    def seeder(self, trials: int) -> Seeder:
        """Begin k-means++, with so many candidates for each seed."""

    @abstractmethod
    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        """Give each row to its nearest centre."""

    @abstractmethod
    def labels_of(self, found: Clustering) -> Any:
        """Return the labels, in the kind of array that suits the place of the rows."""

    @abstractmethod
    def survey(
        self, found: Clustering, task: Callable[..., Any], merge: Callable[..., Any], *args: Any
    ) -> Any:
        """Merge the results of `task(assignment, *args)` over all parts of a clustering."""

    def totals(self, found: Clustering) -> Totals:
        return Totals(*self.survey(found, totals_of, merge_totals))

    def sample(
        self, found: Clustering, rule: int, quotas: Array, random: RandomState | None = None
    ) -> Array:
        """Return a few distinct rows, chosen by one of the rules of `reservoir`."""
        request = new_request(rule, quotas, random)
        return np.asarray(self.survey(found, reservoir_of, merge_reservoirs, request).found())
