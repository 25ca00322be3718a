"""Labels of new rows and soft memberships, by the formulas of the hdbscan package.

A new row is *attached* to the fitted row that it reaches at the least height, and the tree stays as it
is. Memberships weigh the distance to each cluster's exemplars, and the height at which the row's branch
meets that cluster.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...geometry.search.cores import LISTED_AT_ONCE, NEARLY, reduced_cores
from ...geometry.search.index import Index
from ...geometry.spaces.space import BLOCK_DISTANCES, Space
from ...runtime.arrays import Array, factor, row_blocks, u32
from ...runtime.jit import kernel
from ...runtime.threads import ALONE, Team
from .condensed import ROOT, Condensed, relative_density
from .stability import NONE, Chosen, labels_of, strengths_of

#: A cluster with more exemplars than this gets an index of them; the others are measured in blocks.
MANY_EXEMPLARS = 512
#: A distance of zero counts as this, whose inverse outweighs any other and can still be summed.
NEAREST = 1e-290
#: Below this power an exponential is as good as zero, and slow to compute.
LEAST_POWER = -500
#: Memberships that are worked out at a time, so that the steps between stay in the cache.
SHARED_AT_ONCE = 2**15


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
        k = math.ceil(min((self._others + 1) / self._typical_weight, count))
        while waiting.size:
            for block in row_blocks(len(waiting), k, LISTED_AT_ONCE):
                rows = waiting[block]
                some = queries if len(rows) == queries.count else queries.subset(rows, team)
                found = self._index.nearest_reduced(some, k, k, team)
                lists = found.distances, found.rows, self._cores, self._weights, self._others
                team.run(_attach, len(rows), 3 * k * len(rows), *lists, rows, neighbours, heights)
            waiting, k = waiting[neighbours[waiting] == NONE], min(2 * k, count)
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
    """Look among the nearest rows of weight `2 * others`, unless the list ends too soon to tell.

    No row is reached below the query's `own` core distance, so the first half mostly settles it.
    """
    listed = names.shape[1]
    for query in range(first, last):
        weight, own, candidates = 0.0, distances[query, listed - 1], 0
        while candidates < listed and weight < 2 * others * NEARLY:
            weight += factor(weights, names[query, candidates])
            if weight >= (others + 1) * NEARLY:
                own = min(own, distances[query, candidates])
            candidates += 1
        best, least = 0, np.inf
        for at in range(candidates):
            reach = max(own, distances[query, at], cores[names[query, at]])
            if reach < least:
                best, least = at, reach
        needed = others + 1 if least == own else 2 * others
        if weight >= needed * NEARLY or listed == len(cores):
            neighbours[rows[query]], heights[rows[query]] = names[query, best], least


class _Crown(NamedTuple):
    """The condensed tree down to the chosen clusters, numbered anew."""

    parents: Array
    births: Array
    #: By label.
    chosen: Array


class Memberships:
    """Soft memberships. `exemplars` has each chosen cluster's rows of `space`."""

    def __init__(
        self, space: Space, exemplars: list[Array], tree: Condensed, chosen: Chosen
    ) -> None:
        is_first = Index(space).copies(ALONE)[1] == 0  # equal rows are exemplars together
        exemplars = [rows[is_first[rows] | (rows == rows[0])] for rows in exemplars]
        self._space, self._exemplars, self._tree = space, exemplars, tree
        shown = chosen.labels == NONE
        shown[chosen.clusters] = True
        #: By cluster: its number in the crown, or that of the chosen one around it.
        self._places = shown.cumsum() - 1
        self._places[~shown] = self._places[chosen.clusters[chosen.labels[~shown]]]
        self._crown = _Crown(
            self._places[tree.parents[shown]], tree.births[shown], self._places[chosen.clusters]
        )
        #: By cluster. Where all rows are equal, the root has no finite peak.
        self._peaks = np.where(np.isfinite(tree.peaks), tree.peaks, NEAREST)
        self._chosen_peaks = self._peaks[chosen.clusters]
        self._has_many = np.array([len(rows) > MANY_EXEMPLARS for rows in exemplars], bool)

    def of(self, queries: Space, neighbours: Array, heights: Array | None, team: Team) -> Array:
        """Return the memberships of rows that are attached at `heights`, or for None, of fitted ones."""
        tree, shares = self._tree, self._distances(queries, team)
        homes = tree.homes[neighbours]
        places, peaks = self._places[homes], self._peaks[homes]
        exits = np.maximum(tree.exits[neighbours], peaks)
        exits = exits if heights is None else np.maximum(exits, heights)
        weigh = _weigh_fitted if heights is None else _weigh_new

        def share(first: int, last: int) -> None:
            levels = np.empty(len(self._crown.parents))
            for block in row_blocks(last - first, shares.shape[1], SHARED_AT_ONCE):
                rows = slice(first + block.start, first + block.stop)
                meetings = np.empty_like(shares[rows])
                _meet(self._crown, places[rows], exits[rows], levels, meetings)
                # The sum is the chance of being in any cluster, judged by the one that is met lowest.
                nearest = meetings.argmin(axis=1)
                lowest = meetings[np.arange(len(nearest)), nearest]
                chance = relative_density(
                    lowest, np.minimum(exits[rows], self._chosen_peaks[nearest])
                )
                weights = weigh(np.maximum(shares[rows], NEAREST), meetings, lowest, peaks[rows])
                np.multiply(weights, (chance / weights.sum(axis=1))[:, None], out=shares[rows])

        if shares.size:
            team.run(share, len(shares), 10 * shares.size)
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
        return clusters, np.concatenate(lists), np.cumsum([0, *map(len, lists)])

    def _distances(self, queries: Space, team: Team) -> Array:
        """Return each query's distance to the nearest exemplar of each cluster."""
        distances, expand = np.empty((queries.count, len(self._exemplars))), queries.scale.expand
        for cluster, index in self._indexes.items():
            distances[:, cluster] = expand(index.nearest_reduced(queries, 1, 1, team).last)
        if self._has_many.all():
            return distances
        clusters, exemplars, starts = self._few
        for some in row_blocks(queries.count, len(clusters), BLOCK_DISTANCES):
            rows = np.arange(some.start, some.stop)
            least = queries.measure_least(rows, self._space, exemplars, starts, team)
            distances[some, clusters if self._indexes else slice(None)] = expand(least)
        return distances


