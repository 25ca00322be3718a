"""The k-d tree: balanced, with full leaves, and its points reordered and stored by column."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, load, prefetch, store
from ...runtime.simd.operations import (
    bits,
    count_bits,
    lane_max,
    lane_min,
    lane_numbers,
    mask_of,
    splat,
)
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team
from ..data.rows import DenseRows, coordinate
from ..distance.norms import Euclidean, Point, narrow_distances
from .selection import LANES, scatter, select

#: Points that searches measure at a time. A leaf is a whole number of these.
RUN = 32
#: A subtree of this many points stays in a core's cache while it is built.
CACHED_POINTS = 16_384
#: A node of more than `SAMPLED_POINTS` finds its widest side, and brackets its median, from a sample.
SAMPLE, SAMPLED_POINTS = 256, 2048
#: Ranks in the sample on each side of its median: three standard deviations.
BRACKET = 24
#: How far ahead a pass over one column fetches, to cover memory's latency.
AHEAD_BYTES = 2048


class KDTree(NamedTuple):
    """Node i has children 2i + 1 and 2i + 2, unless it holds at most `leaf_size` points.

    It holds positions `starts[i]:stops[i]`, which lie in the box from `lows[i]` to `highs[i]`,
    and splits them along `axes[i]`. Position p is row `order[p]` of the data. `columns` is
    padded with NaN to a whole `RUN`.
    """

    columns: Array
    order: Array
    starts: Array
    stops: Array
    lows: Array
    highs: Array
    axes: Array
    leaf_size: int

    def leaves(self) -> Array:
        """Return the leaves' nodes, in the order of their points."""
        sizes = self.stops - self.starts
        nodes = np.flatnonzero((sizes > 0) & (sizes <= self.leaf_size))
        return nodes[np.argsort(self.starts[nodes])]

    def most_visits(self) -> int:
        """Guess high at the leaves that one search enters, which keeps pieces of work short."""
        return int(min(ceil_div(len(self.order), self.leaf_size), 2 ** len(self.columns)))

    def branches(self, size: int) -> Array:
        """Return the nodes of one level that cover all points, about `size` in each."""
        count = min(ceil_div(len(self.order), self.leaf_size), ceil_div(len(self.order), size))
        first = 2 ** (count.bit_length() - 1) - 1
        return np.arange(first, 2 * first + 1)


