"""Labels of new rows and soft memberships, by the formulas of the hdbscan package.

A new row is *attached* to the fitted row that it reaches at the least height, and the tree stays as it
is. Memberships weigh the distance to each cluster's exemplars, and the height at which the row's branch
meets that cluster.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...geometry.search.cores import GROWTH, LISTED_AT_ONCE, NEARLY, reduced_cores
from ...geometry.search.index import Index
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array, factor, row_blocks
from ...runtime.jit import helper, kernel
from ...runtime.threads import ALONE, PerThread, Team
from .condensed import ROOT, Condensed
from .stability import NONE, Chosen, labels_of, strengths_of

#: A cluster with more exemplars than this gets an index of them; the others are measured in blocks.
MANY_EXEMPLARS = 512
#: Distances in such a block, which stays in the cache, and the fewest rows that repay it.
BLOCK_DISTANCES, LEAST_BLOCK_ROWS = 2**17, 64
#: A distance of zero counts as this, whose inverse outweighs any other and can still be summed.
NEAREST = 1e-290


class Predictor:
    """Labels for new rows.

    The package's `min_samples` counts the `others` near a row, which are one fewer than ours. In
    prediction it takes a fitted row's core distance one row sooner than in the fit, and so do we.
    """

    def __init__(
        self,
        space: Space,
        weights: Array,
        min_samples: int,
        tree: Condensed,
        chosen: Chosen,
        team: Team,
    ) -> None:
        self._index, self._weights, self._others = Index(space), weights, max(1, min_samples - 1)
        self._cores = reduced_cores(self._index, self._others, team, weights)
        self._tree, self._chosen = tree, chosen
        self._typical_weight = float(np.median(weights)) if weights.size else 1.0

    def label(self, queries: Space, team: Team) -> tuple[Array, Array]:
        """Return labels and strengths. A row is in its neighbour's cluster if that is born above it."""
        tree, chosen = self._tree, self._chosen
        neighbours, heights = self.attach(queries, team)
        exits = np.maximum(heights, tree.exits[neighbours])
        labels = labels_of(tree, chosen, tree.homes[neighbours], exits)
        return labels, strengths_of(tree, chosen, labels, heights)

    def attach(self, queries: Space, team: Team) -> tuple[Array, Array]:
        """Return the fitted row that each query reaches first, and the height at which it does."""
        neighbours, heights = np.full(queries.count, NONE), np.empty(queries.count)
        count, waiting = self._index.space.count, np.arange(queries.count)
        k = math.ceil(min(2 * self._others / self._typical_weight, count))
        while waiting.size:  # only light rows make a list too short
            for block in row_blocks(len(waiting), k, LISTED_AT_ONCE):
                rows = waiting[block]
                some = queries if len(rows) == queries.count else queries.subset(rows, team)
                found = self._index.nearest_reduced(some, k, k, team)
                lists = found.distances, found.rows, self._cores, self._weights, self._others
                team.run(_attach, len(rows), 3 * k * len(rows), *lists, rows, neighbours, heights)
            waiting, k = waiting[neighbours[waiting] == NONE], min(GROWTH * k, count)
        return neighbours, queries.scale.expand(heights)


@kernel
def _attach(
    first: int,
    last: int,
    distances: Array,
    names: Array,
    cores: Array,
    weights: Array,
    others: int,
    rows: Array,
    neighbours: Array,
    heights: Array,
) -> None:
    """Look among the nearest rows of weight `2 * others`, unless the list ends before them."""
    listed = names.shape[1]
    for query in range(first, last):
        weight, own, candidates = 0.0, distances[query, listed - 1], 0
        while candidates < listed and weight < 2 * others * NEARLY:
            weight += factor(weights, names[query, candidates])
            if weight >= (others + 1) * NEARLY:
                own = min(own, distances[query, candidates])
            candidates += 1
        if weight >= 2 * others * NEARLY or listed == len(cores):
            best, least = 0, np.inf
            for at in range(candidates):
                reach = max(own, distances[query, at], cores[names[query, at]])
                if reach < least:
                    best, least = at, reach
            neighbours[rows[query]], heights[rows[query]] = names[query, best], least


class _Crown(NamedTuple):
    """The condensed tree down to the chosen clusters, numbered anew."""

    parents: Array
    births: Array
    #: By label: the cluster, and its peak.
    chosen: Array
    peaks: Array


