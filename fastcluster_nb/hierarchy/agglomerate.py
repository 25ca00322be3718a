"""Running the drivers: which one, for how long, and when to rebuild the engine beneath."""

import math
from functools import partial

import numpy as np

from ..geometry.kdtree import KDTree
from ..geometry.norms import Euclidean, Norm
from ..geometry.packets import kth_squares, tree_prunes
from ..geometry.rows import dense_rows
from ..runtime.arrays import Array
from ..runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from .centroid_tiles import CentroidTiles
from .centroids import centroids_of
from .clusters import Clusters
from .condense import condensed_from_members
from .drivers import FULL, Engine, drain_heap, find_partners, follow_chain, merge_round, new_scratch
from .heap import heap_of
from .matrix import new_matrix
from .members import Members, regrouped, singletons
from .merges import Merges
from .methods import COMPLETE, INVERTING

#: The tree is rebuilt once this share of its clusters has gone.
REBUILD_SHARE = 0.5
#: A round gives way to the chain when it needs more searches than this for each merge: in the
#: tree, and in tiles, where a search is far cheaper than one of the chain's.
SEARCHES_PER_MERGE, TILE_SEARCHES_PER_MERGE = 24, 400
#: Looking over this many slots costs as much as one search.
SLOTS_PER_SEARCH = 256


class Stage:
    """One engine with its clusters, for as long as the engine serves."""

    def __init__(
        self,
        engine: Engine,
        clusters: Clusters,
        search_ns: float,
        merges: Merges,
        team: Team,
        tiles: CentroidTiles | None = None,
    ) -> None:
        self._engine, self._clusters, self._search_ns, self._merges, self._team = (
            engine,
            clusters,
            search_ns,
            merges,
            team,
        )
        self._tiles = tiles
        self._steps = 1 + int(
            LONGEST_PIECE_NS / search_ns
        )  # of serial work, between looks at Ctrl-C
        shape = (
            (len(engine.columns), int(engine.used[0])) if isinstance(engine, Members) else (0, 0)
        )
        self._scratch = PerThread(new_scratch, *shape)

    def _find_partners(self, slots: Array) -> None:
        if self._tiles:
            return self._tiles.find_partners(slots)
        args = self._engine, self._clusters, slots
        return self._team.run(
            find_partners, len(slots), self._search_ns * len(slots), *args, scratch=self._scratch
        )

    def by_rounds(self, until: int) -> None:
        count, merges = len(self._clusters.rows), self._merges
        stale, searches = np.arange(count + 1, dtype=np.int32), count
        while (made := merges.made[0]) < until:
            self._find_partners(stale[:searches])
            searches = merge_round(self._engine, self._clusters, stale, merges)
            if searches == FULL:
                return
            worth = (merges.made[0] - made) * (
                TILE_SEARCHES_PER_MERGE if self._tiles else SEARCHES_PER_MERGE
            )
            if searches + 1 + count // SLOTS_PER_SEARCH > worth:
                self.by_chain(until)
                return

    def by_chain(self, until: int) -> None:
        chain, length = np.empty(len(self._clusters.rows) + 1, np.int32), 0
        merges, scratch = self._merges, self._scratch.value
        while length != FULL and merges.made[0] < until:
            length = follow_chain(
                self._engine, self._clusters, chain, length, until, self._steps, merges, scratch
            )

    def by_heap(self, until: int) -> None:
        self._find_partners(np.arange(len(self._clusters.rows), dtype=np.int32))
        heap = heap_of(self._clusters.values, self._team)
        merges, scratch = self._merges, self._scratch.value
        while merges.made[0] < until:
            drain_heap(self._engine, self._clusters, heap, until, self._steps, merges, scratch)


def merge_by_matrix(
    method: int, values: Array, clusters: Clusters, merges: Merges, team: Team
) -> None:
    """Make all the remaining merges, overwriting the condensed `values`."""
    count = len(clusters.rows)
    stage = Stage(new_matrix(method, values, count), clusters, 3.0 * count, merges, team)
    (stage.by_heap if method in INVERTING else stage.by_chain)(len(merges.heights))


def _search_ns(tree: KDTree) -> float:
    return 100.0 + 2 * len(tree.columns) * tree.most_visits()


def _halfway(clusters: Clusters, merges: Merges, fewest: int = 1) -> int:
    count = len(clusters.rows)
    return int(merges.made[0]) + min(math.ceil(count * REBUILD_SHARE), count - fewest)


def merge_by_centroids(
    method: int, points: Array, clusters: Clusters, merges: Merges, team: Team
) -> None:
    """Make all the merges of a linkage that is a function of centroids."""
    variances = np.zeros(len(points))
    while merges.made[0] < len(merges.heights):
        centroids, order = centroids_of(
            method, Euclidean(), points, variances, clusters.weights, team
        )
        clusters, rows = clusters.take(order), dense_rows(centroids.points)
        pruning = tree_prunes(centroids.tree, rows, partial(kth_squares, rows, 2, team=team))
        tiles = None if pruning else CentroidTiles(centroids, clusters, team)
        stage = Stage(centroids, clusters, _search_ns(centroids.tree), merges, team, tiles)
        (stage.by_heap if method in INVERTING else stage.by_rounds)(_halfway(clusters, merges))
        live = clusters.live()
        clusters, points, variances = (
            clusters.take(live),
            centroids.points[live],
            centroids.variances[live],
        )
        del centroids, rows, tiles, stage  # before the next are built


def merge_by_members(
    method: int,
    norm: Norm,
    on_sphere: bool,
    points: Array,
    clusters: Clusters,
    fewest: int,
    merges: Merges,
    team: Team,
) -> None:
    """Merge without a matrix until about `fewest` clusters are left, and then with one."""
    members, live = None, np.arange(len(points))
    while merges.made[0] < len(merges.heights):
        centroids, order = centroids_of(
            method, norm, points, np.zeros(len(points)), clusters.weights, team
        )
        clusters = clusters.take(order)
        members = (
            regrouped(members, live[order], centroids)
            if members
            else regrouped(singletons(centroids, on_sphere), live, centroids)
        )
        if len(points) <= fewest:
            merge_by_matrix(method, condensed_from_members(members, team), clusters, merges, team)
            return
        crowd = members.used[0] / len(points)
        search_ns = _search_ns(centroids.tree) + 30 * crowd ** (1 if method == COMPLETE else 2)
        Stage(members, clusters, search_ns, merges, team).by_rounds(
            _halfway(clusters, merges, fewest)
        )
        live = clusters.live()
        clusters, points = clusters.take(live), centroids.points[live]
