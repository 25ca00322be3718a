"""The index: built once over a space, and asked for the k nearest rows or for those within a radius.

It owns the choice between the k-d tree and a sweep, and builds each when first needed. Threads may
share an index: at worst they build the same thing twice.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ...runtime.arrays import Array, row_blocks
from ...runtime.threads import Team
from ..data.rows import SparseRows
from ..spaces.dense import RIGHT_ANGLE, DenseSpace, SpaceWithZeros
from ..spaces.given import MatrixSpace
from ..spaces.space import Space
from . import plan
from .approximate import approximate_nearest, is_worth_trying
from .copies import ranked_copies
from .found import MISSING, Balls, Neighbours, cut_short, new_neighbours, sort_balls
from .in_graph import nearest_in_balls, stored_within
from .in_packets import nearest_in_packets
from .in_sweep import nearest_in_sweep, within_in_sweep
from .in_tree import Queries, as_given, nearest_in_tree, within_in_tree
from .kdtree import RUN, KDTree, build_tree
from .sweep import BlockSweep, Sweep, TileSweep
from .zeros import Directed, nearest_with_zeros, within_with_zeros

Built = TypeVar("Built")


class Index:
    """Queries are a space that was embedded like this one, or None for its own rows.

    With a `recall` below 1, a search for the nearest rows may miss the rest of them; `seed` decides which.
    """

    def __init__(self, space: Space, recall: float = 1.0, seed: int = 0) -> None:
        self.space, self.recall, self.seed = space, recall, seed
        self._built: dict[Any, Any] = {}

    def nearest(
        self, queries: Space | None, k: int, team: Team, within: float = math.inf
    ) -> Neighbours:
        """Return each query's `k` nearest rows, with true distances. None is farther than `within`."""
        scale = self.space.scale
        limit = within if within == math.inf else float(scale.reach(within))
        found = self.nearest_reduced(queries, k, k, team, limit)
        _expand_in_place(found.distances, scale.expand, team)
        if limit < math.inf:
            found.distances[found.rows == MISSING] = math.inf
        return found._replace(last=found.distances[:, -1])

    def within(
        self, queries: Space | None, radius: float, team: Team, ordered: bool = True
    ) -> Balls:
        """Return the rows within `radius` of each query, with true distances, if `ordered` ascending."""
        balls = self._within_reduced(
            queries or self.space, float(self.space.scale.reach(radius)), team
        )
        if ordered:
            sort_balls(balls, team)
        _expand_in_place(balls.distances, self.space.scale.expand, team)
        return balls

    def nearest_reduced(
        self, queries: Space | None, k: int, kept: int, team: Team, limit: float = math.inf
    ) -> Neighbours:
        """Like `nearest`, in reduced distances, listing only the first `kept` of each query's `k`."""
        space, asking = self.space, queries or self.space
        if isinstance(space, SpaceWithZeros) or isinstance(asking, SpaceWithZeros):
            directed, index, some = self._directed(asking, team)
            among = min(k, len(directed.rows))
            lists = index.nearest_reduced(some, among, among, team, limit) if some else None
            return nearest_with_zeros(directed, lists, k, kept, limit)
        if near := self.approximately(asking, k, team):
            return cut_short(near, kept, limit)
        found = new_neighbours(asking.count, kept)
        if is_graph(asking):
            nearest_in_balls(self._within_reduced(asking, limit, team), k, found)
        elif (tree := self.tree_for_nearest(k, team, limit)) is not None:
            self.nearest_by_tree(tree, asking, k, limit, found, team)
        else:
            # Copies beyond the k-th are in nobody's list, and have the list of the first.
            firsts, ranks = self.copies(team)
            nearest_in_sweep(
                self.sweep(team), asking, np.flatnonzero(ranks < k), k, limit, found, team
            )
            if asking is space and (late := np.flatnonzero(ranks >= k)).size:
                for part in found:
                    part[late] = part[firsts[late]]
        return found

    def nearest_among(self, rows: Array, k: int, team: Team) -> Array:
        """For each of some ascending `rows`, list the `k` nearest of them, by their places in `rows`."""
        if len(rows) == self.space.count:
            return self.nearest_reduced(None, k, k, team).rows
        if not self._may_approximate or 2 * len(rows) < self.space.count:
            index = self.subset(rows, team)
        elif found := self.approximately(self.space, k, team, rows):  # which spares a copy
            places = np.empty(self.space.count, np.int32)
            places[rows] = np.arange(len(rows))
            return places[found.rows]
        else:
            index = Index(self.space.subset(rows, team))
        return index.nearest_reduced(None, k, k, team).rows

    def approximately(
        self, asking: Any, k: int, team: Team, among: Array | None = None
    ) -> Neighbours | None:
        """Return lists of reduced distances that meet the recall, or None where exact ones come sooner.

        With `among`, only those rows ask, and only they are listed.
        """
        space: Any = self.space
        if not self._may_approximate or not is_worth_trying(space.count, asking.count, k):
            return None
        rows = queries = among
        if rows is None or queries is None:  # no bucket could split a heap of copies
            rows, queries = np.flatnonzero(self.copies(team)[1] < k), np.arange(asking.count)
        settings = k, self.recall, self.seed, rows, queries, team
        if (result := approximate_nearest(space.rows, asking.rows, *settings)) is None:
            return None
        found, blurred = result
        if blurred.any():
            if asking is space:  # such rows lie in heaps, whose other rows are blurred or listed
                rows = np.union1d(queries[blurred], found.rows[blurred])
            heaps, some = Index(space.subset(rows, team)), asking.subset(queries[blurred], team)
            exact = heaps.nearest_reduced(some, k, k, team)
            for part, values in zip(found, exact._replace(rows=rows[exact.rows]), strict=True):
                part[blurred] = values
        return found

    def subset(self, rows: Array, team: Team) -> "Index":
        return Index(self.space.subset(rows, team), self.recall, self.seed)

    def tree_for_nearest(self, k: int, team: Team, limit: float = math.inf) -> KDTree | None:
        """Return the tree, or None where a sweep finds the `k` nearest sooner."""
        space: Any = self.space

        def reach(probes: Array) -> Array:
            return np.minimum(plan.kth_reduced(space.rows, k, probes, team, space.norm), limit)

        return self._tree_if_it_prunes((k, limit), reach, team)

    def tree_for_radius(self, radius: float, team: Team) -> KDTree | None:
        """Return the tree, or None where a sweep searches a reduced `radius` sooner."""
        return self._tree_if_it_prunes(radius, lambda probes: radius, team)

    def tree(self, team: Team) -> KDTree:
        space = self.space
        assert isinstance(space, DenseSpace)
        return self._once("tree", lambda: build_tree(space.rows, RUN, team))

    def sweep(self, team: Team) -> Sweep:
        space = self.space
        if isinstance(space, DenseSpace) and space.norm.p == 2:
            return self._once("sweep", lambda: TileSweep(space, team))
        return BlockSweep(space)

    def copies(self, team: Team) -> tuple[Array, Array]:
        return self._once("copies", lambda: ranked_copies(self.space, team))

    def nearest_by_tree(
        self, tree: KDTree, asking: Any, k: int, limit: float, found: Neighbours, team: Team
    ) -> None:
        """Fill `found` with reduced distances, naming rows by the `order` of the given tree."""
        kept, norm, is_own = found.rows.shape[1], asking.norm, asking is self.space
        if asking.count < plan.PACKET_QUERIES and not is_own:
            return nearest_in_tree(tree, as_given(asking.rows), norm, k, limit, found, team)
        queries = tree if is_own else build_tree(asking.rows, RUN, team)
        most = plan.PACKET_NEIGHBOURS + plan.NEIGHBOURS_PER_COLUMN * asking.width
        if k <= most:
            return nearest_in_packets(tree, queries, norm, k, limit, found, team)
        if 0 < kept <= most:
            nearest_in_packets(tree, queries, norm, kept, limit, found, team)
            found = new_neighbours(asking.count, 0)._replace(last=found.last)
        nearest_in_tree(tree, Queries(queries.columns, queries.order), norm, k, limit, found, team)

    @property
    def _may_approximate(self) -> bool:
        space = self.space
        if self.recall == 1 or not isinstance(space, DenseSpace):
            return False
        return space.norm.p == 2 and space.width > plan.EXACT_WIDTH

    def _once(self, key: Any, build: Callable[[], Built]) -> Built:
        if key not in self._built:
            self._built[key] = build()
        return self._built[key]

    def _tree_if_it_prunes(
        self, key: Any, reach: Callable[[Array], Any], team: Team
    ) -> KDTree | None:
        space = self.space
        if not isinstance(space, DenseSpace) or space.width > plan.PROBED_WIDTH:
            return None
        tree = self.tree(team)
        if space.width <= plan.TREE_WIDTH:
            return tree
        prunes = self._once(key, lambda: plan.tree_prunes(tree, space.rows, reach, space.norm))
        return tree if prunes else None

    def _within_reduced(self, asking: Any, radius: float, team: Team) -> Balls:
        space: Any = self.space
        if is_graph(asking):
            return stored_within(space, asking, radius, team)
        if isinstance(space, SpaceWithZeros) or isinstance(asking, SpaceWithZeros):
            if radius >= RIGHT_ANGLE:
                return within_in_sweep(BlockSweep(space), asking, radius, team)
            directed, index, some = self._directed(asking, team)
            return within_with_zeros(
                directed, index._within_reduced(some, radius, team) if some else None
            )
        if (tree := self.tree_for_radius(radius, team)) is None:
            return within_in_sweep(self.sweep(team), asking, radius, team)
        if asking is not space and asking.count < plan.PACKET_QUERIES:
            return within_in_tree(tree, as_given(asking.rows), space.norm, radius, team)
        near = tree if asking is space else build_tree(asking.rows, RUN, team)
        return within_in_tree(tree, Queries(near.columns, near.order), space.norm, radius, team)

    def _directed(self, asking: Space, team: Team) -> tuple[Directed, "Index", Space | None]:
        """Also return an index of the directed rows, and the queries to put to it, if any."""
        rows, queries = self._once("directed", self.space.directed), asking.directed()
        index = self._once("index", lambda: self.subset(rows, team))
        some = index.space if asking is self.space else asking.subset(queries, team)
        return (
            Directed(self.space, rows, asking, queries),
            index,
            some if rows.size and some.count else None,
        )


def is_graph(space: Space) -> bool:
    """Whether the space is a sparse matrix of distances."""
    return isinstance(space, MatrixSpace) and isinstance(space.distances, SparseRows)


def _expand_in_place(values: Array, expand: Callable[[Array], Array], team: Team) -> None:
    flat = values.reshape(-1)

    def convert(first: int, last: int) -> None:
        for some in row_blocks(last - first, 4):
            flat[first:last][some] = expand(flat[first:last][some])

    team.run(convert, len(flat), 3 * len(flat))
