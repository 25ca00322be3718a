"""The greatest distance between two sets of points, by branch and bound.

Each set is a span of `columns`. Merges concatenate their members, so neighbours in a span are
near one another, and its halves have smaller boxes without any sorting.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.distance.norms import Norm, Point, add_gaps, narrow_distances
from ...runtime.arrays import Array
from ...runtime.jit import helper
from ...runtime.simd.access import load
from ...runtime.simd.operations import (
    bits,
    lane_max,
    lane_min,
    lane_numbers,
    lowest_bit,
    splat,
    where,
)
from ...runtime.simd.vector import Lanes

#: Points that are measured at a time.
LANES = 8
#: Measuring every pair is cheaper than a bound for this many pairs, or points on the smaller side.
FEW_PAIRS, FEW_POINTS = 2048, 8
#: Covers the rounding of the Euclidean bound, whose terms partly cancel.
ROUNDING = 1e-13


class Span(NamedTuple):
    start: int
    stop: int


@helper
def to_span(norm: Norm, columns: Array, at: int, span: Span, point: Point) -> Lanes:
    """Reduced distances from a point to those from `at` on; zero past the span's end."""
    distances = narrow_distances(norm, columns, at, point, splat(0, np.float64, LANES))
    return where(lane_numbers(LANES) < min(span.stop - at, LANES), distances, 0)


@helper
def _farthest(norm: Norm, columns: Array, span: Span, point: Point) -> tuple[float, int]:
    greatest, holder = -1.0, span.start
    for at in range(span.start, span.stop, LANES):
        distances = to_span(norm, columns, at, span, point)
        if bits(distances > greatest):
            greatest = lane_max(distances)
            holder = at + lowest_bit(bits(distances == greatest))
    return greatest, holder


@helper
def _extent(columns: Array, column: int, span: Span) -> tuple[float, float]:
    lows = highs = splat(columns[column, span.start], np.float64, LANES)
    for at in range(span.start, span.stop, LANES):
        inside = lane_numbers(LANES) < min(span.stop - at, LANES)
        values = where(inside, load(columns, (column, at), LANES), lows)
        lows, highs = min(lows, values), max(highs, values)
    return lane_min(lows), lane_max(highs)


@helper
def _may_exceed(
    norm: Norm, columns: Array, one: Span, other: Span, known: float, centres: Array
) -> bool:
    """Try the far corners of the two boxes, and then a bound that stays tight on a ring or sphere.

    For x = a + u and y = b + v, |x - y|² = |x - b|² + |y - a|² - |a - b|² - 2 u·v.
    """
    corners, apart, crossed = splat(0, np.float64, 1), 0.0, 0.0
    for column in range(len(columns)):
        (low, high), (start, end) = _extent(columns, column, one), _extent(columns, column, other)
        corners = add_gaps(norm, corners, splat(max(high - start, end - low), np.float64, 1))
        a, b = centres[0, column], centres[1, column] = (low + high) / 2, (start + end) / 2
        apart += (a - b) * (a - b)
        crossed += 2 * max(high - a, a - low) * max(end - b, b - start)
    if lane_max(corners) <= known or norm.p != 2:
        return bool(lane_max(corners) > known)
    total = crossed + _farthest(norm, columns, one, Point(centres, 1))[0]
    total += _farthest(norm, columns, other, Point(centres, 0))[0]
    return bool(total * (1 + ROUNDING) - apart > known)


@helper
def _are_few(one: Span, other: Span) -> bool:
    size, others = one.stop - one.start, other.stop - other.start
    return size * others <= FEW_PAIRS or min(size, others) <= FEW_POINTS


@helper
def _push(stack: Array, height: int, one: Span, other: Span) -> int:
    """The smaller span goes first."""
    if one.stop - one.start > other.stop - other.start:
        one, other = other, one
    stack[height, 0], stack[height, 1] = one
    stack[height, 2], stack[height, 3] = other
    return height + 1


@helper
def greatest_distance(
    norm: Norm, columns: Array, one: Span, other: Span, enough: float, scratch: Any
) -> float:
    """The greatest reduced distance between two spans, or any that reaches `enough`."""
    known, holder, stack = 0.0, one.start, scratch.spans
    for _ in range(0 if _are_few(one, other) else 3):  # a few hops find a pair that is hard to beat
        known, holder = _farthest(norm, columns, other, Point(columns.T, holder))
        one, other = other, one
        if known >= enough:
            return known
    height = _push(stack, 0, one, other)
    while height and known < enough:
        height -= 1
        small = Span(stack[height, 0], stack[height, 1])
        large = Span(stack[height, 2], stack[height, 3])
        if _are_few(small, large):
            greatest = splat(known, np.float64, LANES)
            for point in range(small.start, small.stop):
                for at in range(large.start, large.stop, LANES):
                    distances = to_span(norm, columns, at, large, Point(columns.T, point))
                    greatest = max(greatest, distances)
                if bits(greatest >= enough):
                    break
            known = lane_max(greatest)
        elif _may_exceed(norm, columns, small, large, known, scratch.centres):
            middle = (large.start + large.stop) // 2
            height = _push(stack, height, small, Span(large.start, middle))
            height = _push(stack, height, small, Span(middle, large.stop))
    return known
