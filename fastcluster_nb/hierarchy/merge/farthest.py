"""The greatest distance between two sets of points, by branch and bound.

Each set is a span of `columns`. Merges concatenate their members, so neighbours in a span are
near one another, and its halves have smaller boxes without any sorting.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.distance.norms import Norm, Point, add_gaps, narrow_distances
from ...runtime.arrays import Array
from ...runtime.jit import helper
from ...runtime.simd.access import append, load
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
#: Measuring every pair is cheaper than any bound up to this many.
FEW_PAIRS = 256
#: Measuring this many points against the other span is cheaper than halving it.
FEW_POINTS = 32
#: Covers the rounding of the Euclidean bound, whose terms partly cancel.
ROUNDING = 1e-13
#: Going this often from a point to its farthest finds a pair that is hard to beat.
HOPS = 3
#: The rows of a box.
LOW, CENTRE, HIGH = range(3)


class Span(NamedTuple):
    start: int
    stop: int


@helper
def _size(span: Span) -> int:
    return span.stop - span.start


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
def _fit_box(columns: Array, span: Span, box: Array) -> None:
    for column in range(len(columns)):
        lows = highs = splat(columns[column, span.start], np.float64, LANES)
        for at in range(span.start, span.stop, LANES):
            inside = lane_numbers(LANES) < min(span.stop - at, LANES)
            values = where(inside, load(columns, (column, at), LANES), lows)
            lows, highs = min(lows, values), max(highs, values)
        low, high = lane_min(lows), lane_max(highs)
        box[LOW, column], box[CENTRE, column], box[HIGH, column] = low, (low + high) / 2, high


@helper
def _list_suspects(
    norm: Norm, columns: Array, span: Span, box: Array, known: float, suspects: Array
) -> int:
    """List where a span has points more than `known` from a corner of the box, until they are many."""
    count = 0
    for at in range(span.start, span.stop, LANES):
        sums = splat(0, np.float64, LANES)
        for column in range(len(columns)):
            values = load(columns, (column, at), LANES)
            sums = add_gaps(norm, sums, max(values - box[LOW, column], box[HIGH, column] - values))
        places = lane_numbers(LANES) + (at - span.start)
        count += append(suspects, count, places, (sums > known) & (places < _size(span)))
        if count > FEW_POINTS:
            break
    return count


@helper
def _euclidean_bound(norm: Norm, columns: Array, one: Span, other: Span, boxes: Array) -> float:
    """An upper bound that, unlike the corners', stays tight across a ring or a sphere.

    For x = a + u and y = b + v, |x - y|² = |x - b|² + |y - a|² - |a - b|² - 2 u·v.
    """
    total = apart = 0.0
    for column in range(len(columns)):
        a, b = boxes[0, CENTRE, column], boxes[1, CENTRE, column]
        u = max(boxes[0, HIGH, column] - a, a - boxes[0, LOW, column])
        v = max(boxes[1, HIGH, column] - b, b - boxes[1, LOW, column])
        total, apart = total + 2 * u * v, apart + (a - b) * (a - b)
    total += _farthest(norm, columns, one, Point(boxes[1], CENTRE))[0]
    total += _farthest(norm, columns, other, Point(boxes[0], CENTRE))[0]
    return total * (1 + ROUNDING) - apart


@helper
def _raised(norm: Norm, columns: Array, span: Span, point: int, greatest: Lanes) -> Lanes:
    for at in range(span.start, span.stop, LANES):
        greatest = max(greatest, to_span(norm, columns, at, span, Point(columns.T, point)))
    return greatest


@helper
def greatest_distance(
    norm: Norm, columns: Array, small: Span, large: Span, enough: float, scratch: Any
) -> float:
    """The greatest reduced distance between two spans, or any that reaches `enough`."""
    greatest = splat(0, np.float64, LANES)
    if _size(small) * _size(large) <= FEW_PAIRS or _size(small) <= HOPS:
        for point in range(small.start, small.stop):
            greatest = _raised(norm, columns, large, point, greatest)
            if bits(greatest >= enough):
                break
        return float(lane_max(greatest))
    known, holder, stack, boxes, height = 0.0, small.start, scratch.spans, scratch.boxes, 1
    for hop in range(HOPS):
        span = small if hop % 2 else large
        known, holder = _farthest(norm, columns, span, Point(columns.T, holder))
        if known >= enough:
            return known
    stack[0, 0], stack[0, 1] = small
    stack[0, 2], stack[0, 3] = large
    while height and known < enough:
        height -= 1
        one = Span(stack[height, 0], stack[height, 1])
        other = Span(stack[height, 2], stack[height, 3])
        small, large = (one, other) if _size(one) <= _size(other) else (other, one)
        _fit_box(columns, large, boxes[1])
        count = _list_suspects(norm, columns, small, boxes[1], known, scratch.suspects)
        if count <= FEW_POINTS:
            for place in scratch.suspects[:count]:
                greatest = _raised(norm, columns, large, small.start + place, greatest)
            known = max(known, lane_max(greatest))
            continue
        if norm.p == 2:
            _fit_box(columns, small, boxes[0])
            if _euclidean_bound(norm, columns, small, large, boxes) <= known:
                continue
        middle = (large.start + large.stop) // 2
        for half in (large.start, middle), (middle, large.stop):
            stack[height, 0], stack[height, 1] = small
            stack[height, 2], stack[height, 3] = half
            height += 1
    return known
