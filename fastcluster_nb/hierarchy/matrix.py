"""The general engine: a condensed matrix of values between clusters, under Lance-Williams updates."""

from typing import Any, NamedTuple

import numpy as np

from ..geometry.pairwise import Blocks
from ..runtime.arrays import Array, u64
from ..runtime.jit import helper
from ..runtime.limits import available_bytes, fits
from ..runtime.memory import prefetch
from .clusters import NOBODY, Clusters
from .methods import lance_williams

#: Entries of a column that are fetched ahead; each lies in a cache line of its own.
LOOKAHEAD = 24


class Matrix(NamedTuple):
    """Slots i < j have `values[offsets[i] + j]`. `live[:left[0]]` lists the live slots, ascending."""

    method: int
    values: Array
    offsets: Array
    live: Array
    left: Array


def row_offsets(count: int) -> Array:
    slots = np.arange(count)
    return np.asarray(slots * (2 * count - slots - 3) // 2 - 1)


def new_matrix(method: int, values: Array, count: int) -> Matrix:
    return Matrix(
        method, values, row_offsets(count), np.arange(count + LOOKAHEAD) % count, np.array([count])
    )


def matrix_bytes(count: int) -> int:
    return 4 * count * (count - 1)


def check_matrix_fits(count: int) -> None:
    if not fits(matrix_bytes(count)):
        raise MemoryError(
            f"The distance matrix of {count:,} rows needs {matrix_bytes(count) / 1e9:,.1f} GB, and "
            f"{available_bytes() / 1e9:,.1f} GB is available. Ward, centroid, median, single and average "
            "linkage of observations need no such matrix with metric='euclidean'."
        )


def empty_condensed(count: int) -> Array:
    check_matrix_fits(count)
    return np.empty(count * (count - 1) // 2)


def condensed_from_blocks(blocks: Blocks, count: int) -> Array:
    values, offsets, rows = empty_condensed(count), row_offsets(count), np.arange(count)
    step = max(64, count // 16)  # bands of rows, so that little of the lower triangle is computed
    for first in range(0, count, step):
        for some, block in blocks(rows[first : first + step], rows[first:]):
            for row, distances in zip(some, block, strict=True):
                values[offsets[row] + row + 1 : offsets[row] + count] = distances[row + 1 - first :]
    return values


@helper
def _entry(matrix: Matrix, one: int, other: int) -> int:
    return u64(matrix.offsets[u64(min(one, other))] + max(one, other))


def nearest_in_matrix(
    matrix: Matrix, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    for at in range(matrix.left[0]):
        other = matrix.live[at]
        if other < slot:
            prefetch(matrix.values, _entry(matrix, matrix.live[u64(at + LOOKAHEAD)], slot), 0)
        if other != slot and (
            matrix.values[_entry(matrix, other, slot)] < value or partner == NOBODY
        ):
            partner, value = other, matrix.values[_entry(matrix, other, slot)]
    return partner, value


def merge_in_matrix(matrix: Matrix, clusters: Clusters, kept: int, gone: int) -> bool:
    values, weights, left = matrix.values, clusters.weights, 0
    between = values[_entry(matrix, kept, gone)]
    for at in range(matrix.left[0]):
        other, later = matrix.live[at], matrix.live[u64(at + LOOKAHEAD)]
        prefetch(values, _entry(matrix, later, kept), 0)
        prefetch(values, _entry(matrix, later, gone), 0)
        matrix.live[u64(left)], left = other, left + (other != gone)
        if other not in (kept, gone):
            here, there = _entry(matrix, other, kept), _entry(matrix, other, gone)
            values[here] = lance_williams(
                matrix.method,
                values[here],
                values[there],
                between,
                weights[kept],
                weights[gone],
                weights[u64(other)],
            )
    matrix.left[0] = left
    return True
