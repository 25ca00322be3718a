"""Running the drivers: which one, for how long, and when to rebuild the engine beneath."""

import math
from functools import partial

import numpy as np

from ...geometry.data.rows import dense_rows
from ...geometry.distance.condensed import condensed_from_points, row_offsets
from ...geometry.distance.norms import Euclidean, Norm
from ...geometry.graph.heap import heap_of
from ...geometry.search.kdtree import KDTree
from ...geometry.search.packets import kth_squares, tree_prunes
from ...runtime.arrays import Array, u64
from ...runtime.jit import kernel
from ...runtime.sorting import take_rows
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..tree.merges import Merges
from .centroid_tiles import CentroidTiles
from .centroids import Centroids, centroids_of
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
from .members import Members, regrouped, singletons
from .methods import COMPLETE, INVERTING

#: A matrix over this many centroids is done sooner than trees over them are built.
FEW_CENTROIDS = 500
#: Where the tree cannot prune, the matrix beats rounds of tiles up to the first size. It always
#: beats the heap's searches, so the second is set by memory: 150 MB.
MOST_FOR_ROUNDS, MOST_FOR_HEAP = 1500, 6144
#: The tree is rebuilt once this share of its clusters has gone.
REBUILD_SHARE = 0.5
#: A round gives way to the chain when it needs more searches than this for each merge: in the
#: tree, and in tiles, where a search is far cheaper than one of the chain's.
SEARCHES_PER_MERGE, TILE_SEARCHES_PER_MERGE = 24, 400
#: Looking over this many slots costs as much as one search.
SLOTS_PER_SEARCH = 256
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
        shape = 0, 0
        if isinstance(engine, Members):
            shape = len(engine.columns), int(engine.used[0])
        self._scratch = PerThread(new_scratch, *shape)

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
        if isinstance(self._engine, Centroids):  # members share one heap of room
            tree = self._engine.tree
            edges = np.append(tree.starts[tree.branches(PART_SLOTS)], count)
        searches_per_merge = TILE_SEARCHES_PER_MERGE if self._tiles else SEARCHES_PER_MERGE
        while (made := merges.made[0]) < until:
            self._find_partners(stale)
            if not self._merge_round(edges, marks):
                return
            self._team.run(mark_stale, count, 2 * count, self._clusters, marks)
            stale = np.flatnonzero(marks.view(np.bool_))
            worth = (merges.made[0] - made) * searches_per_merge
            if len(stale) + 1 + count // SLOTS_PER_SEARCH > worth:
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
        self._find_partners(np.arange(len(self._clusters.rows)))
        heap = heap_of(self._clusters.values, self._team)
        merges, scratch = self._merges, self._scratch.value
        while merges.made[0] < until:
            drain_heap(self._engine, self._clusters, heap, until, self._steps, merges, scratch)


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
    most_for_matrix = MOST_FOR_HEAP if method in INVERTING else MOST_FOR_ROUNDS
    while len(points) > FEW_CENTROIDS:
        centroids, order = centroids_of(
            method, Euclidean(), points, variances, clusters.weights, team
        )
        rows = dense_rows(centroids.points)
        pruning = tree_prunes(centroids.tree, rows, partial(kth_squares, rows, 2, team=team))
        if not pruning and len(points) <= most_for_matrix:
            break
        clusters = clusters.take(order, team)
        tiles = None if pruning else CentroidTiles(centroids, clusters, team)
        stage = Stage(centroids, clusters, _search_ns(centroids.tree), merges, team, tiles)
        if method in INVERTING:
            stage.by_heap(_halfway(clusters, merges))
        else:
            stage.by_rounds(_halfway(clusters, merges))
        live = clusters.live()
        clusters, points = clusters.take(live, team), take_rows(centroids.points, live, team)
        variances = take_rows(centroids.variances, live, team)
        del centroids, rows, tiles, stage  # before the next are built
    values = condensed_from_points(points, Euclidean(), team)
    if variances.any():
        _add_variances(values, row_offsets(len(points)), variances)
    merge_by_matrix(method, values, clusters, merges, team)


@kernel
def _add_variances(values: Array, offsets: Array, variances: Array) -> None:
    for one in range(len(offsets)):
        for other in range(one + 1, len(offsets)):
            values[u64(offsets[one] + other)] += variances[one] + variances[u64(other)]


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
    members, live = None, np.arange(len(points))
    while merges.made[0] < len(merges.heights):
        variances = np.zeros(len(points))
        centroids, order = centroids_of(method, norm, points, variances, clusters.weights, team)
        clusters = clusters.take(order, team)
        if members:
            members = regrouped(members, live[order], centroids)
        else:
            members = regrouped(singletons(centroids, on_sphere), live, centroids)
        if len(points) <= fewest:
            merge_by_matrix(method, condensed_from_members(members, team), clusters, merges, team)
            return
        crowd = members.used[0] / len(points)
        search_ns = _search_ns(centroids.tree) + 30 * crowd ** (1 if method == COMPLETE else 2)
        until = _halfway(clusters, merges, fewest)
        Stage(members, clusters, search_ns, merges, team).by_rounds(until)
        live = clusters.live()
        clusters, points = clusters.take(live, team), take_rows(centroids.points, live, team)
