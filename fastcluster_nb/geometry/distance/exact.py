"""The distance that decides: float64 arithmetic on direct differences."""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import helper
from ...runtime.simd.access import load
from ...runtime.simd.operations import convert, lane_sum, splat
from ..data.rows import STRIDE, DenseRows, coordinate, coordinates

#: Up to this many columns, terms are added from left to right, which is an order that the k-d tree
#: can repeat with a point in each lane. Wider rows are summed in `STRIDE` interleaved parts.
NARROW = 15
#: For each column, the share by which two sums of squares, added in any order, can change places.
TILE_ERROR = 2.0**-50


@helper
def squared_distance(X: DenseRows, i: int, Y: DenseRows, j: int) -> float:
    width = X.values.shape[1]
    if width <= NARROW:
        total = 0.0
        for column in range(width):
            gap = coordinate(X, i, column) - coordinate(Y, j, column)
            total += gap * gap
        return total
    parts, column = splat(0, np.float64, STRIDE), 0
    if not (X.scales.size or Y.scales.size):  # the same sums, with no masks and no scaling
        while column + STRIDE <= width:
            x, y = load(X.values, (i, column), STRIDE), load(Y.values, (j, column), STRIDE)
            gaps = convert(x, np.float64) - convert(y, np.float64)
            parts, column = parts + gaps * gaps, column + STRIDE
    while column < width:
        gaps = coordinates(X, i, column) - coordinates(Y, j, column)
        parts, column = parts + gaps * gaps, column + STRIDE
    return lane_sum(parts)


@helper
def nearest_exactly(X: DenseRows, row: int, points: DenseRows) -> int:
    """Return the first of the points that are nearest to a row."""
    nearest, least = 0, np.inf
    for point in range(len(points.values)):
        square = squared_distance(X, row, points, point)
        if square < least:
            nearest, least = point, square
    return nearest


@helper
def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """Return the rounded sum of two scalars or vectors, and exactly what the rounding lost."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)
