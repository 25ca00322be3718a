"""The nearest centroid in a few columns: a k-d tree that follows the merges."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import dense_rows
from ...geometry.distance.norms import Norm, add_gaps
from ...geometry.search.kdtree import RUN, KDTree, build_tree
from ...geometry.search.packets import is_leaf, push_children
from ...runtime.arrays import Array, aligned_empty, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, load_first
from ...runtime.simd.operations import (
    bits,
    highest_bit,
    lane_max,
    lane_min,
    lane_numbers,
    lane_sum,
    lowest_bit,
    magnitude,
    splat,
    where,
)
from ...runtime.simd.vector import Lanes
from ...runtime.sorting import take_rows
from ...runtime.threads import Team
from .centroids import Centroids, linkage_value, unite_centroids
from .clusters import Clusters
from .methods import WARD

#: A lower bound is multiplied by this, which covers far more than its rounding.
MARGIN = 1 - 1e-10
#: Boxes hold rounded centroids. Two nearby remainders add up to less than this share of either.
REMAINDER_SHARE = 2.0**-51


class CentroidTree(NamedTuple):
    """Slot p is position p of the tree. `remainders` and `variances` are laid out like its columns.

    Boxes grow as centroids move. `lightest[node]` is at most the least live weight below a node.
    """

    centroids: Centroids
    norm: Norm
    tree: KDTree
    remainders: Array
    variances: Array
    lightest: Array
    leaves: Array


def tree_over(
    centroids: Centroids, norm: Norm, clusters: Clusters, team: Team
) -> tuple[CentroidTree, Clusters, Array]:
    """Move the live clusters to the slots of a new tree. Also return the slots that they had."""
    live = clusters.live()
    tree = build_tree(dense_rows(take_rows(centroids.points, live, team)), RUN, team)
    slots, leaves = take_rows(live, tree.order, team), tree.leaves()
    centroids, clusters = centroids.take(slots, team), clusters.take(slots, team)
    remainders = aligned_empty(tree.columns.shape, np.float64)
    variances, lightest = np.empty(remainders.shape[1]), np.full(len(tree.starts), np.inf)
    engine = CentroidTree(centroids, norm, tree, remainders, variances, lightest, leaves)
    team.run(_fill_leaves, len(leaves), 2 * remainders.size, engine, clusters)
    for level in reversed(range(len(lightest).bit_length() - 1)):
        nodes = lightest[2**level - 1 : 2 ** (level + 1) - 1]
        children = lightest[2 ** (level + 1) - 1 : 2 ** (level + 2) - 1]
        np.minimum(nodes, np.minimum(children[::2], children[1::2]), out=nodes)
    return engine, clusters, slots


@helper
def _lightest_in_leaf(clusters: Clusters, start: int) -> float:
    weights = load(clusters.weights, start, RUN)
    return float(lane_min(where(weights > 0, weights, np.inf)))


@kernel
def _fill_leaves(first: int, last: int, engine: CentroidTree, clusters: Clusters) -> None:
    for leaf in range(first, last):
        engine.lightest[engine.leaves[leaf]] = _lightest_in_leaf(clusters, leaf * RUN)
    for position in range(first * RUN, last * RUN):
        slot = u64(min(position, len(clusters.rows) - 1))
        engine.variances[u64(position)] = engine.centroids.variances[slot]
        for column in range(len(engine.remainders)):
            engine.remainders[column, u64(position)] = engine.centroids.remainders[slot, column]


@helper
def _sibling(node: int) -> int:
    return ((node + 1) ^ 1) - 1


@helper
def start_walk(engine: CentroidTree, slot: int, stack: Array) -> int:
    """Stack the siblings of a slot's ancestors, nearest on top, and over them its own leaf."""
    node = engine.leaves[u64(slot) // u64(RUN)]
    height = highest_bit(node + 1)
    stack[u64(height)] = node
    for at in range(height - 1, -1, -1):
        stack[u64(at)], node = _sibling(node), (node - 1) >> 1
    return height + 1


@helper
def _to_box(engine: CentroidTree, slot: int, node: int) -> float:
    """A lower bound on the reduced distance from one centroid to those below a node."""
    points, tree, norm = engine.centroids.points, engine.tree, engine.norm
    sums, column, width = splat(0, np.float64, 4), 0, points.shape[1]
    while column < width:
        values = load_first(points, (slot, column), 4, width - column)
        below = load_first(tree.lows, (node, column), 4, width - column) - values
        above = values - load_first(tree.highs, (node, column), 4, width - column)
        gaps = max(max(below, above) - magnitude(values) * REMAINDER_SHARE, 0)
        sums, column = add_gaps(norm, sums, gaps), column + 4
    return float(lane_max(sums) if norm.p == np.inf else lane_sum(sums)) * MARGIN


@helper
def next_leaf(
    engine: CentroidTree, slot: int, weight: float, reach: float, stack: Array, height: int
) -> tuple[int, int]:
    """Walk on to a leaf that could hold a value below `reach`: return its start, or -1, and the height."""
    tree = engine.tree
    while height:
        height -= 1
        node = stack[u64(height)]
        lightest, gap = engine.lightest[u64(node)], _to_box(engine, slot, node)
        if engine.centroids.method == WARD:
            near = gap < reach * (0.5 / weight + 0.5 / lightest)
        else:
            near = gap < reach
        if near and lightest < np.inf:  # the least of no weights is infinite
            if is_leaf(tree, node):
                return tree.starts[u64(node)], height
            height = push_children(tree, node, tree, slot, stack, height)
    return -1, 0


@helper
def to_leaf(engine: CentroidTree, clusters: Clusters, slot: int, start: int) -> tuple[Lanes, Any]:
    """Return the reduced distances to one leaf's centroids, and which of those are live others."""
    columns, remainders, sums = engine.tree.columns, engine.remainders, splat(0, np.float64, RUN)
    for column in range(len(columns)):
        gaps = load(columns, (column, start), RUN) - columns[column, u64(slot)]
        gaps += load(remainders, (column, start), RUN) - remainders[column, u64(slot)]
        sums = add_gaps(engine.norm, sums, gaps)
    return sums, (load(clusters.weights, start, RUN) > 0) & (lane_numbers(RUN) != slot - start)


@helper
def leaf_ns(engine: CentroidTree) -> int:
    """What it takes to walk to a leaf and measure it."""
    return 30 + 3 * len(engine.remainders)


def nearest_in_tree(
    engine: CentroidTree, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    method = engine.centroids.method
    weight, variance = clusters.weights[u64(slot)], engine.variances[u64(slot)]
    height = start_walk(engine, slot, scratch.walk)
    while True:
        reach = value - variance * MARGIN
        start, height = next_leaf(engine, slot, weight, reach, scratch.walk, height)
        if start < 0:
            return partner, value
        weights, variances = load(clusters.weights, start, RUN), load(engine.variances, start, RUN)
        squares, others = to_leaf(engine, clusters, slot, start)
        scratch.spent[0] += leaf_ns(engine)
        values = linkage_value(method, squares, weight, weights, variance, variances)
        if bits(others & (values < value)):
            value = lane_min(where(others, values, value))
            partner = start + lowest_bit(bits(others & (values == value)))


@helper
def _widen_boxes(tree: KDTree, node: int, column: int, value: float) -> None:
    """Stretch a node's box, and its ancestors', to hold a value in one column."""
    while node >= 0 and not tree.lows[u64(node), column] <= value <= tree.highs[u64(node), column]:
        tree.lows[node, column] = min(tree.lows[node, column], value)
        tree.highs[node, column] = max(tree.highs[node, column], value)
        node = (node - 1) >> 1


@helper
def _raise_lightest(engine: CentroidTree, clusters: Clusters, gone: int) -> None:
    """Tighten `lightest` above a slot that has died."""
    node = engine.leaves[u64(gone) // u64(RUN)]
    lightest = _lightest_in_leaf(clusters, gone - gone % RUN)
    while engine.lightest[u64(node)] < lightest:
        engine.lightest[u64(node)] = lightest
        if node:
            lightest = min(lightest, engine.lightest[u64(_sibling(node))])
            node = (node - 1) >> 1


def unite_in_tree(engine: CentroidTree, clusters: Clusters, kept: int, gone: int) -> bool:
    centroids, tree = engine.centroids, engine.tree
    unite_centroids(centroids, clusters.weights, kept, gone)
    engine.variances[kept] = centroids.variances[kept]
    for column in range(len(tree.columns)):
        point = tree.columns[column, u64(kept)] = centroids.points[u64(kept), column]
        engine.remainders[column, u64(kept)] = centroids.remainders[u64(kept), column]
        _widen_boxes(tree, engine.leaves[u64(kept) // u64(RUN)], column, point)
    _raise_lightest(engine, clusters, gone)
    return True


follow_merge = helper(unite_in_tree)
