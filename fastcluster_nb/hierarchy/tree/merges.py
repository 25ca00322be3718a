"""Merges as the engines record them, and SciPy's linkage matrix made from them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, i64, u32
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import prefetch
from ...runtime.sorting import stable_order, take_rows
from ...runtime.threads import ALONE, SCATTERED_NS, Team

#: Merges whose ends are fetched ahead, to cover memory's latency.
LOOKAHEAD = 16


class Merges(NamedTuple):
    """Merge i joins the clusters that hold rows `ends[i]`. `made[0]` of them are recorded."""

    ends: Array
    heights: Array
    made: Array

    def missing(self) -> int:
        return len(self.heights) - int(self.made[0])


def new_merges(rows: int) -> Merges:
    return Merges(np.empty((rows - 1, 2), np.int32), np.empty(rows - 1), np.zeros(1, np.int64))


@helper
def record(merges: Merges, one: int, other: int, height: float) -> None:
    at = merges.made[0]
    merges.ends[at, 0], merges.ends[at, 1], merges.heights[at] = one, other, height
    merges.made[0] = at + 1


@helper
def clusters_left(merges: Merges) -> int:
    return i64(len(merges.heights) + 1 - merges.made[0])


def until_made(goal: int, merges: Merges, team: Team) -> Iterator[int]:
    """Yield the count of merges while it is below `goal`, and move the progress bar as it grows."""
    while (made := int(merges.made[0])) < goal:
        try:
            yield made
        finally:  # the caller's loop may break
            team.advance(int(merges.made[0]) - made)


def in_order_of_height(ends: Array, heights: Array, team: Team) -> tuple[Array, Array]:
    order = stable_order(heights, team)
    return take_rows(ends, order, team), take_rows(heights, order, team)


def linkage_matrix(ends: Array, heights: Array, rows: int, keep_sides: bool = False) -> Array:
    """Name the clusters of merges that are in order, skipping any whose ends are already joined.

    The smaller name comes first, unless `keep_sides`.
    """
    Z, sets = np.empty((rows - 1, 4)), np.full((rows, 2), -1, np.int32)
    named, cost = np.zeros(1, np.int64), SCATTERED_NS * len(ends)
    ALONE.run(_name_clusters, len(ends), cost, ends, heights, keep_sides, rows, sets, Z, named)
    return Z[: named[0]]


@helper
def _root(sets: Array, row: int) -> int:
    while sets[u32(row), 0] >= 0:
        parent = sets[u32(row), 0]
        if sets[u32(parent), 0] >= 0:
            sets[u32(row), 0] = sets[u32(parent), 0]
        row = parent
    return row


@helper
def _name(sets: Array, root: int, rows: int) -> int:
    return i64(root) if sets[u32(root), 0] == -1 else rows + i64(sets[u32(root), 1])


@kernel
def _name_clusters(
    first: int,
    last: int,
    ends: Array,
    heights: Array,
    keep_sides: bool,
    rows: int,
    sets: Array,
    Z: Array,
    named: Array,
) -> None:
    """`sets[row]` is a parent, or at a root, minus the cluster's size and then its last merge.

    Unlike the cluster's name, both fit in 32 bits wherever the rows do.
    """
    made = named[0]
    for at in range(first, last):
        for side in range(2):
            prefetch(sets, (ends[min(at + LOOKAHEAD, len(ends) - 1), side], 0), 0)
        one, other = _root(sets, ends[at, 0]), _root(sets, ends[at, 1])
        if one != other:
            left, right = _name(sets, one, rows), _name(sets, other, rows)
            size = -sets[one, 0] - sets[other, 0]
            if not keep_sides:
                left, right = min(left, right), max(left, right)
            Z[made, 0], Z[made, 1] = left, right
            Z[made, 2], Z[made, 3] = heights[at], size
            larger, smaller = (one, other) if sets[one, 0] < sets[other, 0] else (other, one)
            sets[smaller, 0], sets[larger, 0], sets[larger, 1] = larger, -size, made
            made += 1
    named[0] = made
