"""Running the drivers in a k-d tree: which one, for how long, and when to rebuild the tree."""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.distance.norms import Euclidean, Norm
from ...geometry.graph.heap import heap_of
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..tree.merges import Merges, until_made
from .centroids import Centroids
from .clusters import Clusters
from .condense import condensed_from_members
from .drivers import (
    FULL,
    MERGE_NS,
    drain_heap,
    find_partners,
    follow_chain,
    list_pairs,
    merge_pairs,
    new_scratch,
)
from .in_matrix import merge_by_matrix
from .in_tree import CentroidTree, tree_over
from .members import Members, regrouped, singletons
from .methods import COMPLETE, INVERTING

#: The tree is rebuilt once this share of its clusters has gone, unless it has only a few.
DEAD_SHARE, FEW_SLOTS = 0.5, 1024
#: Rounds give way to the chain if they need more searches than this for each merge.
SEARCHES_PER_MERGE = 24
#: A round costs as much as this many searches, and one more for so many slots that it looks over.
ROUND_SEARCHES, SLOTS_PER_SEARCH = 300, 256
#: Slots whose pairs one thread merges.
PART_SLOTS = 4096
#: What a matrix costs for each pair of clusters.
MATRIX_PAIR_NS = 6


class MatrixSizes(NamedTuple):
    """A matrix takes over at `usual` clusters, or at up to `most` if searches cost more than it."""

    usual: int
    most: int


def _stop_of_stage(count: int, merges: Merges, fewest: int = 1) -> int:
    """Return the count of merges at which a tree over `count` clusters is due to be rebuilt."""
    wanted = math.ceil(count * DEAD_SHARE) if count > FEW_SLOTS else count
    return int(merges.made[0]) + min(wanted, count - fewest)


class TreeStage:
    """One k-d tree with its clusters, until the searches have used up their `budget`."""

    def __init__(
        self,
        engine: CentroidTree | Members,
        clusters: Clusters,
        merges: Merges,
        team: Team,
        budget: float = math.inf,
    ) -> None:
        self._engine, self._clusters, self._merges, self._team = engine, clusters, merges, team
        self.budget, count = budget, len(clusters.rows)
        tree = engine.search.tree if isinstance(engine, Members) else engine.tree
        self._search_ns = 100.0 + 2 * len(tree.columns) * tree.most_visits()
        if isinstance(engine, Members):  # they share one stock of room, and so merge in one part
            crowd, complete = engine.used[0] / count, engine.search.centroids.method == COMPLETE
            self._search_ns += 30 * crowd if complete else 30 * crowd**2
            self._edges = np.array([0, count])
        else:
            self._edges = np.append(tree.starts[tree.branches(PART_SLOTS)], count)
        self._scratch = PerThread(new_scratch, len(tree.columns))
        self._across, self._pairs = np.empty(count, np.bool_), np.empty(count, np.int64)

    def _find_partners(self, expected: int) -> int:
        """Search for each cluster whose partner has changed, and count those."""
        count, tallies = len(self._clusters.rows), []

        def find(first: int, last: int) -> None:
            scratch = self._scratch.value
            searches = find_partners(first, last, self._engine, self._clusters, scratch)
            tallies.append((searches, int(scratch.spent[0])))

        self._team.run(find, count, self._search_ns * expected + 2 * count)
        searches, spent = map(sum, zip(*tallies, strict=True))
        self._search_ns, self.budget = spent / max(searches, 1), self.budget - spent
        return int(searches)

    def _merge_round(self) -> bool:
        """Merge all mutual nearest pairs, and say whether the engine had room for them."""
        team, merges, args = self._team, self._merges, (self._engine, self._clusters)
        edges, pairs, across = self._edges, self._pairs, self._across
        sizes = np.empty(len(edges) - 1, np.int64)
        cost = 2 * len(pairs)
        team.run(list_pairs, len(sizes), cost, self._clusters, edges, pairs, sizes, across)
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
            if not self._merge_round() or self.budget < 0:
                return
            merged = int(self._merges.made[0]) - made
            if searches + ROUND_SEARCHES + count // SLOTS_PER_SEARCH > SEARCHES_PER_MERGE * merged:
                break
            expected = min(searches, 3 * merged)
        self.by_chain(until)

    def by_chain(self, until: int) -> None:
        chain, length = np.empty(len(self._clusters.rows) + 1, np.int32), 0
        args, scratch = (self._engine, self._clusters, chain), self._scratch.value
        for _ in until_made(until, self._merges, self._team):
            length = follow_chain(*args, length, until, LONGEST_PIECE_NS, self._merges, scratch)
            self.budget -= int(scratch.spent[0])
            if length == FULL or self.budget < 0:
                return

    def by_heap(self, until: int) -> None:
        assert isinstance(self._engine, CentroidTree)
        self._find_partners(len(self._clusters.rows))
        heap, scratch = heap_of(self._clusters.values, self._team), self._scratch.value
        args = self._engine, self._clusters, heap, until
        for _ in until_made(until, self._merges, self._team):
            drain_heap(*args, LONGEST_PIECE_NS, self._merges, scratch)


def merge_in_tree(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    """Make all the merges of a linkage that is a function of centroids, in a few columns."""
    drive = TreeStage.by_heap if centroids.method in INVERTING else TreeStage.by_rounds
    with team.stage("Merging", steps=len(clusters.rows) - 1):
        while merges.missing():
            engine, clusters, slots = tree_over(centroids, Euclidean(), clusters, team)
            centroids, until = engine.centroids, _stop_of_stage(len(slots), merges)
            drive(TreeStage(engine, clusters, merges, team), until)
            del engine  # before the next is built


def merge_by_members(
    centroids: Centroids,
    norm: Norm,
    on_sphere: bool,
    clusters: Clusters,
    sizes: MatrixSizes,
    merges: Merges,
    team: Team,
) -> None:
    """Merge without a matrix while that is cheaper or a matrix would be too large, and then with one."""
    members, fewest = None, sizes.usual
    with team.stage("Merging", steps=len(clusters.rows) - fewest):
        while merges.missing():
            search, clusters, slots = tree_over(centroids, norm, clusters, team)
            if members is None:
                members, slots = singletons(search, on_sphere), np.arange(len(slots))
            members, centroids = regrouped(members, slots, search), search.centroids
            if len(slots) <= fewest:
                break
            until = _stop_of_stage(len(slots), merges, fewest)
            budget = MATRIX_PAIR_NS * len(slots) ** 2 / 2 if fewest < sizes.most else math.inf
            stage = TreeStage(members, clusters, merges, team, budget)
            stage.by_rounds(until)
            fewest = sizes.most if stage.budget < 0 else fewest
    if members is not None and merges.missing():
        values = condensed_from_members(members, team)
        merge_by_matrix(centroids.method, values, clusters, merges, team)
