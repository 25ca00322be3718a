"""Complete, average and weighted linkage, measured between the clusters' own points."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.distance.norms import FarCorner, Norm, Point, lane_distances, true_distances
from ...geometry.search.kdtree import RUN
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, load
from ...runtime.simd.operations import (
    bits,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    lowest_bit,
    splat,
    where,
)
from ...runtime.simd.vector import Lanes
from .centroids import TRUST, Centroids, move_centroid, next_leaf, start_walk, to_centroids
from .clusters import Clusters
from .methods import COMPLETE, second_share

#: Members that are measured at a time.
LANES = 8
#: Room for this many copies of the points: a merge writes its members anew.
COPIES = 2
#: From this many pairs on, complete linkage first drops the points that cannot be farthest.
CROWDED = 1024
#: It goes on dropping them while a turn of each side leaves less than this share of the pairs.
SHRINKAGE = 0.8


class Members(NamedTuple):
    """Slot s has the points `columns[:, starts[s]:starts[s] + sizes[s]]`, and `used[0]` are taken.

    A cluster's `shares` add up to one. Complete linkage keeps reduced distances; the averages take
    true ones, which with `on_sphere` are angles.
    """

    centroids: Centroids
    on_sphere: bool
    columns: Array
    shares: Array
    starts: Array
    sizes: Array
    used: Array


def singletons(centroids: Centroids, on_sphere: bool) -> Members:
    count = len(centroids.points)
    shares, starts, sizes = np.ones(count), np.arange(count), np.ones(count, np.int64)
    used = np.array([count], np.int64)
    return Members(centroids, on_sphere, centroids.tree.columns, shares, starts, sizes, used)


def regrouped(old: Members, slots: Array, centroids: Centroids) -> Members:
    """Lay out the members of `slots` one after another, with room for merges."""
    sizes = old.sizes[slots]
    ends = sizes.cumsum()
    room = COPIES * ends[-1] + RUN
    columns, shares, used = np.zeros((len(old.columns), room)), np.zeros(room), ends[-1:].copy()
    new = Members(centroids, old.on_sphere, columns, shares, ends - sizes, sizes, used)
    _copy_all(old, slots, new)
    return new


@helper
def _copy(old: Members, slot: int, new: Members, to: int, scale: float) -> None:
    start, to = u64(old.starts[slot]), u64(to)
    for column in range(len(old.columns)):
        for at in range(u64(old.sizes[slot])):
            new.columns[column, to + at] = old.columns[column, start + at]
    for at in range(u64(old.sizes[slot])):
        new.shares[to + at] = old.shares[start + at] * scale


@kernel
def _copy_all(old: Members, slots: Array, new: Members) -> None:
    for at in range(len(slots)):
        _copy(old, slots[at], new, new.starts[at], 1.0)


def merge_members(members: Members, clusters: Clusters, kept: int, gone: int) -> bool:
    start, size = members.used[0], members.sizes[kept] + members.sizes[gone]
    if start + size + RUN > len(members.shares):
        return False
    share = second_share(members.centroids.method, clusters.weights[kept], clusters.weights[gone])
    _copy(members, kept, members, start, 1 - share)
    _copy(members, gone, members, start + members.sizes[kept], share)
    members.starts[kept], members.sizes[kept], members.used[0] = start, size, start + size
    move_centroid(members.centroids, clusters, kept, gone)
    return True


@helper
def _distances(norm: Norm, columns: Array, at: int, stop: int, target: Any) -> Lanes:
    distances = lane_distances(norm, columns, at, target, splat(0, np.float64, LANES))
    return where(lane_numbers(LANES) < min(stop - at, LANES), distances, 0)


class Span(NamedTuple):
    columns: Array
    start: int
    stop: int


@helper
def _span_of(members: Members, slot: int) -> Span:
    start = members.starts[u64(slot)]
    return Span(members.columns, start, start + members.sizes[u64(slot)])


@helper
def _pairs(one: Span, other: Span) -> int:
    return (one.stop - one.start) * (other.stop - other.start)


@helper
def _average(members: Members, one: int, other: int) -> float:
    norm, columns = members.centroids.norm, members.columns
    near, far = _span_of(members, one), _span_of(members, other)
    total = splat(0, np.float64, LANES)
    for point in range(near.start, near.stop):
        for at in range(far.start, far.stop, LANES):
            reduced = _distances(norm, columns, at, far.stop, Point(columns.T, point))
            shares = load(members.shares, at, LANES) * members.shares[u64(point)]
            total += true_distances(norm, members.on_sphere, reduced) * shares
    return float(lane_sum(total))


@helper
def _farthest(norm: Norm, span: Span, point: Point) -> tuple[float, int]:
    record, holder = -1.0, span.start
    for at in range(span.start, span.stop, LANES):
        distances = _distances(norm, span.columns, at, span.stop, point)
        if bits(distances > record):
            record = lane_max(distances)
            holder = at + lowest_bit(bits(distances == record))
    return record, holder


@helper
def _outliers(norm: Norm, span: Span, others: Span, record: float, box: Array, room: Array) -> Span:
    """Copy to `room` the points that some corner of the others' box is more than `record` from."""
    for column in range(len(room)):
        lows = highs = splat(others.columns[column, others.start], np.float64, LANES)
        for at in range(others.start, others.stop, LANES):
            inside = lane_numbers(LANES) < min(others.stop - at, LANES)
            values = where(inside, load(others.columns, (column, at), LANES), lows)
            lows, highs = min(lows, values), max(highs, values)
        box[0, 0, column], box[1, 0, column] = lane_min(lows), lane_max(highs)
    kept = added = 0
    for at in range(span.start, span.stop, LANES):
        far = _distances(norm, span.columns, at, span.stop, FarCorner(box[0], box[1], 0)) > record
        for column in range(len(room)):
            added = append(room, (column, kept), load(span.columns, (column, at), LANES), far)
        kept += added
    return Span(room, 0, kept)


