"""Searching the k-d tree with a *packet* of queries: one leaf of `RUN` nearby points, in lanes.

A node is tested against the whole packet at once, and is entered for the lanes that reach it.
"""

from typing import Any

import numpy as np

from ...runtime.arrays import Array, u64
from ...runtime.jit import helper
from ...runtime.simd.operations import splat
from ...runtime.simd.vector import Lanes
from ..distance.norms import Box, FarCorner, Norm, Point, lane_distances
from .kdtree import RUN, KDTree

#: More than the depth of any tree.
STACK = 64


def new_stack() -> Array:
    return np.empty(STACK, np.int64)


@helper
def to_node(norm: Norm, queries: KDTree, packet: int, tree: KDTree, node: int) -> Lanes:
    """Reduced distances from a packet's points to a node's box."""
    box = Box(tree.lows, tree.highs, node)
    return lane_distances(norm, queries.columns, packet * RUN, box, splat(0, np.float64, RUN))


@helper
def to_far_corner(norm: Norm, queries: KDTree, packet: int, tree: KDTree, node: int) -> Lanes:
    """Reduced distances from a packet's points to the farthest corner of a node's box."""
    corner = FarCorner(tree.lows, tree.highs, node)
    return lane_distances(norm, queries.columns, packet * RUN, corner, splat(0, np.float64, RUN))


@helper
def to_leaf(norm: Norm, queries: Any, position: int, tree: KDTree, start: int) -> Lanes:
    """Reduced distances from one query to the points of the leaf that begins at `start`."""
    point = Point(queries.columns.T, position)
    return lane_distances(norm, tree.columns, start, point, splat(0, np.float64, RUN))


@helper
def is_leaf(tree: KDTree, node: int) -> bool:
    return tree.stops[u64(node)] - tree.starts[u64(node)] <= RUN


@helper
def push_children(
    tree: KDTree, node: int, queries: Any, position: int, stack: Array, height: int
) -> int:
    """Stack a node's children so that the one on a query's side comes off first; return the height."""
    left, axis = u64(2 * node + 1), u64(tree.axes[u64(node)])
    on_right = queries.columns[axis, u64(position)] > tree.highs[left, axis]
    stack[u64(height)] = 2 * node + 2 - on_right
    stack[u64(height + 1)] = 2 * node + 1 + on_right
    return height + 2
