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
    """Row i equals row `firsts[i]`, which is swept for all its copies."""

    def __init__(self, sweep: Sweep, firsts: Array, radius: float, team: Team) -> None:
        self._sweep, self._firsts, self._radius, self._team = sweep, firsts, radius, team
        self.order = np.arange(len(firsts), dtype=np.int32)
        self._is_first = firsts == self.order

    def find_cores(self, quorum: Quorum) -> Array:
        weights = np.zeros(len(self.order), np.int64)
        np.add.at(
            weights, self._firsts, quorum.weights[: len(weights)] if quorum.weights.size else 1
        )
        counting = Counting(self._radius, weights, quorum.enough, weights.copy())  # itself too
        rows = self.order[self._is_first]
        self._sweep.each_pair(Visit(_count, counting, "Finding cores"), rows, self._team)
        return counting.totals[self._firsts] >= quorum.needed

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        forest = new_forest(core)
        np.copyto(forest[: len(core)], self._firsts, where=core)
        joining = Visit(_join, Joining(self._radius, forest), "Joining cores", groups=forest)
        self._sweep.each_pair(joining, self.order[core & self._is_first], self._team)
        return forest, self.order

    def label(self, core: Array, clusters: Array) -> Array:
        labels, sweep = clusters.copy(), self._sweep
        claiming = Visit(_claim, Claiming(self._radius, clusters, labels), "Labelling borders")
        loose, cores = (self.order[side & self._is_first] for side in (~core, core))
        sweep.against(claiming, sweep.space, loose, cores, self._team)
        return labels[self._firsts]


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