@helper
def _complete(members: Members, one: int, other: int, enough: float, scratch: Any) -> float:
    """The greatest reduced distance between two clusters, or any that reaches `enough`."""
    norm, record, turn, pairs = members.centroids.norm, 0.0, 0, np.inf
    near, far = _span_of(members, one), _span_of(members, other)
    # The two sides take turns to find a distant pair, and to drop the points that cannot beat it.
    while CROWDED < _pairs(near, far) < (np.inf if turn % 2 else SHRINKAGE * pairs):
        pairs = pairs if turn % 2 else _pairs(near, far)
        holder = near.start
        for _ in range(2):
            distance, holder = _farthest(norm, far, Point(near.columns.T, holder))
            near, far, record = far, near, max(record, distance)
            if record >= enough:
                return record
        kept = _outliers(norm, near, far, record, scratch.box, scratch.rooms[turn % 2])
        near, far, turn = far, kept, turn + 1
    greatest = splat(record, np.float64, LANES)
    for point in range(near.start, near.stop):
        for at in range(far.start, far.stop, LANES):
            distances = _distances(norm, far.columns, at, far.stop, Point(near.columns.T, point))
            greatest = max(greatest, distances)
        if bits(greatest >= enough):
            break
    return float(lane_max(greatest))


def nearest_by_members(
    members: Members, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    centroids, complete = members.centroids, members.centroids.method == COMPLETE
    height = start_walk(centroids, slot, scratch.stack)
    power = 1.0 if complete or centroids.norm.p == np.inf else centroids.norm.p
    reach = value**power
    while True:
        start, height = next_leaf(centroids, slot, 1.0, reach, scratch.stack, height)
        if start < 0:
            return partner, value
        bounds = to_centroids(centroids, slot, start) * TRUST
        while bits(bounds < reach):  # the likeliest first, to rule the others out
            lane = lowest_bit(bits(bounds == lane_min(bounds)))
            bounds, other = where(lane_numbers(RUN) == lane, np.inf, bounds), start + lane
            # A fixed order of the two gives the same rounding from both sides.
            swap = (members.sizes[u64(other)], other) < (members.sizes[u64(slot)], slot)
            small, large = (other, slot) if swap else (slot, other)
            if complete:
                found = _complete(members, small, large, value, scratch)
            else:
                found = _average(members, small, large)
            if found < value:
                partner, value, reach = other, found, found if power == 1 else found**power
