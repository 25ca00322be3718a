"""Mean shift with a flat kernel (Comaniciu and Meer, 2002), on the k-d tree.

A node that lies wholly inside a ball supplies its sum, so only the leaves on the surface are read.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.norms import Box, Euclidean, FarCorner, lane_distances
from ...geometry.search.copies import first_copies
from ...geometry.search.kdtree import LANES, RUN, KDTree, build_tree
from ...geometry.search.packets import STACK, is_leaf, new_stack, to_leaf, to_node
from ...runtime.arrays import Array, aligned_empty, ceil_div, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, count_bits, lane_sum, lowest_bit, mask_of, splat, where
from ...runtime.threads import PerThread, Team

#: A seed has arrived when it moves by no more than this share of the bandwidth.
SETTLED = 1e-3
#: Means that differ by less than this share of the bandwidth differ by rounding, and go on as one.
SAME = 2.0**-40
#: Dividing any accepted value by this does not overflow.
FINEST_GRID = 1e-150


class Modes(NamedTuple):
    """Where the seeds arrived, the rows in the ball of their last move, and the last step, from 0."""

    points: Array
    sizes: Array
    iterations: int


def climb(X: DenseRows, seeds: Array, bandwidth: float, steps: Iterable[int], team: Team) -> Modes:
    """Move all seeds to the mean of their balls, step by step. Those with empty balls are dropped."""
    tree = build_tree(X, RUN, team)
    node_sums, arrived = _node_sums(tree), []
    points = seeds[_distinct(seeds, team)]
    sizes = np.zeros(len(points), np.int64)
    for step in steps:  # noqa: B007
        sums, counts = _sum_balls(tree, node_sums, points, bandwidth, team)
        filled = counts > 0  # after the first step only rounding can empty a ball
        means = np.divide(sums, counts[:, None], out=points.copy(), where=filled[:, None])
        moving = np.linalg.norm(means - points, axis=1) > SETTLED * bandwidth
        sizes = np.where(filled, counts, sizes)
        done = ~moving & (sizes > 0)
        arrived.append((means[done], sizes[done]))
        points, sizes = means[moving], sizes[moving]
        if not len(points):
            break
        leading = _distinct(np.rint(points / max(SAME * bandwidth, FINEST_GRID)), team)
        points, sizes = points[leading], sizes[leading]
    all_points, all_sizes = map(np.concatenate, zip(*arrived, (points, sizes), strict=True))
    return Modes(all_points, all_sizes, step)


def strongest(modes: Modes, bandwidth: float, team: Team) -> Array:
    """Take modes by falling size, and then coordinates, unless a taken one is within `bandwidth`."""
    points = modes.points[np.lexsort([*modes.points.T[::-1], modes.sizes])[::-1]]
    tree, places = build_tree(dense_rows(points), RUN, team), np.empty(len(points), np.int64)
    places[tree.order] = np.arange(len(points))
    kept, cost = np.ones(len(points), np.bool_), _ball_ns(tree) * len(points)
    team.alone.run(
        _suppress, len(points), cost, tree, places, bandwidth * bandwidth, kept, new_stack()
    )
    return np.asarray(points[kept])


def bin_seeds(X: Array, size: float, least_rows: int, team: Team) -> Array:
    """Return the points of a grid of side `size` that are nearest to at least `least_rows` rows."""
    size = max(size, FINEST_GRID)
    bins = np.rint(np.divide(X, size, dtype=np.float64))
    rows = np.bincount(first_copies(dense_rows(bins - bins[0]), team))
    return np.asarray(bins[np.flatnonzero(rows >= least_rows)] * size)


def _distinct(points: Array, team: Team) -> Array:
    return np.asarray(first_copies(dense_rows(points), team) == np.arange(len(points)))


def _node_sums(tree: KDTree) -> Array:
    sums, leaves = np.zeros(tree.lows.shape), tree.leaves()
    sums[leaves] = np.add.reduceat(
        tree.columns[:, : len(tree.order)], tree.starts[leaves], axis=1
    ).T
    first = len(sums) // 2  # of a level of nodes
    while first:
        sums[first // 2 : first] += (
            sums[first : 2 * first + 1 : 2] + sums[first + 1 : 2 * first + 1 : 2]
        )
        first //= 2
    return sums


def _ball_ns(tree: KDTree) -> float:
    """Guess high, from the leaves that the surface of a large ball cuts."""
    width, leaves = len(tree.columns), ceil_div(len(tree.order), RUN)
    return float(min(leaves, width * leaves ** (1 - 1 / width)) * (4 + 2 * width) + 50)


def _sum_balls(
    tree: KDTree, node_sums: Array, centres: Array, radius: float, team: Team
) -> tuple[Array, Array]:
    queries, (count, width) = build_tree(dense_rows(centres), RUN, team), centres.shape
    sums, counts = np.empty((count, width)), np.empty(count, np.int64)
    args = tree, node_sums, queries, radius * radius, sums, counts
    scratch = PerThread(_new_scratch, width)
    team.run(_sum_packets, ceil_div(count, RUN), _ball_ns(tree) * count, *args, scratch=scratch)
    return sums, counts


class Tally(NamedTuple):
    """For a packet of balls: what whole nodes gave, a ball in each lane, and what leaves gave."""

    whole: Array
    parts: Array
    counts: Array


def _new_scratch(width: int) -> tuple[Array, Tally]:
    whole, parts = (aligned_empty(shape, float) for shape in [(width, RUN), (RUN, width, LANES)])
    return np.empty((STACK, 2), np.int64), Tally(whole, parts, np.empty(RUN, np.int64))


@kernel
def _sum_packets(
    first: int,
    last: int,
    tree: KDTree,
    node_sums: Array,
    queries: KDTree,
    limit: float,
    sums: Array,
    counts: Array,
    scratch: Any,
) -> None:
    """The stack holds nodes, each with the lanes whose balls' surfaces cut its parent."""
    stack, tally = scratch
    norm, zero = Euclidean(2.0), splat(0, np.float64, RUN)
    for packet in range(first, last):
        _clear(tally)
        base, stack[0, 0], stack[0, 1], height = packet * RUN, 0, -1, 1
        while height:
            height -= 1
            node, lanes = stack[u64(height), 0], stack[u64(height), 1]
            lanes &= bits(to_node(norm, queries, packet, tree, node) <= limit)
            if not lanes:
                continue
            corner = FarCorner(tree.lows, tree.highs, node)
            around = lanes & bits(
                lane_distances(norm, queries.columns, base, corner, zero) <= limit
            )
            if around:
                _add_node(tally, around, node_sums[node], tree.stops[node] - tree.starts[node])
                lanes ^= around
            if lanes and not is_leaf(tree, node):
                for child in 2 * node + 2, 2 * node + 1:
                    stack[u64(height), 0], stack[u64(height), 1], height = child, lanes, height + 1
                continue
            start = tree.starts[u64(node)]
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                inside = bits(to_leaf(norm, queries, base + lane, tree, start) <= limit)
                if inside:
                    _add_points(tally, lane, tree.columns, start, inside)
        for lane in range(min(RUN, len(counts) - base)):
            row = queries.order[base + lane]
            counts[row] = tally.counts[lane]
            for column in range(len(tally.whole)):
                parts = load(tally.parts, (lane, column, 0), LANES)
                sums[row, column] = tally.whole[column, lane] + lane_sum(parts)


