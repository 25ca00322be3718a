"""The nearest centroids of many clusters at once, in many columns: a visitor for the sweep.

How far a value reaches depends on the other cluster too. So clusters are swept in the order in
which that reach shrinks, and each one that a query meets tightens its reach for all the rest.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import dense_rows
from ...geometry.distance.norms import Euclidean
from ...geometry.distance.quantised import Frame, empty_words, fill_words
from ...geometry.search.sweep import TileSweep, Visit
from ...geometry.search.visit import Tiles, visit
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.scale import Scale
from ...runtime.arrays import Array, row_blocks, u32
from ...runtime.jit import helper, kernel
from ...runtime.threads import ALONE, Team
from .centroids import Centroids, linkage_value, value_between
from .clusters import Clusters, remember
from .methods import WARD

#: Covers the roundings between a value and the squared distance that it stands for.
ALLOWANCE = 1 + 2.0**-20
#: Candidates that a cluster holds before it must measure them.
ROOM = 8
#: Rows that are swept one after another, and a step whose multiples spread evenly between 0 and 1.
RUN_ROWS, GOLDEN_RATIO = 64, (1 + 5**0.5) / 2


class Search(NamedTuple):
    """A slot has `sizes[slot]` `candidates` for its nearest, with `lows` as bounds on their values.

    `clusters.values[slot]` is an upper bound on the least, and `reaches[slot]` the squared distance
    that it stands for. So only the candidates that last to the end need be measured.
    """

    centroids: Centroids
    clusters: Clusters
    candidates: Array
    lows: Array
    sizes: Array
    reaches: Array
    mutual: bool


def quantise_centroids(
    centroids: Centroids, slots: Array, frame: Frame, words: Array, places: Array, team: Team
) -> None:
    """Fill `words[places]`. Remainders are added last, to points that are near zero by then."""
    width = centroids.points.shape[1]
    origin, at_zero = frame.origin[:width], frame._replace(origin=np.zeros_like(frame.origin))

    def fill(first: int, last: int) -> None:
        for some in row_blocks(last - first, width):
            rows = centroids.points[slots[first:last][some]]
            rows -= origin
            rows += centroids.remainders[slots[first:last][some]]
            fresh = empty_words(len(rows), words.shape[1], words.dtype)
            fill_words(fresh, dense_rows(rows), at_zero, ALONE)
            words[places[first:last][some]] = fresh[: len(rows)]

    team.run(fill, len(slots), 2 * len(slots) * width)


class CentroidSweep:
    """The sweep over a set of centroids, which keeps its quantised rows in step with the merges."""

    def __init__(self, centroids: Centroids, clusters: Clusters, team: Team) -> None:
        space = DenseSpace(dense_rows(centroids.points), Euclidean(), Scale())
        self._sweep, count = TileSweep(space, team), space.count
        candidates, lows = np.empty((count, ROOM), np.int32), np.empty((count, ROOM))
        sizes, reaches = np.empty(count, np.int32), np.empty(count)
        self._search = Search(centroids, clusters, candidates, lows, sizes, reaches, mutual=False)
        # Along sorted rows each would be nearer than the last, so runs of them are shuffled.
        runs = np.arange(count) // RUN_ROWS
        self._team, self._order = team, (runs * GOLDEN_RATIO % 1).argsort(stable=True)
        # The words lack the remainders of clusters that were merged before.
        self._versions = np.where(clusters.heights > 0, -1, clusters.versions)

    def crowds(self) -> list[Array]:
        """Part the slots into groups that are each best quantised about an origin of their own."""
        innermost = np.empty(len(self._versions), np.intp)
        for number, level in enumerate(self._sweep.levels):
            innermost[level.names] = number
        return [np.flatnonzero(innermost == number) for number in np.unique(innermost)]

    def find_partners(self, slots: Array) -> None:
        """Have the clusters in `slots` remember their nearest."""
        centroids, clusters = self._search[:2]
        live, team = self._order[clusters.weights[self._order] > 0], self._team
        self._follow_merges(live)
        key = clusters.weights if centroids.method == WARD else centroids.variances
        rows = self._order = live[key[live].argsort(stable=True)]  # most are in order already
        # Serving both sides of a pair halves the work, but is tight only between alike clusters.
        search = self._search._replace(
            mutual=bool(len(slots) == len(rows) and key[rows[0]] == key[rows[len(rows) // 2]])
        )
        clusters.values[slots], search.reaches[slots], search.sizes[slots] = np.inf, np.inf, 0
        searching = Visit(_search, search, "Neighbours")
        if search.mutual:
            self._sweep.each_pair(searching, rows, team, in_order=True)
        else:
            self._sweep.against(searching, self._sweep.space, slots, rows, team, in_order=True)
        cost = 2 * len(slots) * centroids.points.shape[1]
        team.run(_choose_partners, len(slots), cost, search, slots)

    def _follow_merges(self, live: Array) -> None:
        centroids, versions = self._search.centroids, self._search.clusters.versions
        moved = np.zeros(len(versions), np.bool_)
        moved[live] = versions[live] != self._versions[live]
        self._versions[:] = versions
        for level in self._sweep.levels:
            places, (words, frame) = np.flatnonzero(moved[level.names]), level.quantised
            quantise_centroids(centroids, level.names[places], frame, words, places, self._team)


@helper
def _prune(search: Search, slot: int, most: int) -> None:
    """Drop the candidates that another is sure to beat. If over `most` are left, keep the nearest."""
    clusters, size = search.clusters, 0
    candidates, lows = search.candidates[slot], search.lows[slot]
    for at in range(search.sizes[slot]):
        if lows[at] <= clusters.values[slot]:
            candidates[size], lows[size], size = candidates[at], lows[at], size + 1
    if size > most:
        nearest, least = candidates[0], np.inf
        for other in candidates[:size]:
            value = value_between(search.centroids, clusters.weights, slot, u32(other))
            if value < least:
                nearest, least = other, value
        remember(clusters, slot, nearest, least)
        candidates[0], lows[0], size = nearest, least, 1
    search.sizes[slot] = size


@kernel
def _choose_partners(first: int, last: int, search: Search, slots: Array) -> None:
    for slot in slots[first:last]:
        _prune(search, u32(slot), 0)


@helper
def _set_reach(search: Search, slot: int, other: int) -> None:
    """Reach the squared distance at which `other`, or any cluster after it, could be the nearest."""
    value, weights = search.clusters.values[slot] * ALLOWANCE, search.clusters.weights
    method, _, _, variances = search.centroids
    if method == WARD:
        search.reaches[slot] = value * (0.5 / weights[slot] + 0.5 / weights[other])
    else:
        search.reaches[slot] = value - (variances[slot] + variances[other])


@helper
def _reach(search: Search, slot: int, anchor: int) -> float:
    return float(search.reaches[slot])


@helper
def _offer(search: Search, slot: int, other: int, low: float, high: float) -> None:
    values, at = search.clusters.values, u32(search.sizes[slot])
    if low < values[slot]:
        search.candidates[slot, at], search.lows[slot, at], search.sizes[slot] = other, low, at + 1
        values[slot] = min(values[slot], high)
        if at + 1 == ROOM:
            _prune(search, slot, ROOM - 2)


@helper
def _meet(
    search: Search, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    (method, _, _, variances), weights = search.centroids, search.clusters.weights
    pair = weights[query], weights[row], variances[query], variances[row]
    low, high = linkage_value(method, low, *pair), linkage_value(method, high, *pair)
    slot, other = query, row
    for _ in range(0 if query == row else 1 + search.mutual):
        _offer(search, slot, other, low, high)
        _set_reach(search, slot, row)
        slot, other = other, slot


@kernel
def _search(first: int, last: int, tiles: Tiles, search: Search, scratch: Any) -> None:
    for job in range(first, last):
        start, stop, begin, _ = tiles.jobs[job]
        for query in tiles.queries.names[start:stop]:
            _set_reach(search, u32(query), u32(tiles.rows.names[begin]))
        visit(job, job + 1, tiles, search, _reach, _meet, scratch)
