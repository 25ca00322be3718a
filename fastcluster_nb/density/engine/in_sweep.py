"""Neighbourhoods by brute force.

The three steps sweep half of all pairs, half of the pairs of cores, and the other rows against the
cores. That is never more than every pair once, and no neighbour is stored.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.graph.union_find import find, new_forest, union
from ...geometry.search.sweep import Sweep, Visit
from ...geometry.search.visit import NOWHERE, is_within, visit
from ...runtime.arrays import Array
from ...runtime.jit import helper, kernel
from ...runtime.threads import Team
from .dbscan import NOISE, Quorum


class Counting(NamedTuple):
    radius: float
    weights: Array
    enough: int
    totals: Array


class Joining(NamedTuple):
    radius: float
    forest: Array


class Claiming(NamedTuple):
    radius: float
    clusters: Array
    labels: Array


class SweptNeighbourhoods:
    def __init__(self, sweep: Sweep, radius: float, team: Team) -> None:
        self._sweep, self._radius, self._team = sweep, radius, team
        self.order = np.arange(sweep.space.count, dtype=np.int32)

    def find_cores(self, quorum: Quorum) -> Array:
        count = len(self.order)
        weights = quorum.weights[:count] if quorum.weights.size else np.ones(count, np.int64)
        counting = Counting(self._radius, weights, quorum.enough, weights.copy())  # itself too
        self._sweep.each_pair(Visit(_count, counting, "Finding cores"), self.order, self._team)
        return counting.totals >= quorum.needed

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        forest = new_forest(core)
        joining = Visit(_join, Joining(self._radius, forest), "Joining cores", groups=forest)
        self._sweep.each_pair(joining, self.order[core], self._team)
        return forest, self.order

    def label(self, core: Array, clusters: Array) -> Array:
        labels, sweep = clusters.copy(), self._sweep
        claiming = Visit(_claim, Claiming(self._radius, clusters, labels), "Labelling borders")
        sweep.against(claiming, sweep.space, self.order[~core], self.order[core], self._team)
        return labels


@helper
def _while_short(step: Counting, row: int, anchor: int) -> float:
    return step.radius if step.totals[row] < step.enough else NOWHERE


@helper
def _count_pair(
    step: Counting, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    if is_within(judge, query, row, low, high, step.radius):
        step.totals[query] += step.weights[row]
        step.totals[row] += step.weights[query]


@kernel
def _count(first: int, last: int, pairs: Any, step: Counting, scratch: Any) -> None:
    visit(first, last, pairs, step, _while_short, _count_pair, scratch)


@helper
def _unless_joined(step: Joining, row: int, anchor: int) -> float:
    """Two rows that are both joined to the anchor are joined."""
    return NOWHERE if find(step.forest, row) == find(step.forest, anchor) else step.radius


@helper
def _join_pair(
    step: Joining, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    apart = find(step.forest, query) != find(step.forest, row)
    if apart and is_within(judge, query, row, low, high, step.radius):
        union(step.forest, query, row)


@kernel
def _join(first: int, last: int, pairs: Any, step: Joining, scratch: Any) -> None:
    visit(first, last, pairs, step, _unless_joined, _join_pair, scratch)


@helper
def _unless_first(step: Claiming, row: int, anchor: int) -> float:
    return NOWHERE if step.labels[row] == 0 else step.radius


@helper
def _claim_pair(
    step: Claiming, judge: Any, query: int, row: int, low: float, high: float, spare: Array
) -> None:
    better = step.labels[query] == NOISE or step.clusters[row] < step.labels[query]
    if better and is_within(judge, query, row, low, high, step.radius):
        step.labels[query] = step.clusters[row]


@kernel
def _claim(first: int, last: int, pairs: Any, step: Claiming, scratch: Any) -> None:
    visit(first, last, pairs, step, _unless_first, _claim_pair, scratch)
