"""DIANA (Kaufman and Rousseeuw, 1990): split the widest cluster by growing a splinter group."""

import heapq

import numpy as np

from ...geometry.distance.condensed import row_offsets
from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.threads import ALONE, LONGEST_PIECE_NS, Team

#: Reading one distance, which for scattered rows is seldom in the cache.
DISTANCE_NS = 5


def split_by_splinters(
    values: Array, count: int, clusters: int, team: Team
) -> tuple[Array, list[tuple[int, int, int, float]]]:
    """Return an order of the rows, and each split's start, middle and stop in it, and its diameter."""
    order, offsets, sums = np.arange(count), row_offsets(count), np.empty((2, count))
    queue = [(-_sum_distances(values, offsets, order, sums[0]), 0, count)]
    splits: list[tuple[int, int, int, float]] = []
    for _ in team.steps("Splitting", range(clusters - 1)):
        width, start, stop = heapq.heappop(queue)
        to_rest, to_splinter = sums[:, start:stop]
        middle = start + _splinter(values, offsets, order[start:stop], to_rest, to_splinter)
        splits.append((start, middle, stop, -width))
        for first, last in (start, middle), (middle, stop):
            if last - first > 1:
                order[first:last].sort()
                diameter = _sum_distances(values, offsets, order[first:last], sums[0, first:last])
                heapq.heappush(queue, (-diameter, first, last))
    return order, splits


def _sum_distances(values: Array, offsets: Array, rows: Array, sums: Array) -> float:
    """Sum each of the ascending rows' distances to the others, and return the greatest distance."""
    sums[:], widest, cost = 0, np.zeros(1), DISTANCE_NS * len(rows) ** 2 / 2
    ALONE.run(_add_distances, len(rows), cost, values, offsets, rows, sums, widest)
    return float(widest[0])


@kernel
def _add_distances(
    first: int, last: int, values: Array, offsets: Array, rows: Array, sums: Array, widest: Array
) -> None:
    diameter = widest[0]
    for i in range(first, last):
        for j in range(i + 1, len(rows)):
            distance = values[offsets[rows[i]] + rows[j]]
            sums[i], sums[j] = sums[i] + distance, sums[j] + distance
            diameter = max(diameter, distance)
    widest[0] = diameter


def _splinter(
    values: Array, offsets: Array, rows: Array, to_rest: Array, to_splinter: Array
) -> int:
    """Move rows to the front while one is, on average, nearer to those than to the rest; count them."""
    to_splinter[:], step = 0, 1 + LONGEST_PIECE_NS // (DISTANCE_NS * len(rows))
    for first in range(0, len(rows) - 1, step):
        last = min(first + step, len(rows) - 1)
        if (moved := _move_rows(first, last, values, offsets, rows, to_rest, to_splinter)) < last:
            break
    return moved


@kernel
def _move_rows(
    first: int,
    last: int,
    values: Array,
    offsets: Array,
    rows: Array,
    to_rest: Array,
    to_splinter: Array,
) -> int:
    for moved in range(first, last):
        keenest, gain = moved, -np.inf
        for i in range(moved, len(rows)):
            preference = to_rest[i] / (len(rows) - moved - 1) - to_splinter[i] / max(moved, 1)
            if preference > gain:
                keenest, gain = i, preference
        if moved and gain <= 0:
            return moved
        row = rows[keenest]
        rows[keenest], rows[moved] = rows[moved], row
        to_rest[keenest], to_splinter[keenest] = to_rest[moved], to_splinter[moved]
        for i in range(moved + 1, len(rows)):
            distance = values[offsets[min(row, rows[i])] + max(row, rows[i])]
            to_rest[i], to_splinter[i] = to_rest[i] - distance, to_splinter[i] + distance
    return last
