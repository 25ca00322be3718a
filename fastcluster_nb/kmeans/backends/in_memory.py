"""k-means over rows in memory."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ...geometry.data.rows import DenseRows, Rows, SparseRows
from ...geometry.search.kdtree import KDTree, build_tree
from ...runtime.arrays import ALL_ONES, Array
from ...runtime.threads import Team
from ..assign.clamped import Codes, encode
from ..assign.direct import DirectAssigner
from ..assign.hamerly import HamerlyAssigner
from ..assign.one_by_one import nearest_one_by_one
from ..assign.quantised import QuantisedAssigner
from ..assign.sparse import SparseAssigner
from ..assign.tree import TreeAssigner
from ..seed.direct import DirectSeeder
from ..seed.potential import Seeder
from ..seed.quantised import QuantisedSeeder
from ..seed.sparse import SparseSeeder
from ..seed.tree import TreeSeeder
from . import plan
from .backend import Backend, Partition, Restarts, Step
from .clustering import Assignment, Clustering, measured
from .plan import Route
from .sums import ClusterSums, masses_of


class InMemory(Backend):
    """The tree and the quantised rows are each built when a route first needs them, and never change."""

    def __init__(self, X: Rows, weights: Array, clusters: int, passes: int, team: Team) -> None:
        self.X, self.weights, self.team = X, weights, team
        self._work = plan.Workload(clusters, passes)

    @cached_property
    def _tree(self) -> KDTree:
        return build_tree(self.X, plan.LEAF_SIZE, self.team)

    @cached_property
    def _codes(self) -> Codes:
        return encode(self.X, self.team, self._work.worth_bytes)

    def assigner(self, centres: Array) -> Callable[[Array], Array]:
        """Return a function from centres to labels, which reuses its array on each call."""
        match plan.assignment_route(self.X, self._work, len(centres)):
            case Route.SPARSE:
                return SparseAssigner(self.X, self.team)
            case Route.DIRECT:
                return DirectAssigner(self.X, self.team)
            case Route.HAMERLY:
                return HamerlyAssigner(self.X, centres, self.team)
            case Route.TREE:
                return TreeAssigner(self._tree, len(centres), self.team)
        once = self._work.passes == 1
        return QuantisedAssigner(self.X, self._codes, centres, once, self.team)

    def seeder(self, trials: int) -> Seeder:
        match plan.seeding_route(self.X, self._work):
            case Route.SPARSE:
                return SparseSeeder(self.X, self.weights, trials, self.team)
            case Route.DIRECT:
                return DirectSeeder(self.X, self.weights, trials, self.team)
            case Route.TREE:
                return TreeSeeder(self.X, self._tree, self.weights, trials, self.team)
        return QuantisedSeeder(self.X, self._codes, self.weights, trials, self.team)

    def partition(self, centres: Array, spherical: bool) -> "LocalPartition":
        return LocalPartition(self, centres, spherical)

    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        labels = nearest_centres(self.X, centres, self.team)
        return measured(self.X, self.weights, centres, labels, iterations, self.team)

    def labels_of(self, found: Clustering) -> Any:
        return found.labels

    def survey(
        self, found: Clustering, task: Callable[..., Any], merge: Callable[..., Any], *args: Any
    ) -> Any:
        return task(Assignment(0, self.weights, found), *args)


class LocalPartition(Partition):
    def __init__(self, backend: InMemory, centres: Array, spherical: bool) -> None:
        self._backend, self._assign = backend, backend.assigner(centres)
        self.sums = ClusterSums(backend.X, backend.weights, len(centres), spherical, backend.team)

    def step(self, centres: Array, restarts: Restarts | None = None) -> Step:
        labels = self._assign(centres)
        if restarts is not None:
            labels = labels.copy()
            labels[restarts.rows] = restarts.clusters
            self.sums.forget_means()
        fingerprint = self.sums.update(labels)
        return Step(*self.sums.means(centres), fingerprint)

    def masses(self) -> Array:
        return masses_of(self.sums.table, self._backend.X.shape[1])

    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        X, weights, team = self._backend.X, self._backend.weights, self._backend.team
        return measured(X, weights, centres, self._assign(centres), iterations, team)


def nearest_to_unchecked(X: Rows, centres: Array) -> Array | None:
    """Like `nearest_centres`, for so few rows that converting and checking the centres would cost most.

    Return None if the rows are not so few, or the centres may not be finite.
    """
    if not (isinstance(X, DenseRows) and plan.is_handful(X, len(centres))):
        return None
    labels, total = nearest_one_by_one(X, centres)
    return labels if math.isfinite(total) else None


def nearest_centres(X: Rows, centres: Array, team: Team) -> Array:
    """Return each row's nearest centre; a tie goes to the first."""
    if isinstance(X, SparseRows):
        return SparseAssigner(X, team)(centres)
    labels = np.empty(X.shape[0], np.int32)
    start, rows, too_coarse = 0, plan.slab_rows(X.shape[1], len(centres)), False
    while start < len(labels):
        stop = start + (rows if start else rows // 8)  # a short slab shows whether quantising helps
        slab = X.between(start, stop)
        backend = InMemory(slab, ALL_ONES, len(centres), 1, team)
        assign = DirectAssigner(slab, team) if too_coarse else backend.assigner(centres)
        labels[start:stop], start = assign(centres), stop
        too_coarse |= isinstance(assign, QuantisedAssigner) and assign.too_coarse
    return labels
