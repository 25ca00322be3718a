"""Complete, average and weighted linkage, measured between the clusters' own points."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.distance.norms import Point, true_distances
from ...geometry.search.kdtree import RUN
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load
from ...runtime.simd.operations import (
    bits,
    lane_min,
    lane_numbers,
    lane_sum,
    lowest_bit,
    splat,
    where,
)
from .clusters import Clusters
from .farthest import LANES, Span, greatest_distance, to_span
from .in_tree import MARGIN, CentroidTree, follow_merge, next_leaf, start_walk, to_leaf
from .methods import COMPLETE, second_share

#: Room for this many copies of the points: a merge writes its members anew.
COPIES = 2


class Members(NamedTuple):
    """Slot s has the points `columns[:, starts[s]:starts[s] + sizes[s]]`, and `used[0]` are taken.

    A cluster's `shares` add up to one. Complete linkage keeps reduced distances; the averages take
    true ones, which with `on_sphere` are angles.
    """

    search: CentroidTree
    on_sphere: bool
    columns: Array
    shares: Array
    starts: Array
    sizes: Array
    used: Array


def singletons(search: CentroidTree, on_sphere: bool) -> Members:
    count = len(search.tree.order)
    shares, starts, sizes = np.ones(count), np.arange(count), np.ones(count, np.int64)
    used = np.array([count], np.int64)
    return Members(search, on_sphere, search.tree.columns, shares, starts, sizes, used)


def regrouped(old: Members, slots: Array, search: CentroidTree) -> Members:
    """Lay out the members of `slots` one after another, with room for merges."""
    sizes = old.sizes[slots]
    ends = sizes.cumsum()
    room = COPIES * ends[-1] + RUN
    columns, shares, used = np.zeros((len(old.columns), room)), np.zeros(room), ends[-1:].copy()
    new = Members(search, old.on_sphere, columns, shares, ends - sizes, sizes, used)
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


def unite_members(members: Members, clusters: Clusters, kept: int, gone: int) -> bool:
    start, size = members.used[0], members.sizes[kept] + members.sizes[gone]
    if start + size + RUN > len(members.shares):
        return False
    method, weights = members.search.centroids.method, clusters.weights
    share = second_share(method, weights[kept], weights[gone])
    _copy(members, kept, members, start, 1 - share)
    _copy(members, gone, members, start + members.sizes[kept], share)
    members.starts[kept], members.sizes[kept], members.used[0] = start, size, start + size
    follow_merge(members.search, clusters, kept, gone)
    return True


@helper
def _span_of(members: Members, slot: int) -> Span:
    start = members.starts[u64(slot)]
    return Span(start, start + members.sizes[u64(slot)])


@helper
def _average(members: Members, one: Span, other: Span) -> float:
    norm, columns, total = members.search.norm, members.columns, splat(0, np.float64, LANES)
    for point in range(one.start, one.stop):
        for at in range(other.start, other.stop, LANES):
            reduced = to_span(norm, columns, at, other, Point(columns.T, point))
            shares = load(members.shares, at, LANES) * members.shares[u64(point)]
            total += true_distances(norm, members.on_sphere, reduced) * shares
    return float(lane_sum(total))


def nearest_by_members(
    members: Members, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    search, complete = members.search, members.search.centroids.method == COMPLETE
    height = start_walk(search, slot, scratch.walk)
    power = 1.0 if complete or search.norm.p == np.inf else search.norm.p
    reach = value**power
    while True:
        start, height = next_leaf(search, slot, 1.0, reach, scratch.walk, height)
        if start < 0:
            return partner, value
        distances, others = to_leaf(search, clusters, slot, start)
        bounds = where(others, distances * MARGIN, np.inf)
        while bits(bounds < reach):  # the likeliest first, to rule the others out
            lane = lowest_bit(bits(bounds == lane_min(bounds)))
            bounds, other = where(lane_numbers(RUN) == lane, np.inf, bounds), start + lane
            # A fixed order of the two gives the same rounding from both sides.
            swap = (members.sizes[u64(other)], other) < (members.sizes[u64(slot)], slot)
            small = _span_of(members, other if swap else slot)
            large = _span_of(members, slot if swap else other)
            if complete:
                found = greatest_distance(
                    search.norm, members.columns, small, large, value, scratch
                )
            else:
                found = _average(members, small, large)
            if found < value:
                partner, value, reach = other, found, found if power == 1 else found**power
