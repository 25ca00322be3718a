"""Running the drivers: which one, for how long, and when to rebuild the engine beneath."""

import math
from functools import partial

import numpy as np

from ...geometry.data.rows import dense_rows
from ...geometry.distance.condensed import condensed_from_points
from ...geometry.distance.norms import Euclidean, Norm
from ...geometry.graph.heap import heap_of
from ...geometry.search.kdtree import KDTree
from ...geometry.search.plan import kth_reduced, tree_prunes
from ...runtime.arrays import Array
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..tree.merges import Merges, until_made
from .centroid_tiles import CentroidTiles
from .centroids import new_centroids
from .clusters import Clusters
from .condense import condensed_from_members
from .drivers import (
    ACROSS,
    FULL,
    INSIDE,
    Engine,
    drain_heap,
    find_partners,
    follow_chain,
    mark_pairs,
    mark_stale,
    merge_pairs,
    new_scratch,
)
from .in_matrix import merge_by_matrix
from .in_tree import CentroidTree, tree_over
from .members import Members, regrouped, singletons
from .methods import COMPLETE, INVERTING

#: A matrix over this many centroids is done sooner than trees over them are built.
FEW_CENTROIDS = 500
#: The tree is rebuilt once this share of its clusters has gone, unless it has only a few.
REBUILD_SHARE, FEW_SLOTS = 0.5, 1024
#: A round gives way to the chain when it needs more searches than this for each merge: in the
#: tree, and in tiles, where a search is far cheaper than one of the chain's.
SEARCHES_PER_MERGE, TILE_SEARCHES_PER_MERGE = 24, 400
#: A round costs as much as this many searches, and one more for so many slots that it looks over.
ROUND_SEARCHES, SLOTS_PER_SEARCH = 100, 256
#: Slots whose pairs one thread merges, and what a merge costs.
PART_SLOTS, MERGE_NS = 4096, 60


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
        self._engine, self._clusters, self._tiles = engine, clusters, tiles
        self._search_ns, self._merges, self._team = search_ns, merges, team
        # Serial work stops this often, for Ctrl-C.
        self._steps = 1 + int(LONGEST_PIECE_NS / search_ns)
        self._tree = engine.search.tree if isinstance(engine, Members) else engine.tree
        self._scratch = PerThread(new_scratch, len(self._tree.columns))

    def _find_partners(self, slots: Array) -> None:
        if self._tiles:
            self._tiles.find_partners(slots)
            return
        args, cost = (self._engine, self._clusters, slots), self._search_ns * len(slots)
        self._team.run(find_partners, len(slots), cost, *args, scratch=self._scratch)

    def _merge_round(self, edges: Array, marks: Array) -> bool:
        """Merge all mutual nearest pairs, and say whether the engine had room for them."""
        team, made, args = self._team, self._merges.made, (self._engine, self._clusters)
        parts = len(edges) - 1
        team.run(mark_pairs, parts, 2 * len(marks), self._clusters, edges, marks)
        if parts > 1:
            slots = np.flatnonzero(marks == INSIDE)
            ends, cost = slots.searchsorted(edges), MERGE_NS * len(slots)
            team.run(merge_pairs, parts, cost, *args, slots, ends, made + ends, self._merges)
            made += len(slots)
        slots = np.flatnonzero(marks == (ACROSS if parts > 1 else INSIDE))
        expected = made[0] + len(slots)
        merge_pairs(0, 1, *args, slots, np.array([0, len(slots)]), made, self._merges)
        return bool(made[0] == expected)

    def by_rounds(self, until: int) -> None:
        count, merges = len(self._clusters.rows), self._merges
        stale, marks, edges = np.arange(count), np.empty(count, np.uint8), np.array([0, count])
        if isinstance(self._engine, CentroidTree):  # members share one heap of room
            tree = self._engine.tree
            edges = np.append(tree.starts[tree.branches(PART_SLOTS)], count)
        searches_per_merge = TILE_SEARCHES_PER_MERGE if self._tiles else SEARCHES_PER_MERGE
        for made in until_made(until, merges, self._team):
            self._find_partners(stale)
            if not self._merge_round(edges, marks):
                return
            self._team.run(mark_stale, count, 2 * count, self._clusters, marks)
            stale = np.flatnonzero(marks.view(np.bool_))
            worth = (merges.made[0] - made) * searches_per_merge
            if len(stale) + ROUND_SEARCHES + count // SLOTS_PER_SEARCH > worth:
                self._team.advance(int(merges.made[0]) - made)
                self.by_chain(until)
                return

    def by_chain(self, until: int) -> None:
        chain, length = np.empty(len(self._clusters.rows) + 1, np.int32), 0
        merges, scratch = self._merges, self._scratch.value
        for _ in until_made(until, merges, self._team):
            if length == FULL:
                return
            length = follow_chain(
                self._engine, self._clusters, chain, length, until, self._steps, merges, scratch
            )

    def by_heap(self, until: int) -> None:
        self._find_partners(np.arange(len(self._clusters.rows)))
        heap = heap_of(self._clusters.values, self._team)
        merges, scratch = self._merges, self._scratch.value
        for _ in until_made(until, merges, self._team):
            drain_heap(self._engine, self._clusters, heap, until, self._steps, merges, scratch)


