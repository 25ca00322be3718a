"""Each row's distance to its k-th nearest, where k is a large share of the rows.

By the triangle inequality, two rows' radii differ by no more than the rows do. So one row's radius
gives a shell in which its neighbour's lies: nodes inside it are counted, and only the shell is read.
"""

import math
from typing import Any

import numpy as np

from ...geometry.distance.norms import Box, Euclidean, FarCorner, Point, lane_distances
from ...geometry.search.index import Index
from ...geometry.search.kdtree import RUN, KDTree
from ...geometry.search.packets import new_stack, to_leaf
from ...geometry.search.selection import select
from ...geometry.spaces.dense import DenseSpace
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append
from ...runtime.simd.operations import bits, count_bits, lane_max, splat
from ...runtime.threads import PerThread, Team

#: Shells beat the index where k is this share of the rows for each column.
SHARE_PER_COLUMN = 0.0025
#: A node of this many points is read sooner than searched.
SCANNED = 4 * RUN
#: More than the rounding of a distance, as a share of it.
ROUNDING = 1e-12


def kth_squares(space: DenseSpace, k: int, team: Team) -> Array:
    """Return the squared Euclidean distances, in no particular order."""
    index, count = Index(space), space.count
    if k < SHARE_PER_COLUMN * space.width * count:
        return index.nearest_reduced(None, k, 0, team).last
    squares, scratch = (
        np.empty(count),
        PerThread(lambda: (new_stack(), *np.empty((2, count + RUN)))),
    )
    cost = count * min(count, 20 * count ** (1 - 1 / space.width)) * (1 + 0.1 * space.width)
    with team.stage("Bandwidth", cost):
        team.run(_follow_shells, count, cost, index.tree(team), k, squares, scratch=scratch)
    return squares


@kernel
def _follow_shells(
    first: int, last: int, tree: KDTree, k: int, squares: Array, scratch: Any
) -> None:
    stack, shell, spare = scratch
    for at in range(first, last):
        low, high = 0.0, np.inf
        if at > first:
            apart = _square(tree, at, Point(tree.columns.T, at - 1))
            if apart == 0:
                squares[at] = squares[at - 1]
                continue
            radius, apart = math.sqrt(squares[at - 1]), math.sqrt(apart)
            apart += ROUNDING * (radius + apart)
            low, high = max(radius - apart, 0.0) ** 2, (radius + apart) ** 2
        while True:
            inside, size = _read_shell(tree, at, low, high, stack, shell)
            if inside < k <= inside + size:
                break
            low, high = 0.0, np.inf  # squares that underflow can break the inequality
        squares[at] = select(shell, 0, size, k - inside, spare)[0]


@helper
def _square(tree: KDTree, at: int, target: Any) -> float:
    return float(
        lane_max(lane_distances(Euclidean(2.0), tree.columns, at, target, splat(0, np.float64, 1)))
    )


@helper
def _read_shell(
    tree: KDTree, at: int, low: float, high: float, stack: Array, shell: Array
) -> tuple[int, int]:
    """List the squared distances from `low` to `high`. Count those below, and those listed."""
    stack[0], height, inside, size = 0, 1, 0, 0
    while height:
        height -= 1
        node = stack[u64(height)]
        start, stop = tree.starts[u64(node)], tree.stops[u64(node)]
        if _square(tree, at, Box(tree.lows, tree.highs, node)) > high:
            continue
        if _square(tree, at, FarCorner(tree.lows, tree.highs, node)) < low:
            inside += stop - start
        elif stop - start > SCANNED:
            stack[u64(height)], stack[u64(height + 1)] = 2 * node + 2, 2 * node + 1
            height += 2
        else:
            for run in range(start, stop, RUN):
                lanes = to_leaf(Euclidean(2.0), tree, at, tree, run)
                inside += count_bits(bits(lanes < low))
                size += append(shell, size, lanes, (lanes >= low) & (lanes <= high))
    return inside, size
