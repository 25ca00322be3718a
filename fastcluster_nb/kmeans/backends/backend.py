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
from .picks import Request, merge_picks, picks_of


class Restarts(NamedTuple):
    """Rows that go to the given clusters, whichever centre is nearest."""

    rows: Array
    clusters: Array


class Partition(ABC):
    """The rows' clusters during one run."""

    @abstractmethod
    def step(self, centres: Array, restarts: Restarts | None = None) -> tuple[Array, float, bytes]:
        """Give each row to its nearest centre.

        Return the clusters' means, their total squared shift, and a fingerprint of the labels.
        An empty cluster stays put, and makes the shift infinite.
        """

    @abstractmethod
    def masses(self) -> Array:
        """Return each cluster's weight after the last step, and exactly zero for an empty one."""

    @abstractmethod
    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        """Like `Space.around`, but sooner for centres near the last step's."""


class Space(ABC):
    """`X` has a `shape`, and can `take` rows."""

    X: Any
    weights: Array
    team: Team

    @abstractmethod
    def partition(self, centres: Array, spherical: bool) -> Partition:
        """Begin a run from about these centres."""

    @abstractmethod
    def seeder(self, trials: int) -> Seeder: ...

    @abstractmethod
    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        """Give each row to its nearest centre."""

    @abstractmethod
    def labels_of(self, found: Clustering) -> Any: ...

    @abstractmethod
    def survey(
        self, found: Clustering, task: Callable[..., Any], merge: Callable[..., Any], *args: Any
    ) -> Any:
        """Merge the results of `task(assignment, *args)` over all parts of a clustering."""

    def totals(self, found: Clustering) -> Totals:
        return Totals(*self.survey(found, totals_of, merge_totals))

    def pick(
        self, found: Clustering, rule: int, quotas: Array, random: RandomState | None = None
    ) -> Array:
        request = Request(rule, quotas, int(random.randint(2**62, dtype=np.int64)) if random else 0)
        return np.asarray(self.survey(found, picks_of, merge_picks, request).found())
