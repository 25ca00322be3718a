"""Choosing how rows find their nearest centre. Every way gives the same labels and seeds."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..geometry.distance import NARROW
from ..geometry.kdtree import KDTree, build_tree
from ..geometry.rows import Rows, SparseRows
from ..geometry.sketch import Sketch, sketch_of
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .assign_sketch import SketchAssigner
from .assign_sparse import SparseAssigner
from .assign_tree import TreeAssigner
from .potential import Seeder
from .seed_sketch import SketchSeeder
from .seed_sparse import SparseSeeder
from .seed_tree import TreeSeeder

#: Points in a leaf: large, since a leaf is measured with whole vectors and costs little.
LEAF_SIZE = 256
#: Boxes stop ruling centres out in wider data.
TREE_WIDTH = 4
#: The pairs for each row that building a tree must save, and that int8's slower sketch must.
TREE_PAIRS, BYTE_PAIRS = 400, 64
#: Below this many terms in all, setting up sketches and bounds costs more than they save. A tree of
#: large leaves then serves as a plain scan.
SMALL_WORK, SMALL_LEAF_SIZE = 20_000_000, 2048
#: Values that one slab of `nearest_centres` sketches at a time, so that they stay in the cache.
SLAB_VALUES = 2**22


@dataclass(frozen=True)
class Search:
    """The data, and what was built over them."""

    X: Rows
    index: KDTree | Sketch | None
    team: Team

    def assigner(self, centres: Array, once: bool = False) -> Callable[[Array], Array]:
        """Return a function from centres to labels, which reuses its array on each call."""
        if isinstance(self.X, SparseRows):
            return SparseAssigner(self.X, self.team)
        if isinstance(self.index, KDTree):
            return TreeAssigner(self.index, len(centres), self.team)
        assert self.index is not None
        return SketchAssigner(self.X, self.index, centres, once, self.team)

    def seeder(self, weights: Array, trials: int) -> Seeder:
        if isinstance(self.X, SparseRows):
            return SparseSeeder(self.X, weights, trials, self.team)
        if isinstance(self.index, KDTree):
            return TreeSeeder(self.X, self.index, weights, trials, self.team)
        assert self.index is not None
        return SketchSeeder(self.X, self.index, weights, trials, self.team)


def plan_search(X: Rows, pairs: int, team: Team) -> Search:
    """Prepare for work that would take about `pairs` distances a row without any pruning."""
    if isinstance(X, SparseRows):
        return Search(X, None, team)
    if X.shape[1] <= NARROW and X.size * pairs <= SMALL_WORK:
        return Search(X, build_tree(X, SMALL_LEAF_SIZE, team), team)
    if X.shape[1] <= TREE_WIDTH and pairs >= TREE_PAIRS:
        return Search(X, build_tree(X, LEAF_SIZE, team), team)
    return Search(X, sketch_of(X, team, worth_bytes=pairs >= BYTE_PAIRS), team)


def nearest_centres(X: Rows, centres: Array, team: Team) -> Array:
    """Return each row's nearest centre; a tie goes to the first."""
    if isinstance(X, SparseRows):
        return SparseAssigner(X, team)(centres)
    labels = np.empty(X.shape[0], np.int32)
    rows = max(SLAB_VALUES // X.shape[1], 16 * len(centres))
    for start in range(0, len(labels), rows):
        search = plan_search(X.between(start, start + rows), len(centres), team)
        labels[start : start + rows] = search.assigner(centres, once=True)(centres)
    return labels
