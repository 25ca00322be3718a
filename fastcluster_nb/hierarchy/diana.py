"""DIANA (Kaufman and Rousseeuw, 1990): split the widest cluster by growing a splinter group."""

import heapq

import numpy as np

from ..runtime.arrays import Array
from ..runtime.jit import kernel
from .matrix import row_offsets


def split_by_splinters(
    values: Array, count: int, clusters: int
) -> tuple[Array, list[tuple[int, int, int, float]]]:
    """Return an order of the rows, and each split's start, middle and stop in it, and its diameter."""
    order, offsets, sums = np.arange(count), row_offsets(count), np.empty((2, count))
    queue = [(-_sum_distances(values, offsets, order, sums[0]), 0, count)]
    splits: list[tuple[int, int, int, float]] = []
    while queue and len(splits) < clusters - 1:
        width, start, stop = heapq.heappop(queue)
        middle = start + _splinter(
            values, offsets, order[start:stop], sums[0, start:stop], sums[1, start:stop]
        )
        splits.append((start, middle, stop, -width))
        for first, last in (start, middle), (middle, stop):
            if last - first > 1:
                order[first:last].sort()
                heapq.heappush(
                    queue,
                    (
                        -_sum_distances(values, offsets, order[first:last], sums[0, first:last]),
                        first,
                        last,
                    ),
                )
    return order, splits


@kernel
def _sum_distances(values: Array, offsets: Array, rows: Array, sums: Array) -> float:
    """Sum each of the ascending rows' distances to the others, and return the greatest distance."""
    diameter = 0.0
    for i in range(len(rows)):
        sums[i] = 0
    for i in range(len(rows)):
        for j in range(i + 1, len(rows)):
            distance = values[offsets[rows[i]] + rows[j]]
            sums[i], sums[j], diameter = (
                sums[i] + distance,
                sums[j] + distance,
                max(diameter, distance),
            )
    return diameter


@kernel
def _splinter(
    values: Array, offsets: Array, rows: Array, to_rest: Array, to_splinter: Array
) -> int:
    """Move rows to the front while one is, on average, nearer to those than to the rest; count them."""
    for i in range(len(rows)):
        to_splinter[i] = 0
    for moved in range(len(rows) - 1):
        keenest, gain = moved, -np.inf
        for i in range(moved, len(rows)):
            preference = to_rest[i] / (len(rows) - moved - 1) - to_splinter[i] / max(moved, 1)
            if preference > gain:
                keenest, gain = i, preference
        if moved and gain <= 0:
            return moved
        row = rows[keenest]
        rows[keenest], to_rest[keenest], to_splinter[keenest] = (
            rows[moved],
            to_rest[moved],
            to_splinter[moved],
        )
        rows[moved] = row
        for i in range(moved + 1, len(rows)):
            distance = values[offsets[min(row, rows[i])] + max(row, rows[i])]
            to_rest[i], to_splinter[i] = to_rest[i] - distance, to_splinter[i] + distance
    return len(rows) - 1