@helper
def _clear(tally: Tally) -> None:
    store(tally.counts, 0, splat(0, np.int64, RUN))
    for column in range(len(tally.whole)):
        store(tally.whole, (column, 0), splat(0, np.float64, RUN))
        for lane in range(RUN):
            store(tally.parts, (lane, column, 0), splat(0, np.float64, LANES))


@helper
def _add_node(tally: Tally, lanes: int, sums: Array, count: int) -> None:
    mask, counts = mask_of(lanes, RUN), load(tally.counts, 0, RUN)
    store(tally.counts, 0, where(mask, counts + count, counts))
    for column in range(u64(len(sums))):
        whole = load(tally.whole, (column, 0), RUN)
        store(tally.whole, (column, 0), where(mask, whole + sums[column], whole))


@helper
def _add_points(tally: Tally, lane: int, columns: Array, start: int, inside: int) -> None:
    tally.counts[u64(lane)] += count_bits(inside)
    for column in range(u64(len(columns))):
        sums = load(tally.parts, (lane, column, 0), LANES)
        for at in range(0, RUN, LANES):
            values = load(columns, (column, start + at), LANES)
            sums = where(mask_of(inside >> at, LANES), sums + values, sums)
        store(tally.parts, (lane, column, 0), sums)


@kernel
def _suppress(
    first: int, last: int, tree: KDTree, places: Array, limit: float, kept: Array, stack: Array
) -> None:
    """Each point that is still kept when its turn comes strikes out the others near it."""
    norm, zero = Euclidean(2.0), splat(0, np.float64, 1)
    for point in range(first, last):
        if not kept[point]:
            continue
        stack[0], height = 0, 1
        while height:
            height -= 1
            node = stack[height]
            box = Box(tree.lows, tree.highs, node)
            if not bits(lane_distances(norm, tree.columns, places[point], box, zero) <= limit):
                continue
            if not is_leaf(tree, node):
                stack[height], stack[height + 1], height = 2 * node + 1, 2 * node + 2, height + 2
                continue
            near = bits(to_leaf(norm, tree, places[point], tree, tree.starts[node]) <= limit)
            while near:
                kept[tree.order[tree.starts[node] + lowest_bit(near)]] = False
                near &= near - 1
        kept[point] = True
