"""The geometric engine: a k-d tree of centroids that follows the merges.

Ward, centroid and median are functions of two centroids. So is an average of squared distances: it
is the centroids' squared distance plus both clusters' variances. For the other linkages the
centroids give a lower bound, and `members` measures.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import dense_rows
from ...geometry.distance.norms import Norm, Point, lane_distances, point_to_box
from ...geometry.search.kdtree import RUN, KDTree, build_tree
from ...geometry.search.packets import is_leaf, push_children
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper
from ...runtime.simd.access import load
from ...runtime.simd.operations import (
    bits,
    highest_bit,
    lane_min,
    lane_numbers,
    lowest_bit,
    splat,
    where,
)
from ...runtime.simd.vector import Lanes
from ...runtime.sorting import take_rows
from ...runtime.threads import Team
from .clusters import Clusters
from .methods import AVERAGE, WARD, WEIGHTED, second_share, ward_factor

#: A bound is trusted to this share, which is far more than centroids round by.
TRUST = 1 - 1e-10


class Centroids(NamedTuple):
    """Slot p is position p of the tree, and row p of `points`. Dead ones are NaN in the tree.

    Boxes grow as centroids move. `lightest[node]` is at most any live weight below, and infinite if
    there is none. `variances` stays zero unless the method averages.
    """

    method: int
    norm: Norm
    tree: KDTree
    points: Array
    variances: Array
    lightest: Array
    leaves: Array


def centroids_of(
    method: int, norm: Norm, points: Array, variances: Array, weights: Array, team: Team
) -> tuple[Centroids, Array]:
    """Return the structure, and which of the given clusters is in each slot."""
    tree = build_tree(dense_rows(points), RUN, team)
    order, leaves = tree.order, tree.leaves()
    lightest = _least_below(tree, leaves, take_rows(weights, order, team))
    padded = np.zeros(tree.columns.shape[1])
    if method in (AVERAGE, WEIGHTED):
        padded[: len(order)] = variances[order]
    placed = take_rows(points, order, team)
    return Centroids(method, norm, tree, placed, padded, lightest, leaves), order


def _least_below(tree: KDTree, leaves: Array, values: Array) -> Array:
    """Return each node's least value, given one for each position."""
    least = np.full(len(tree.starts), np.inf)
    least[leaves] = np.minimum.reduceat(values, tree.starts[leaves])
    for level in reversed(range(len(least).bit_length() - 1)):
        nodes = least[2**level - 1 : 2 ** (level + 1) - 1]
        children = least[2 ** (level + 1) - 1 : 2 ** (level + 2) - 1]
        np.minimum(nodes, children.reshape(-1, 2).min(axis=1), out=nodes)
    return least


@helper
def _sibling(node: int) -> int:
    return ((node + 1) ^ 1) - 1


@helper
def value_from(
    centroids: Centroids, squares: Any, weight: float, weights: Any, variance: float, variances: Any
) -> Any:
    """The linkage's value between one cluster and others, which is the same both ways round."""
    if centroids.method == WARD:
        return squares * ward_factor(weights, weight)
    return squares + (variances + variance)


@helper
def start_walk(centroids: Centroids, slot: int, stack: Array) -> int:
    """Stack the siblings of a slot's ancestors, nearest on top, and over them its own leaf."""
    node = centroids.leaves[u64(slot) // u64(RUN)]
    height = highest_bit(node + 1)
    stack[u64(height)] = node
    for at in range(height - 1, -1, -1):
        stack[u64(at)], node = _sibling(node), (node - 1) >> 1
    return height + 1


@helper
def next_leaf(
    centroids: Centroids, slot: int, weight: float, reach: float, stack: Array, height: int
) -> tuple[int, int]:
    """Walk on to a leaf that could hold a value below `reach`: return its start, or -1, and the height."""
    tree = centroids.tree
    while height:
        height -= 1
        node = stack[u64(height)]
        lightest = centroids.lightest[u64(node)]
        gap = point_to_box(centroids.norm, centroids.points, slot, tree.lows, tree.highs, node)
        if centroids.method == WARD:
            near = gap * (2 * TRUST * weight * lightest) < reach * (weight + lightest)
        else:
            near = gap * TRUST < reach and lightest < np.inf
        if near and is_leaf(tree, node):
            return tree.starts[u64(node)], height
        if near:
            height = push_children(tree, node, tree, slot, stack, height)
    return -1, 0


@helper
def to_centroids(centroids: Centroids, slot: int, start: int) -> Lanes:
    """Reduced distances to one leaf's centroids; infinite for the dead, and for the slot itself."""
    point, zero = Point(centroids.points, slot), splat(0, np.float64, RUN)
    distances = lane_distances(centroids.norm, centroids.tree.columns, start, point, zero)
    return where((distances >= 0) & (lane_numbers(RUN) != slot - start), distances, np.inf)


def nearest_centroid(
    centroids: Centroids, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    weight, variance = clusters.weights[u64(slot)], centroids.variances[u64(slot)]
    height = start_walk(centroids, slot, scratch.stack)
    while True:
        reach = value - variance * TRUST
        start, height = next_leaf(centroids, slot, weight, reach, scratch.stack, height)
        if start < 0:
            return partner, value
        weights = load(clusters.weights, start, RUN)
        variances = load(centroids.variances, start, RUN)
        squares = to_centroids(centroids, slot, start)
        values = value_from(centroids, squares, weight, weights, variance, variances)
        if bits(values < value):
            value = lane_min(where(values < value, values, value))
            partner = start + lowest_bit(bits(values == value))


@helper
def _widen_boxes(tree: KDTree, node: int, column: int, value: float) -> None:
    """Stretch a node's box, and its ancestors', to hold a value in one column."""
    while node >= 0 and not tree.lows[u64(node), column] <= value <= tree.highs[u64(node), column]:
        tree.lows[node, column] = min(tree.lows[node, column], value)
        tree.highs[node, column] = max(tree.highs[node, column], value)
        node = (node - 1) >> 1


@helper
def _raise_lightest(centroids: Centroids, clusters: Clusters, gone: int) -> None:
    """Tighten `lightest` above a slot that has died."""
    node, start = centroids.leaves[u64(gone) // u64(RUN)], gone - gone % RUN
    alive = load(centroids.tree.columns, (0, start), RUN) < np.inf
    lightest = lane_min(where(alive, load(clusters.weights, start, RUN), np.inf))
    while centroids.lightest[u64(node)] < lightest:
        centroids.lightest[u64(node)] = lightest
        if node:
            lightest = min(lightest, centroids.lightest[u64(_sibling(node))])
            node = (node - 1) >> 1


def merge_centroids(centroids: Centroids, clusters: Clusters, kept: int, gone: int) -> bool:
    tree, points, variances, square = centroids.tree, centroids.points, centroids.variances, 0.0
    share = second_share(centroids.method, clusters.weights[kept], clusters.weights[gone])
    for column in range(points.shape[1]):
        here, there = points[u64(kept), column], points[u64(gone), column]
        gap = there - here
        moved = min(max(here + share * gap, min(here, there)), max(here, there))  # despite rounding
        points[u64(kept), column] = moved
        tree.columns[column, u64(kept)], tree.columns[column, u64(gone)] = moved, np.nan
        square += gap * gap
        _widen_boxes(tree, centroids.leaves[u64(kept) // u64(RUN)], column, moved)
    if centroids.method in (AVERAGE, WEIGHTED):
        variances[kept] = (1 - share) * (variances[kept] + share * square) + share * variances[gone]
    _raise_lightest(centroids, clusters, gone)
    return True


move_centroid = helper(merge_centroids)
