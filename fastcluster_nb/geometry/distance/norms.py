"""The norms that kernels search under, measured with a point in each lane.

Kernels compare *reduced* distances, which lack the final root. Every measure here adds its terms in
the order of `squared_distance`, so a box is never farther than a point inside it, to the last bit.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from ...runtime.arrays import Array, u64
from ...runtime.jit import by_type, helper
from ...runtime.simd.access import load
from ...runtime.simd.operations import (
    arcsine,
    lanes_in,
    magnitude,
    power,
    sqrt,
)
from ...runtime.simd.vector import Lanes
from ..data.rows import STRIDE
from .exact import NARROW


class Euclidean(NamedTuple):
    p: float = 2.0


class Manhattan(NamedTuple):
    p: float = 1.0


class Chebyshev(NamedTuple):
    p: float = math.inf


class Minkowski(NamedTuple):
    p: float


#: Each is a type of its own, so that kernels are compiled for it.
Norm: TypeAlias = Euclidean | Manhattan | Chebyshev | Minkowski

#: Whole powers up to this are taken by multiplying, which is many times faster than `pow`.
MOST_FACTORS = 8


class Point(NamedTuple):
    points: Array
    row: int


class Box(NamedTuple):
    lows: Array
    highs: Array
    row: int


class FarCorner(NamedTuple):
    """For each point, the corner of a box that is farthest from it."""

    lows: Array
    highs: Array
    row: int


Target: TypeAlias = Point | Box | FarCorner


def norm_of(p: float) -> Norm:
    named: dict[float, Norm] = {2: Euclidean(), 1: Manhattan(), math.inf: Chebyshev()}
    return named.get(p, Minkowski(float(p)))


def reduced(norm: Norm, distances: Any) -> Any:
    """Raise distances to the norm's power, rounding as kernels do."""
    if norm.p == math.inf:
        return distances
    if norm.p <= MOST_FACTORS and norm.p == int(norm.p):
        return math.prod([distances] * int(norm.p))
    return distances**norm.p


def expanded(norm: Norm, values: Array) -> Array:
    """Invert `reduced`."""
    return values if norm.p == math.inf else values ** (1 / norm.p)


@by_type
def _term(norm: Any, gaps: Any) -> Callable[..., Lanes]:
    def general(norm: Minkowski, gaps: Lanes) -> Lanes:
        sizes = terms = magnitude(gaps)
        if norm.p > MOST_FACTORS or norm.p != int(norm.p):
            return power(sizes, norm.p)
        for _ in range(int(norm.p) - 1):
            terms *= sizes
        return terms

    if norm.instance_class is Euclidean:
        return lambda norm, gaps: gaps * gaps
    return general if norm.instance_class is Minkowski else lambda norm, gaps: magnitude(gaps)


@by_type
def _join(norm: Any, one: Any, other: Any) -> Callable[..., Lanes]:
    if norm.instance_class is Chebyshev:
        return lambda norm, one, other: max(other, one)  # this way round, NaN padding stays NaN
    return lambda norm, one, other: one + other


@helper
def add_gaps(norm: Norm, sums: Lanes, gaps: Lanes) -> Lanes:
    """Add one column's differences to reduced distances."""
    return _join(norm, sums, _term(norm, gaps))


@by_type
def _gaps(values: Any, target: Any, column: Any) -> Callable[..., Lanes]:
    def to_box(values: Lanes, target: Box, column: int) -> Lanes:
        row = u64(target.row)
        return values - min(max(values, target.lows[row, column]), target.highs[row, column])

    def to_corner(values: Lanes, target: FarCorner, column: int) -> Lanes:
        row = u64(target.row)
        return max(values - target.lows[row, column], target.highs[row, column] - values)

    if target.instance_class is not Point:
        return to_box if target.instance_class is Box else to_corner
    return lambda values, target, column: values - target.points[u64(target.row), column]


@helper
def _sum_columns(
    norm: Norm, columns: Array, at: int, target: Any, first: int, step: int, sums: Lanes
) -> Lanes:
    column = u64(first)
    while column < u64(len(columns)):
        gaps = _gaps(load(columns, (column, at), lanes_in(sums)), target, column)
        sums, column = add_gaps(norm, sums, gaps), column + u64(step)
    return sums


@helper
def narrow_distances(norm: Norm, columns: Array, at: int, target: Target, zero: Lanes) -> Lanes:
    """Like `lane_distances`, for at most `NARROW` columns."""
    return _sum_columns(norm, columns, at, target, 0, 1, zero)


@helper
def lane_distances(norm: Norm, columns: Array, at: int, target: Target, zero: Lanes) -> Lanes:
    """Reduced distances to `target` from the points at `columns[:, at:]`, one in each lane of `zero`."""
    if len(columns) <= NARROW:
        return narrow_distances(norm, columns, at, target, zero)
    whole = half = quarter = zero
    for part in range(STRIDE):  # in the order in which `lane_sum` pairs its lanes
        first = (part & 1) * 4 + (part & 2) + (part >> 2)
        quarter = _join(norm, quarter, _sum_columns(norm, columns, at, target, first, STRIDE, zero))
        if part % 2 == 1:
            half, quarter = _join(norm, half, quarter), zero
        if part % 4 == 3:
            whole, half = _join(norm, whole, half), zero
    return whole


@by_type
def _roots(norm: Any, values: Any) -> Callable[..., Lanes]:
    """`expanded`, for kernels."""
    if norm.instance_class is Euclidean:
        return lambda norm, values: sqrt(values)
    if norm.instance_class is Minkowski:
        return lambda norm, values: power(values, 1 / norm.p)
    return lambda norm, values: values


@helper
def true_distances(norm: Norm, on_sphere: bool, reduced: Lanes) -> Lanes:
    """Take the norm's root and, between unit vectors `on_sphere`, turn the chord into an angle."""
    roots = _roots(norm, reduced)
    return arcsine(min(roots * 0.5, 1)) * 2 if on_sphere else roots
