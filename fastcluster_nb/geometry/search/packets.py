"""Searching the k-d tree with a *packet* of queries: one leaf of `RUN` nearby points, in lanes.

A node is tested against the whole packet at once, and is entered for the lanes that reach it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime.arrays import Array, u64
from ...runtime.jit import helper
from ...runtime.simd.operations import splat
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team
from ..data.rows import DenseRows
from ..distance.norms import Box, Norm, Point, lane_distances
from ..distance.pairwise import all_distances
from .kdtree import RUN, KDTree, build_tree

#: More than the depth of any tree.
STACK = 64
#: Points that are tried against the leaves, to judge how well a tree prunes. About this many leaves
#: are enough to show it.
PROBES, PROBED_LEAVES = 16, 1024
#: Narrower data always search faster in the tree, and wider data seldom repay building one.
TREE_WIDTH, PROBED_WIDTH = 7, 64
#: A pair costs about this many times more in the tree than in a tile of sketches.
TREE_PAIR_COST = 5


def new_stack() -> Array:
    return np.empty(STACK, np.int64)


def search_tree(
    X: DenseRows, norm: Norm, reach: Callable[[Array], Any], team: Team
) -> KDTree | None:
    """Return a tree over `X`, or None where tiles of sketches would be faster.

    `reach` gives the reduced radius that some of the points would search.
    """
    if norm.p == 2 and X.shape[1] > PROBED_WIDTH:
        return None
    tree = build_tree(X, RUN, team)
    return tree if norm.p != 2 or tree_prunes(tree, X, reach) else None


def kth_squares(X: DenseRows, k: int, probes: Array, team: Team) -> Array:
    """Return each probe's squared distance to its k-th nearest row."""
    return np.asarray(np.partition(all_distances(X, probes, team, times=1.0), k - 1, axis=0)[k - 1])


def tree_prunes(tree: KDTree, X: DenseRows, reach: Callable[[Array], Any]) -> bool:
    """Judge from a few of its points whether a tree beats tiles, under Euclidean distance."""
    count, width = X.shape
    if width <= TREE_WIDTH or count <= RUN * PROBES or width > PROBED_WIDTH:
        return width <= PROBED_WIDTH
    leaves = tree.leaves()
    leaves = leaves[:: 1 + len(leaves) // PROBED_LEAVES]
    probes = X.take(slice(None, None, count // PROBES))
    gaps = probes[:, None] - probes[:, None].clip(tree.lows[leaves], tree.highs[leaves])
    entered = np.einsum("ijk,ijk->ji", gaps, gaps) <= reach(probes)
    return bool(entered.mean() * TREE_PAIR_COST < 1)


@helper
def to_node(norm: Norm, queries: KDTree, packet: int, tree: KDTree, node: int) -> Lanes:
    """Reduced distances from a packet's points to a node's box."""
    box = Box(tree.lows, tree.highs, node)
    return lane_distances(norm, queries.columns, packet * RUN, box, splat(0, np.float64, RUN))


@helper
def to_leaf(norm: Norm, queries: KDTree, position: int, tree: KDTree, start: int) -> Lanes:
    """Reduced distances from one query to the points of the leaf that begins at `start`."""
    point = Point(queries.columns.T, position)
    return lane_distances(norm, tree.columns, start, point, splat(0, np.float64, RUN))


@helper
def is_leaf(tree: KDTree, node: int) -> bool:
    return tree.stops[u64(node)] - tree.starts[u64(node)] <= RUN


@helper
def push_children(
    tree: KDTree, node: int, queries: KDTree, position: int, stack: Array, height: int
) -> int:
    """Stack a node's children so that the one on a query's side comes off first; return the height."""
    left, axis = u64(2 * node + 1), u64(tree.axes[u64(node)])
    on_right = queries.columns[axis, u64(position)] > tree.highs[left, axis]
    stack[u64(height)] = 2 * node + 2 - on_right
    stack[u64(height + 1)] = 2 * node + 1 + on_right
    return height + 2
