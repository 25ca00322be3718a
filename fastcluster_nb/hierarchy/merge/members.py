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
from .in_tree import MARGIN, CentroidTree, follow_merge, leaf_ns, next_leaf, start_walk, to_leaf
from .methods import COMPLETE, second_share

#: Room for this many copies of the points: a merge writes its members anew.
COPIES = 3
#: A cluster that takes in one this many times smaller gets spare room, and is not moved next time.
LOPSIDED = 8


class Members(NamedTuple):
    """Slot s has the points `columns[:, starts[s]:starts[s] + sizes[s]]`, and may grow to `ends[s]`.

    `used[0]` places are taken. A cluster's `shares` add up to one. Complete linkage keeps reduced
    distances; the averages take true ones, which with `on_sphere` are angles.
    """

    search: CentroidTree
    on_sphere: bool
    columns: Array
    shares: Array
    starts: Array
    sizes: Array
    ends: Array
    used: Array


def singletons(search: CentroidTree, on_sphere: bool) -> Members:
    count = len(search.tree.order)
    shares, starts, sizes = np.ones(count), np.arange(count), np.ones(count, np.int64)
    used = np.array([count], np.int64)
    return Members(search, on_sphere, search.tree.columns, shares, starts, sizes, starts + 1, used)


def regrouped(old: Members, slots: Array, search: CentroidTree) -> Members:
    """Lay out the members of `slots` one after another, with room for merges."""
    sizes = old.sizes[slots]
    ends = sizes.cumsum()
    room = COPIES * ends[-1] + RUN
    columns, shares, used = np.zeros((len(old.columns), room)), np.zeros(room), ends[-1:].copy()
    new = Members(search, old.on_sphere, columns, shares, ends - sizes, sizes, ends, used)
    _copy_all(old, slots, new)
    return new


@helper
def _copy(old: Members, slot: int, new: Members, to: int) -> None:
    start, to = u64(old.starts[slot]), u64(to)
    for column in range(len(old.columns)):
        for at in range(u64(old.sizes[slot])):
            new.columns[column, to + at] = old.columns[column, start + at]
    for at in range(u64(old.sizes[slot])):
        new.shares[to + at] = old.shares[start + at]


@kernel
def _copy_all(old: Members, slots: Array, new: Members) -> None:
    for at in range(len(slots)):
        _copy(old, slots[at], new, new.starts[at])


def unite_members(members: Members, clusters: Clusters, kept: int, gone: int) -> bool:
    sizes, weights, method = members.sizes, clusters.weights, members.search.centroids.method
    large, small = (kept, gone) if sizes[kept] >= sizes[gone] else (gone, kept)
    start, end, size = members.starts[large], members.ends[large], sizes[kept] + sizes[gone]
    if start + size > end:
        start, room = members.used[0], len(members.shares) - RUN
        if start + size > room:
            return False
        spare = size // 2 if sizes[large] >= LOPSIDED * sizes[small] else 0
        end = members.used[0] = min(start + size + spare, room)
        _copy(members, large, members, start)
    middle = start + sizes[large]
    _copy(members, small, members, middle)
    if method != COMPLETE:
        of_large = second_share(method, weights[small], weights[large])
        of_small = second_share(method, weights[large], weights[small])
        for at in range(u64(start), u64(start + size)):
            members.shares[at] *= of_large if at < middle else of_small
    members.starts[kept], members.ends[kept], sizes[kept] = start, end, size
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


@helper
def _measuring_ns(members: Members, size: int, others: int) -> int:
    pairs = size * others
    if members.search.centroids.method == COMPLETE:  # bounds spare most pairs of large clusters
        pairs = min(pairs, 16 * (size + others))
    return 20 + pairs * (8 + len(members.columns)) // 24


def nearest_by_members(
    members: Members, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    search, complete = members.search, members.search.centroids.method == COMPLETE
    height, norm = start_walk(search, slot, scratch.walk), search.norm
    power = 1.0 if complete or norm.p == np.inf else norm.p  # from a value to a reduced distance
    reach = value**power
    while True:
        start, height = next_leaf(search, slot, 1.0, reach, scratch.walk, height)
        if start < 0:
            return partner, value
        distances, others = to_leaf(search, clusters, slot, start)
        scratch.spent[0] += leaf_ns(search)
        bounds = where(others, distances * MARGIN, np.inf)
        while bits(bounds < reach):  # the likeliest first, to rule the others out
            lane = lowest_bit(bits(bounds == lane_min(bounds)))
            bounds, other = where(lane_numbers(RUN) == lane, np.inf, bounds), start + lane
            # A fixed order of the two gives the same rounding from both sides.
            swap = (members.sizes[u64(other)], other) < (members.sizes[u64(slot)], slot)
            small = _span_of(members, other if swap else slot)
            large = _span_of(members, slot if swap else other)
            if complete:
                found = greatest_distance(norm, members.columns, small, large, value, scratch)
            else:
                found = _average(members, small, large)
            scratch.spent[0] += _measuring_ns(members, members.sizes[slot], members.sizes[other])
            if found < value:
                partner, value, reach = other, found, found if power == 1 else found**power