class Memberships:
    """Soft memberships. `exemplars` has each chosen cluster's rows of `space`."""

    def __init__(
        self, space: Space, exemplars: list[Array], tree: Condensed, chosen: Chosen
    ) -> None:
        self._space, self._exemplars, self._tree = space, exemplars, tree
        shown = chosen.labels == NONE
        shown[chosen.clusters] = True
        #: By cluster: its number in the crown, or that of the chosen one around it.
        self._places = shown.cumsum() - 1
        self._places[~shown] = self._places[chosen.clusters[chosen.labels[~shown]]]
        self._crown = _Crown(
            self._places[tree.parents[shown]], tree.births[shown], self._places[chosen.clusters],
            tree.peaks[chosen.clusters],
        )  # fmt: skip
        self._has_many = np.array([len(rows) > MANY_EXEMPLARS for rows in exemplars], bool)

    def of(self, queries: Space, neighbours: Array, heights: Array | None, team: Team) -> Array:
        """Return the memberships of rows that are attached at `heights`, or for None, of fitted ones."""
        tree, shares = self._tree, self._distances(queries, team)
        if shares.size:
            homes = tree.homes[neighbours]
            exits = np.maximum(tree.exits[neighbours], tree.peaks[homes])
            exits = exits if heights is None else np.maximum(exits, heights)
            args = self._crown, self._places[homes], tree.peaks[homes], exits, heights is not None
            levels = PerThread(np.empty, len(self._crown.parents))
            team.run(_share, len(shares), 20 * shares.size, *args, shares, scratch=levels)
        return shares

    @cached_property
    def _indexes(self) -> dict[int, Index]:
        return {
            cluster: Index(self._space.subset(self._exemplars[cluster], ALONE))
            for cluster in np.flatnonzero(self._has_many).tolist()
        }

    @cached_property
    def _few(self) -> tuple[Array, Array, Array]:
        """The other clusters, all their exemplars, and where those of each start."""
        clusters = np.flatnonzero(~self._has_many)
        lists = [self._exemplars[cluster] for cluster in clusters]
        return clusters, np.concatenate(lists), np.cumsum([0, *map(len, lists[:-1])])

    def _distances(self, queries: Space, team: Team) -> Array:
        """Return each query's distance to the nearest exemplar of each cluster."""
        distances, expand = np.empty((queries.count, len(self._exemplars))), queries.scale.expand
        for cluster, index in self._indexes.items():
            distances[:, cluster] = expand(index.nearest_reduced(queries, 1, 1, team).last)
        if self._has_many.all():
            return distances
        clusters, exemplars, starts = self._few
        size = max(BLOCK_DISTANCES, LEAST_BLOCK_ROWS * len(exemplars))

        def measure(first: int, last: int) -> None:
            for some in row_blocks(last - first, len(exemplars), size):
                rows = first + np.arange(some.start, some.stop)
                block = queries.measure(rows, self._space, exemplars, ALONE)
                distances[first:last][some, clusters] = expand(
                    np.minimum.reduceat(block, starts, 1)
                )

        cost = queries.count * len(exemplars) * (queries.pair_ns + 0.5)
        (team if queries.is_thread_safe else team.alone).run(measure, queries.count, cost)
        return distances


@helper
def _meeting_heights(crown: _Crown, place: int, exit: float, levels: Array) -> None:
    """Find where a row that leaves the cluster `place` at `exit` meets each chosen one."""
    for cluster in range(len(levels)):
        levels[cluster] = -1
    levels[place] = exit
    while place != ROOT:
        levels[crown.parents[place]], place = crown.births[place], crown.parents[place]
    for cluster in range(len(levels)):
        if levels[cluster] < 0:
            levels[cluster] = levels[crown.parents[cluster]]


@helper
def _closeness(level: float, peak: float) -> float:
    """One for clusters that meet at no density, and infinite for those that meet at the `peak`."""
    return 1 / (1 - peak / level) if level > peak else np.inf


@kernel
def _share(
    first: int,
    last: int,
    crown: _Crown,
    places: Array,
    peaks: Array,
    exits: Array,
    are_new: bool,
    shares: Array,
    levels: Array,
) -> None:
    """Turn distances into memberships, whose sum is the chance of being in any cluster."""
    for row in range(first, last):
        _meeting_heights(crown, places[row], exits[row], levels)
        nearest, peak, total = 0, peaks[row], 0.0
        for cluster in range(len(crown.chosen)):
            if levels[crown.chosen[cluster]] < levels[crown.chosen[nearest]]:
                nearest = cluster
        lowest = levels[crown.chosen[nearest]]
        closest = _closeness(lowest, peak)
        for cluster in range(len(crown.chosen)):
            level, distance = levels[crown.chosen[cluster]], max(shares[row, cluster], NEAREST)
            if are_new:
                closeness = _closeness(level, peak)
                share = math.exp(2 * (closeness - closest)) if closeness < closest else 1.0
                shares[row, cluster] = share / math.sqrt(distance)
            else:
                shares[row, cluster] = math.exp(math.exp(-max(1.0, level / peak))) / distance
            total += shares[row, cluster]
        densest = min(exits[row], crown.peaks[nearest])
        chance = densest / lowest if densest < lowest else 1.0
        for cluster in range(len(crown.chosen)):
            shares[row, cluster] = chance * (shares[row, cluster] / total)
