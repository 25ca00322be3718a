"""Running the drivers: which one, for how long, and when to rebuild the engine beneath."""

import math

import numpy as np

from ...geometry.distance.norms import Euclidean, Norm
from ...geometry.graph.heap import Heap, heap_of
from ...runtime.arrays import Array
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..tree.merges import Merges, until_made
from .centroids import Centroids
from .clusters import Clusters
from .condense import condensed_from_members
from .drivers import (
    FULL,
    drain_heap,
    find_partners,
    follow_chain,
    list_pairs,
    merge_pairs,
    new_scratch,
)
from .in_matrix import merge_by_matrix
from .in_sweep import CentroidSweep
from .in_tiles import CentroidTiles, tiles_over
from .in_tree import CentroidTree, tree_over
from .members import Members, regrouped, singletons
from .methods import COMPLETE, INVERTING

#: An engine is rebuilt once this share of its clusters has gone, unless it has only a few.
TREE_SHARE, TILES_SHARE, FEW_SLOTS = 0.5, 0.25, 1024
#: Rounds give way to serial merging if they need more searches than this for each merge: in the
#: tree, and in a sweep, whose searches are far cheaper than lone ones.
SEARCHES_PER_MERGE, SWEPT_PER_MERGE = 24, 50
#: A round costs as much as this many searches, and one more for so many slots that it looks over.
ROUND_SEARCHES, SLOTS_PER_SEARCH = 100, 256
#: A sweep takes no longer for this many searches than for one.
FEWEST_SWEPT = 64
#: Slots whose pairs one thread merges in the tree, and what a merge costs there.
PART_SLOTS, MERGE_NS = 4096, 60
#: What a lone search in tiles costs for each value of the data.
TILE_VALUE_NS = 0.04


def _stop_of_stage(count: int, share: float, merges: Merges, fewest: int = 1) -> int:
    """Return the count of merges at which an engine over `count` clusters is due to be rebuilt."""
    wanted = math.ceil(count * share) if count > FEW_SLOTS else count
    return int(merges.made[0]) + min(wanted, count - fewest)


def _unfinished(merges: Merges) -> bool:
    return bool(merges.made[0] < len(merges.heights))


def _by_heap(
    engine: CentroidTree | CentroidTiles,
    clusters: Clusters,
    heap: Heap,
    until: int,
    search_ns: float,
    merges: Merges,
    team: Team,
) -> None:
    steps, scratch = 1 + int(LONGEST_PIECE_NS / search_ns), new_scratch(0)
    for _ in until_made(until, merges, team):
        drain_heap(engine, clusters, heap, until, steps, merges, scratch)


class TreeStage:
    """One k-d tree with its clusters, for as long as it serves."""

    def __init__(
        self, engine: CentroidTree | Members, clusters: Clusters, merges: Merges, team: Team
    ) -> None:
        self._engine, self._clusters, self._merges, self._team = engine, clusters, merges, team
        count = len(clusters.rows)
        tree = engine.search.tree if isinstance(engine, Members) else engine.tree
        self._search_ns = 100.0 + 2 * len(tree.columns) * tree.most_visits()
        if isinstance(engine, Members):  # they share one stock of room, and so merge in one part
            crowd, complete = engine.used[0] / count, engine.search.centroids.method == COMPLETE
            self._search_ns += 10 * crowd if complete else 30 * crowd**2
            self._edges = np.array([0, count])
        else:
            self._edges = np.append(tree.starts[tree.branches(PART_SLOTS)], count)
        self._scratch = PerThread(new_scratch, len(tree.columns))
        self._marks, self._pairs = np.empty(count, np.bool_), np.empty(count, np.int64)

    def _find_partners(self, expected: int) -> int:
        """Search for each cluster whose partner has changed, and count those."""
        marks, cost = self._marks, self._search_ns * expected + 2 * len(self._marks)
        args = self._engine, self._clusters, marks
        self._team.run(find_partners, len(marks), cost, *args, scratch=self._scratch)
        return int(np.count_nonzero(marks))

    def _merge_round(self) -> bool:
        """Merge all mutual nearest pairs, and say whether the engine had room for them."""
        team, merges, args = self._team, self._merges, (self._engine, self._clusters)
        edges, pairs, across = self._edges, self._pairs, self._marks
        sizes = np.empty(len(edges) - 1, np.int64)
        team.run(
            list_pairs, len(sizes), 2 * len(pairs), self._clusters, edges, pairs, sizes, across
        )
        goals = merges.made[0] + sizes.cumsum()
        cursors, cost = goals - sizes, MERGE_NS * sizes.sum()
        team.run(merge_pairs, len(sizes), cost, *args, pairs, edges, sizes, cursors, merges)
        merges.made[0] = cursors[-1]
        if (rest := np.flatnonzero(across)).size:
            merge_pairs(0, 1, *args, rest, edges, np.array([len(rest)]), merges.made, merges)
        return bool(cursors[-1] == goals[-1])

    def by_rounds(self, until: int) -> None:
        count = expected = len(self._clusters.rows)
        for made in until_made(until, self._merges, self._team):
            searches = self._find_partners(expected)
            if not self._merge_round():
                return
            merged = int(self._merges.made[0]) - made
            if searches + ROUND_SEARCHES + count // SLOTS_PER_SEARCH > SEARCHES_PER_MERGE * merged:
                break
            expected = min(searches, 3 * merged)
        self.by_chain(until)

    def by_chain(self, until: int) -> None:
        chain, length = np.empty(len(self._clusters.rows) + 1, np.int32), 0
        steps, scratch = 1 + int(LONGEST_PIECE_NS / self._search_ns), self._scratch.value
        for _ in until_made(until, self._merges, self._team):
            length = follow_chain(
                self._engine, self._clusters, chain, length, until, steps, self._merges, scratch
            )
            if length == FULL:
                return

    def by_heap(self, until: int) -> None:
        assert isinstance(self._engine, CentroidTree)
        self._find_partners(len(self._clusters.rows))
        heap, team = heap_of(self._clusters.values, self._team), self._team
        _by_heap(self._engine, self._clusters, heap, until, self._search_ns, self._merges, team)


