"""DBSCAN (Ester and others, 1996), stated once for every way of finding neighbours."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ...geometry.graph.union_find import ABSENT, PADDING, number_sets
from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import prefetch
from ...runtime.simd.operations import count_bits, lowest_bit
from ...runtime.threads import Team

NOISE = -1
#: Above every cluster's number.
UNCLAIMED = 2**31 - 1
#: Sums of weights stay below two to this power, well inside int64.
WEIGHT_BITS = 62
#: Weights are rounded up to a unit, which may be at most this share of `min_samples`.
COARSEST_UNIT = 2.0**-20
#: Rows that are fetched ahead of a scattered write, to cover memory's latency.
LOOKAHEAD = 48


class Quorum(NamedTuple):
    """A point is core when its neighbours' `weights` add up to `needed`. No weights means all ones.

    Weights are whole numbers of a tiny unit, so their sums are exact and have no order. Counting may
    stop at `enough`, which is out of reach if any weight is negative.
    """

    weights: Array
    needed: int
    enough: int

    def reordered(self, order: Array) -> "Quorum":
        if not self.weights.size:
            return self
        return self._replace(weights=np.pad(self.weights[order], (0, PADDING)))


def quorum_of(weights: Array, min_samples: int) -> Quorum:
    if not weights.size:
        needed = min(min_samples, 2**WEIGHT_BITS)
        return Quorum(np.empty(0, np.int64), needed, needed)
    signed = weights.min() < 0
    # A weight that outweighs all those of the other sign need be no larger.
    weights = np.minimum(weights, min_samples - 2 * weights[weights < 0].sum())
    weights = np.maximum(weights, -2 * weights[weights > 0].sum()) if signed else weights
    unit = 2.0 ** (math.frexp(np.abs(weights).sum() + min_samples)[1] - WEIGHT_BITS)
    if signed and unit > COARSEST_UNIT * min_samples:
        raise ValueError(
            f"sample_weight runs from {weights.min():.3g} to {weights.max():.3g}, so its sums cannot be "
            f"told from min_samples={min_samples}. Use smaller weights of one sign or the other."
        )
    needed = math.ceil(min_samples * (1 - 2.0**-50) / unit)  # three weights of 1/3 make one
    return Quorum(np.ceil(weights / unit).astype(np.int64), needed, 2**63 - 1 if signed else needed)


@helper
def weight_of(quorum: Quorum, at: int, marked: int) -> int:
    """Add up the weights of the positions from `at` on that have a bit in `marked`."""
    if not quorum.weights.size:
        return count_bits(marked)
    total = 0
    while marked:
        total += quorum.weights[u64(at + lowest_bit(marked))]
        marked &= marked - 1
    return total


class Neighbourhoods(Protocol):
    """The points within a fixed radius of each other. Position p is row `order[p]` of the data."""

    order: Array

    def find_cores(self, quorum: Quorum) -> Array:
        """Return whether each position is core."""

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        """Return a forest of connected cores, or groups of them, and each member's first core row."""

    def label(self, core: Array, clusters: Array) -> Array:
        """Given each member's cluster, return each position's: the least in reach, or `NOISE`."""


def dbscan(
    neighbourhoods: Neighbourhoods, quorum: Quorum, team: Team, numbers: Array | None = None
) -> tuple[Array, Array]:
    """Return each row's cluster and whether it is core.

    Clusters are counted by first core row. They take other `numbers` before border points choose.
    """
    order = neighbourhoods.order
    core = neighbourhoods.find_cores(quorum.reordered(order))
    clusters = number_sets(*neighbourhoods.join_cores(core))
    if numbers is not None:
        clusters[clusters != ABSENT] = numbers[clusters[clusters != ABSENT]]
    placed = neighbourhoods.label(core, clusters)
    del neighbourhoods, clusters
    count = len(order)
    labels, is_core = np.empty(count, np.intp), np.empty(count, np.bool_)
    team.run(_scatter, count, 3 * count, order.astype(np.int32, copy=False), placed, core, labels)
    team.run(_unpack, count, count, labels, is_core)
    return labels, is_core


@kernel
def _scatter(
    first: int, last: int, order: Array, placed: Array, core: Array, labels: Array
) -> None:
    """Both results travel in one word, since each write is a cache miss."""
    for at in range(u64(first), u64(last)):
        prefetch(labels, order[min(at + u64(LOOKAHEAD), u64(last - 1))], 0)
        labels[u32(order[at])] = 2 * i64(placed[at]) + core[at]


@kernel
def _unpack(first: int, last: int, labels: Array, core: Array) -> None:
    for row in range(u64(first), u64(last)):
        labels[row], core[row] = labels[row] >> 1, labels[row] & 1
