"""Choosing how rows find their nearest centre. Every way gives the same labels and seeds."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ...geometry.data.rows import DenseRows, Rows, SparseRows
from ...geometry.distance.exact import NARROW
from ...geometry.distance.quantised import Quantised, quantise
from ...geometry.search.kdtree import RUN, KDTree, build_tree
from ...runtime.arrays import ALL_ONES, Array, round_up
from ...runtime.threads import Team
from ..assign.direct import DirectAssigner, direct_ns
from ..assign.quantised import SketchAssigner
from ..assign.sparse import SparseAssigner
from ..assign.tree import TreeAssigner
from ..seed.potential import Seeder
from ..seed.quantised import SketchSeeder
from ..seed.sparse import SparseSeeder
from ..seed.tree import TreeSeeder
from .backend import Partition, Restarts, Space
from .clustering import Assignment, Clustering, measured
from .sums import ClusterSums, masses_of

#: Points in a leaf: large, since a leaf is measured with whole vectors and costs little.
LEAF_SIZE = 256
#: Boxes stop ruling centres out in wider data.
TREE_WIDTH = 4
#: The pairs for each row that building a tree must save.
TREE_PAIRS = 400
#: With fewer centres, int8 saves less on them than its rechecks of the rows cost.
BYTE_CENTRES = 64
#: Up to this many values, sketches cost more to set up than they save.
FEW_VALUES = 65_536
#: A pass over sketches spends about this on each row whatever the centres, even after pruning.
SKETCH_ROW_NS = 4
#: The calls that begin such a pass; setting up the first takes four times as long.
SET_UP_NS = 10_000
#: Making a sketch costs this for each row and for each value.
QUANTISE_ROW_NS, QUANTISE_VALUE_NS = 12, 0.7
#: Data larger than this come from memory on every pass, at this cost for each byte.
CACHED_BYTES, BYTE_NS = 2**24, 0.015
#: Values that one slab of `nearest_centres` sketches at a time, so that they stay in the cache.
SLAB_VALUES = 2**22


class Search(Space):
    """Data in memory, and what is built over them for about `passes` of `clusters` centres each."""

    def __init__(self, X: Rows, weights: Array, clusters: int, passes: int, team: Team) -> None:
        self.X, self.weights, self.team = X, weights, team
        self._clusters, self._passes = clusters, passes

    @cached_property
    def index(self) -> KDTree | Quantised:
        assert isinstance(self.X, DenseRows)
        if self._suits_tree():
            return build_tree(self.X, LEAF_SIZE, self.team)
        if self.X.shape[1] <= NARROW and self.X.size <= FEW_VALUES:
            return build_tree(self.X, round_up(self.X.shape[0], RUN), self.team)  # one leaf: a scan
        return quantise(self.X, self.team, worth_bytes=self._clusters >= BYTE_CENTRES)

    def _suits_tree(self) -> bool:
        return self.X.shape[1] <= TREE_WIDTH and self._clusters * self._passes >= TREE_PAIRS

    def _suits_direct(self, X: DenseRows, clusters: int) -> bool:
        count, width = X.shape
        setting_up = (count + clusters) * (QUANTISE_ROW_NS + QUANTISE_VALUE_NS * width)
        sketched = SET_UP_NS + count * SKETCH_ROW_NS + (setting_up + 4 * SET_UP_NS) / self._passes
        rereading = (
            X.values.nbytes * BYTE_NS if self._passes > 1 and X.values.nbytes > CACHED_BYTES else 0
        )
        return direct_ns(X, clusters) + rereading < sketched

    def assigner(self, centres: Array) -> Callable[[Array], Array]:
        """Return a function from centres to labels, which reuses its array on each call."""
        if isinstance(self.X, SparseRows):
            return SparseAssigner(self.X, self.team)
        if not self._suits_tree() and self._suits_direct(self.X, len(centres)):
            return DirectAssigner(self.X, self.team)
        if isinstance(self.index, KDTree):
            return TreeAssigner(self.index, len(centres), self.team)
        return SketchAssigner(self.X, self.index, centres, self._passes == 1, self.team)

    def seeder(self, trials: int) -> Seeder:
        if isinstance(self.X, SparseRows):
            return SparseSeeder(self.X, self.weights, trials, self.team)
        if isinstance(self.index, KDTree):
            return TreeSeeder(self.X, self.index, self.weights, trials, self.team)
        return SketchSeeder(self.X, self.index, self.weights, trials, self.team)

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
    def __init__(self, search: Search, centres: Array, spherical: bool) -> None:
        self._search, self._assign = search, search.assigner(centres)
        self.sums = ClusterSums(search.X, search.weights, len(centres), spherical, search.team)

    def step(self, centres: Array, restarts: Restarts | None = None) -> tuple[Array, float, bytes]:
        labels = self._assign(centres)
        if restarts is not None:
            labels = labels.copy()
            labels[restarts.rows] = restarts.clusters
            self.sums.forget_means()
        fingerprint = self.sums.update(labels)
        return *self.sums.means(centres), fingerprint

    def masses(self) -> Array:
        return masses_of(self.sums.table, self._search.X.shape[1])

    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        X, weights, team = self._search.X, self._search.weights, self._search.team
        return measured(X, weights, centres, self._assign(centres), iterations, team)


def nearest_centres(X: Rows, centres: Array, team: Team) -> Array:
    """Return each row's nearest centre; a tie goes to the first."""
    if isinstance(X, SparseRows):
        return SparseAssigner(X, team)(centres)
    labels = np.empty(X.shape[0], np.int32)
    start, rows, resolved = 0, max(SLAB_VALUES // X.shape[1], 16 * len(centres)), True
    while start < len(labels):
        stop = start + (rows if start else rows // 8)  # a short slab tries the sketches
        slab = X.between(start, stop)
        assign = (
            Search(slab, ALL_ONES, len(centres), 1, team).assigner(centres)
            if resolved
            else DirectAssigner(slab, team)
        )
        labels[start:stop], start = assign(centres), stop
        resolved = resolved and not getattr(assign, "successor", None)
    return labels