def build_tree(X: DenseRows, leaf_size: int, team: Team) -> KDTree:
    """Split at the median of the widest side until at most `leaf_size` points remain."""
    count, width = X.shape
    depth = (ceil_div(count, leaf_size) - 1).bit_length()
    nodes, padded = 2 ** (depth + 1) - 1, round_up(count, RUN)
    table = aligned_empty((width + 1, padded), np.float64)  # row numbers travel as a last column
    table[:, count:] = np.nan
    columns, order = table[:width], table[width, :count].view(np.int64)
    starts, stops = np.zeros(nodes, np.int64), np.zeros(nodes, np.int64)
    lows, highs = np.empty((nodes, width)), np.empty((nodes, width))
    tree = KDTree(columns, order, starts, stops, lows, highs, np.empty(nodes, np.int32), leaf_size)
    tree.stops[0] = count
    team.run(_copy_rows, count, X.size, X, tree)
    spare, sides = aligned_empty((padded,), np.float64), np.empty(padded // LANES, np.uint8)
    top = min(depth, (count // CACHED_POINTS).bit_length())
    for level in range(top + 1):
        levels = 1 if level < top else depth + 1 - top
        cost = 0.4 * table.size * levels
        team.run(_grow, 2**level, cost, level, levels, tree, table, spare, sides)
    _merge_boxes(tree)
    return tree


@kernel
def _copy_rows(first: int, last: int, X: DenseRows, tree: KDTree) -> None:
    for row in range(first, last):
        tree.order[row] = row
        for column in range(X.values.shape[1]):
            tree.columns[column, row] = coordinate(X, row, column)


@kernel
def _grow(
    first: int,
    last: int,
    level: int,
    levels: int,
    tree: KDTree,
    table: Array,
    spare: Array,
    sides: Array,
) -> None:
    """Box and split some nodes of one level, and their descendants down to `levels` in all."""
    for root in range((1 << level) + first, (1 << level) + last):
        for down in range(levels):
            for node in range((root << down) - 1, ((root + 1) << down) - 1):
                start, stop = tree.starts[node], tree.stops[node]
                widest = tree.axes[node] = _fit_box(tree, node)
                if stop - start > tree.leaf_size:
                    leaves = (stop - start + tree.leaf_size - 1) // tree.leaf_size
                    middle = start + (leaves + 1) // 2 * tree.leaf_size
                    _mark_smallest(table[widest], start, stop, middle - start, spare, sides)
                    for column in range(len(table)):
                        _partition(table[column], start, stop, spare, sides)
                    tree.starts[2 * node + 1], tree.stops[2 * node + 1] = start, middle
                    tree.starts[2 * node + 2], tree.stops[2 * node + 2] = middle, stop


@kernel
def _merge_boxes(tree: KDTree) -> None:
    """Replace the boxes that came from samples by true ones."""
    for node in range(len(tree.starts) // 2 - 1, -1, -1):
        if _has_sampled_box(tree, node):
            left, right = 2 * node + 1, 2 * node + 2
            for column in range(len(tree.columns)):
                tree.lows[node, column] = min(tree.lows[left, column], tree.lows[right, column])
                tree.highs[node, column] = max(tree.highs[left, column], tree.highs[right, column])


@helper
def _has_sampled_box(tree: KDTree, node: int) -> bool:
    return tree.stops[node] - tree.starts[node] > max(SAMPLED_POINTS, tree.leaf_size)


@helper
def _fit_box(tree: KDTree, node: int) -> int:
    """Record the box of the node, or of a sample of it, and return its widest side."""
    start, stop, widest, greatest = tree.starts[node], tree.stops[node], 0, 0.0
    step = RUN * ((stop - start) // (2 * SAMPLE)) if _has_sampled_box(tree, node) else RUN
    for column in range(len(tree.columns)):
        lows, highs = splat(np.inf, np.float64, RUN), splat(-np.inf, np.float64, RUN)
        for at in range(start, stop, step):
            values = load(tree.columns, (column, at), RUN)
            lows, highs = min(lows, values), max(highs, values)
        low, high = lane_min(lows), lane_max(highs)
        tree.lows[node, column], tree.highs[node, column] = low, high
        if high - low > greatest:
            widest, greatest = column, high - low
    return widest


@helper
def _keep_between(
    values: Array, start: int, stop: int, low: float, high: float, spare: Array
) -> tuple[int, int]:
    """Copy the values from `low` to `high` to `spare[start:]`. Count them, and those below."""
    kept = below = 0
    for at in range(start, stop, LANES):
        lanes, inside = load(values, at, LANES), lane_numbers(LANES) < min(stop - at, LANES)
        prefetch(values, at, AHEAD_BYTES)
        below += count_bits(bits((lanes < low) & inside))
        kept += append(spare, start + kept, lanes, (lanes >= low) & (lanes <= high) & inside)
    return kept, below


@helper
def _sample_value(values: Array, start: int, stop: int, rank: int, spare: Array) -> float:
    for at in range(SAMPLE):
        spare[start + at] = values[start + scatter(at, stop - start)]
    return select(spare, start, start + SAMPLE, min(max(rank, 1), SAMPLE), spare)[0]


@helper
def _mark_smallest(
    values: Array, start: int, stop: int, count: int, spare: Array, sides: Array
) -> None:
    """Set the bits in `sides` of exactly `count` smallest values; ties go to earlier ones."""
    pool, end, rank = values, stop, count
    if stop - start > SAMPLED_POINTS:  # as Floyd and Rivest do: one pass leaves few to search
        middle, low, high = SAMPLE * count // (stop - start), 0.0, 0.0
        for side in -BRACKET, BRACKET:
            low, high = high, _sample_value(values, start, stop, middle + side, spare)
        kept, below = _keep_between(values, start, stop, low, high, spare)
        if below < count <= below + kept:
            pool, end, rank = spare, start + kept, count - below
    pivot, copies = select(pool, start, end, rank, spare)
    for at in range(start, stop, LANES):
        lanes = load(values, at, LANES)
        left, tied = bits(lanes < pivot), bits(lanes == pivot)
        while tied and copies:
            left, tied, copies = left | (tied & -tied), tied & (tied - 1), copies - 1
        sides[u64(at) // u64(LANES)] = left


@helper
def _partition(values: Array, start: int, stop: int, spare: Array, sides: Array) -> None:
    """Move the marked values to the front. The order on each side is kept, so padding stays last."""
    left = right = start
    for at in range(start, stop, LANES):
        lanes, marks = load(values, at, LANES), i64(sides[u64(at) // u64(LANES)])
        prefetch(values, at, AHEAD_BYTES)
        left += append(values, left, lanes, mask_of(marks, LANES))
        right += append(spare, right, lanes, mask_of(~marks, LANES))
    for at in range(0, right - start, LANES):
        store(values, left + at, load(spare, start + at, LANES))


@helper
def run_distances(tree: KDTree, at: int, points: Array, point: int) -> Lanes:
    """Squared distances from `RUN` positions to one point, in a tree of at most `NARROW` columns."""
    target, zero = Point(points, point), splat(0, np.float64, RUN)
    return narrow_distances(Euclidean(2.0), tree.columns, at, target, zero)
