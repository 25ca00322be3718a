"""Any linkage on a condensed matrix, by Müllner's generic algorithm (2011).

Each slot answers for its pairs with later slots, which lie side by side, so a search reads whole
vectors. Its key is a lower bound on those pairs, and is made exact only when it reaches the top of
the heap. A union takes the later slot, so the last slot never dies.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.distance.condensed import row_offsets
from ...geometry.graph.heap import Heap, heap_of, set_key, truncated, without
from ...runtime.arrays import Array, i64, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, load_first, prefetch, store, store_first
from ...runtime.simd.operations import bits, lane_min, lowest_bit, splat, where
from ...runtime.threads import LONGEST_PIECE_NS, Team
from ..tree.merges import Merges, clusters_left, record, until_made
from .clusters import Clusters
from .methods import INVERTING, WARD, lance_williams, ward_factor

LANES = 16
#: Entries of a column that are fetched ahead; each lies in a cache line of its own.
LOOKAHEAD = 32


class Matrix(NamedTuple):
    """`live` lists the live slots, ascending."""

    method: int
    values: Array
    offsets: Array
    live: Array


def merge_by_matrix(
    method: int, values: Array, clusters: Clusters, merges: Merges, team: Team
) -> None:
    """Make all the remaining merges, overwriting `values`. Ward's are given as squared distances."""
    count = len(clusters.rows)
    matrix = Matrix(method, values, row_offsets(count), np.arange(count + LOOKAHEAD) % count)
    team.run(_begin, count - 1, 0.5 * len(values), matrix, clusters)
    heap, steps = heap_of(clusters.values[:-1], team), 1 + LONGEST_PIECE_NS // count
    with team.stage("Merging", steps=count - 1):
        for _ in until_made(len(merges.heights), merges, team):
            _drain(matrix, clusters, heap, steps, merges)


@helper
def _search(matrix: Matrix, clusters: Clusters, slot: int) -> None:
    values, base, count = matrix.values, matrix.offsets[slot], len(matrix.offsets)
    least = splat(np.inf, np.float64, LANES)
    for at in range(slot + 1, count, LANES):
        lanes = load_first(values, base + at, LANES, count - at)
        least = where(load(clusters.weights, at, LANES) > 0, min(least, lanes), least)
    value = lane_min(least)
    for at in range(slot + 1, count, LANES):
        lanes = load_first(values, base + at, LANES, count - at)
        found = bits((lanes == value) & (load(clusters.weights, at, LANES) > 0))
        if found:
            clusters.partners[slot], clusters.values[slot] = at + lowest_bit(found), value
            return


@kernel
def _begin(first: int, last: int, matrix: Matrix, clusters: Clusters) -> None:
    for slot in range(first, last):
        for other in range(slot + 1, len(matrix.offsets) if matrix.method == WARD else 0):
            factor = ward_factor(clusters.weights[slot], clusters.weights[u64(other)])
            matrix.values[u64(matrix.offsets[slot] + other)] *= factor
        _search(matrix, clusters, slot)


@helper
def _update_column(
    matrix: Matrix, clusters: Clusters, heap: Heap, gone: int, kept: int, first: int, last: int
) -> None:
    """Update some live slots before `kept`. All are before `gone`, or all after it."""
    method, values, offsets, live = matrix.method, matrix.values, matrix.offsets, matrix.live
    weights, keys, row_of_gone = clusters.weights, clusters.values, offsets[gone]
    a, b, between = weights[gone], weights[kept], values[row_of_gone + kept]
    before = live[first] < gone
    for at in range(u64(first), u64(last)):
        other, later = live[at], offsets[u64(live[at + u64(LOOKAHEAD)])]
        row = offsets[u64(other)]
        prefetch(values, later + kept, 0)
        if before:
            prefetch(values, later + gone, 0)
        to_gone = values[u64(row + gone if before else row_of_gone + other)]
        to_kept = values[u64(row + kept)]
        value = lance_williams(method, to_gone, to_kept, between, a, b, weights[u64(other)])
        values[u64(row + kept)] = value
        if value < keys[u64(other)]:
            clusters.partners[other], keys[other] = kept, value
            set_key(heap, other, value)


@helper
def _place(live: Array, left: int, slot: int) -> int:
    low, high = 0, left
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if live[u64(middle)] < slot else (low, middle)
    return low


@helper
def _update(
    matrix: Matrix, clusters: Clusters, heap: Heap, gone: int, kept: int, left: int
) -> None:
    """Write the union's values, and drop `gone` from the `left` live slots."""
    method, values, offsets, live = matrix.method, matrix.values, matrix.offsets, matrix.live
    weights, row_of_gone, gap = clusters.weights, offsets[gone], _place(live, left, gone)
    a, b, between = weights[gone], weights[kept], values[row_of_gone + kept]
    for at in range(gap, left, LANES):
        store(live, at, load(live, at + 1, LANES))
    for first, last in (0, gap), (gap, _place(live, left - 1, kept)):
        _update_column(matrix, clusters, heap, gone, kept, first, last)
    for start in range(kept + 1, len(offsets), LANES):  # the dead too, whose values nobody reads
        rest = len(offsets) - start
        from_gone = load_first(values, row_of_gone + start, LANES, rest)
        from_kept = load_first(values, offsets[kept] + start, LANES, rest)
        others = load(weights, start, LANES)
        merged = lance_williams(method, from_gone, from_kept, between, a, b, others)
        store_first(values, offsets[kept] + start, merged, rest)
    weights[kept], weights[gone] = a + b, 0


@kernel
def _drain(matrix: Matrix, clusters: Clusters, heap: Heap, steps: int, merges: Merges) -> None:
    heap = truncated(heap, clusters_left(merges) - 1)  # the last slot answers for no pair
    while steps and len(heap.items):
        slot, steps = i64(heap.items[0]), steps - 1
        partner = i64(clusters.partners[slot])
        value = matrix.values[matrix.offsets[slot] + partner]
        if clusters.weights[partner] and value == clusters.values[slot]:
            if matrix.method not in INVERTING:  # rounding must not put a merge below its parts
                value = max(value, clusters.heights[slot], clusters.heights[partner])
            _update(matrix, clusters, heap, slot, partner, clusters_left(merges))
            record(merges, clusters.rows[slot], clusters.rows[partner], value)
            heap = without(heap, slot)
            slot, clusters.heights[partner] = partner, value
        if slot + 1 < len(matrix.offsets):
            _search(matrix, clusters, slot)
            set_key(heap, slot, clusters.values[slot])