def merge_in_tree(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    """Make all the merges of a linkage that is a function of centroids, in a few columns."""
    drive = TreeStage.by_heap if centroids.method in INVERTING else TreeStage.by_rounds
    with team.stage("Merging", steps=len(clusters.rows) - 1):
        while _unfinished(merges):
            engine, clusters, slots = tree_over(centroids, Euclidean(), clusters, team)
            centroids, until = engine.centroids, _stop_of_stage(len(slots), TREE_SHARE, merges)
            drive(TreeStage(engine, clusters, merges, team), until)
            del engine  # before the next is built


def merge_by_members(
    centroids: Centroids,
    norm: Norm,
    on_sphere: bool,
    clusters: Clusters,
    fewest: int,
    merges: Merges,
    team: Team,
) -> None:
    """Merge without a matrix until about `fewest` clusters are left, and then with one."""
    members = None
    with team.stage("Merging", steps=len(clusters.rows) - fewest):
        while _unfinished(merges):
            search, clusters, slots = tree_over(centroids, norm, clusters, team)
            if members is None:
                members, slots = singletons(search, on_sphere), np.arange(len(slots))
            members, centroids = regrouped(members, slots, search), search.centroids
            if len(slots) <= fewest:
                break
            until = _stop_of_stage(len(slots), TREE_SHARE, merges, fewest)
            TreeStage(members, clusters, merges, team).by_rounds(until)
    if members is not None and _unfinished(merges):
        values = condensed_from_members(members, team)
        merge_by_matrix(centroids.method, values, clusters, merges, team)


def merge_wide(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    """Make all the merges of a linkage that is a function of centroids, where no tree prunes."""
    if centroids.method not in INVERTING:
        _by_swept_rounds(centroids, clusters, merges, team)
        if not _unfinished(merges):
            return
        live = clusters.live()
        centroids, clusters = centroids.take(live, team), clusters.take(live, team)
    sweep, count = CentroidSweep(centroids, clusters, team), len(clusters.rows)
    sweep.find_partners(np.arange(count))
    crowds, heap = sweep.crowds(), heap_of(clusters.values, team)
    del sweep
    with team.stage("Merging", steps=count - 1):
        while _unfinished(merges):
            count = len(merges.heights) + 1 - int(merges.made[0])
            tiles = tiles_over(centroids, clusters, crowds, team)
            until, cost = (
                _stop_of_stage(count, TILES_SHARE, merges),
                TILE_VALUE_NS * centroids.points[:count].size,
            )
            _by_heap(tiles, clusters, heap, until, 1000 + cost, merges, team)


def _by_swept_rounds(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    """Merge for as long as rounds pay."""
    sweep, live = CentroidSweep(centroids, clusters, team), clusters.live()
    sweep.find_partners(live)
    partners, credit = clusters.partners, len(live)
    with team.stage("Merging", steps=len(live) - 1):
        for _ in until_made(len(merges.heights), merges, team):
            if credit < 0:
                return
            is_stale = clusters.seen != clusters.versions[partners]
            known = live[~is_stale[live]]
            others = partners[known]
            pairs = known[(known < others) & (partners[others] == known) & ~is_stale[others]]
            places, cost = (
                np.arange(len(pairs)),
                (MERGE_NS + 2 * centroids.points.shape[1]) * len(pairs),
            )
            args = pairs, places, np.ones_like(places), merges.made[0] + places, merges
            team.run(merge_pairs, len(pairs), cost, centroids, clusters, *args)
            merges.made[0] += len(pairs)
            live = live[clusters.weights[live] > 0]
            if len(live) > 1:
                sweep.find_partners(wanted := _wanted(clusters, live))
                credit += SWEPT_PER_MERGE * len(pairs) - max(len(wanted), FEWEST_SWEPT)
                credit = min(credit, len(partners))


def _wanted(clusters: Clusters, live: Array) -> Array:
    """Return the clusters that should search again now.

    One that is nobody's nearest can wait: it would probably lose its next partner too.
    """
    is_stale = clusters.seen != clusters.versions[clusters.partners]
    is_admired = np.zeros_like(is_stale)
    is_admired[clusters.partners[live[~is_stale[live]]]] = True
    wanted = np.flatnonzero(is_admired & is_stale)
    return wanted if len(wanted) >= FEWEST_SWEPT else live[is_stale[live]]