def _search_ns(tree: KDTree) -> float:
    return 100.0 + 2 * len(tree.columns) * tree.most_visits()


def _halfway(clusters: Clusters, merges: Merges, fewest: int = 1) -> int:
    count = len(clusters.rows)
    share = REBUILD_SHARE if count > FEW_SLOTS else 1
    return int(merges.made[0]) + min(math.ceil(count * share), count - fewest)


def merge_by_centroids(
    method: int, points: Array, clusters: Clusters, merges: Merges, team: Team
) -> None:
    """Make all the merges of a linkage that is a function of centroids."""
    if len(points) <= FEW_CENTROIDS:
        values = condensed_from_points(points, Euclidean(), team)
        merge_by_matrix(method, values, clusters, merges, team)
        return
    centroids = new_centroids(method, points)
    with team.stage("Merging", steps=len(points) - 1):
        while merges.made[0] < len(merges.heights):
            engine, clusters, _ = tree_over(centroids, Euclidean(), clusters, team)
            centroids = engine.centroids
            rows = dense_rows(centroids.points)
            pruning = tree_prunes(engine.tree, rows, partial(kth_reduced, rows, 2, team=team))
            tiles = None if pruning else CentroidTiles(centroids, clusters, team)
            stage = Stage(engine, clusters, _search_ns(engine.tree), merges, team, tiles)
            if method in INVERTING:
                stage.by_heap(_halfway(clusters, merges))
            else:
                stage.by_rounds(_halfway(clusters, merges))
            del engine, rows, tiles, stage  # before the next are built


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
    if len(points) <= fewest:
        values = condensed_from_points(points, norm, team, method != COMPLETE, on_sphere)
        merge_by_matrix(method, values, clusters, merges, team)
        return
    members, centroids = None, new_centroids(method, points)
    with team.stage("Merging", steps=len(points) - fewest):
        while merges.made[0] < len(merges.heights):
            search, clusters, slots = tree_over(centroids, norm, clusters, team)
            centroids, count = search.centroids, len(slots)
            if members:
                members = regrouped(members, slots, search)
            else:
                members = regrouped(singletons(search, on_sphere), np.arange(count), search)
            if count <= fewest:
                break
            crowd = members.used[0] / count
            search_ns = _search_ns(search.tree) + 30 * crowd ** (1 if method == COMPLETE else 2)
            until = _halfway(clusters, merges, fewest)
            Stage(members, clusters, search_ns, merges, team).by_rounds(until)
    if members and merges.made[0] < len(merges.heights):
        merge_by_matrix(method, condensed_from_members(members, team), clusters, merges, team)