@kernel
def _meet(crown: _Crown, places: Array, exits: Array, levels: Array, meetings: Array) -> None:
    """Find the heights at which rows that leave `places` at `exits` meet each chosen cluster."""
    for row in range(len(places)):
        for cluster in range(len(levels)):
            levels[cluster] = -1
        place = places[row]
        levels[place] = exits[row]
        while place != ROOT:
            levels[crown.parents[place]], place = crown.births[place], crown.parents[place]
        for cluster in range(len(levels)):  # the others are met where their ancestors are
            above = levels[u32(crown.parents[cluster])]
            levels[cluster] = above if levels[cluster] < 0 else levels[cluster]
        for label in range(len(crown.chosen)):
            meetings[row, label] = levels[u32(crown.chosen[label])]


def _weigh_fitted(distances: Array, meetings: Array, lowest: Array, peaks: Array) -> Array:
    return np.exp(np.exp(-meetings / peaks[:, None])) / distances


def _weigh_new(distances: Array, meetings: Array, lowest: Array, peaks: Array) -> Array:
    """A softmax of closeness, which is one for a meeting at no density, and vast for one at the peak."""

    def closeness(heights: Array) -> Array:
        return 1 / np.maximum(1 - peaks[:, None] / heights, NEAREST)

    powers = 2 * (closeness(meetings) - closeness(lowest[:, None]))
    return np.exp(np.maximum(powers, LEAST_POWER)) / np.sqrt(distances)
