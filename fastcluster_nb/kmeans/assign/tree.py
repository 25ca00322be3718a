"""Assignment in few dimensions: each box of the k-d tree keeps only the centres that could win in it.

This is the filtering algorithm of Kanungo and others (2002). Most boxes end with one centre, and
their points are never read.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import IN_FLIGHT
from ...geometry.search.kdtree import LANES, RUN, KDTree, run_distances
from ...runtime.arrays import Array, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, gather, load, prefetch, store
from ...runtime.simd.operations import bits, lane_min, lane_numbers, lowest_bit, splat, where
from ...runtime.simd.vector import Lanes
from ...runtime.threads import PerThread, Team

#: Points in the subtree that one task walks.
BRANCH_POINTS = 8192
#: A centre is dropped only if it loses by this share, which is far more than distances round by.
MARGIN = 1e-13


class Memory(NamedTuple):
    """The last pass's labels, by row and by position, and the nodes that had one centre alone.

    `owners[node]` is `pass * k + centre`, so that entries of earlier passes never match.
    """

    labels: Array
    placed: Array
    owners: Array


class Walk(NamedTuple):
    """Nodes still to visit with their depths, and the centres that are left at each depth."""

    stack: Array
    candidates: Array
    counts: Array


def _new_walk(depth: int, clusters: int) -> Walk:
    candidates = np.zeros((depth + 1, round_up(clusters, LANES) + LANES), np.int32)
    candidates[0, :clusters] = np.arange(clusters)
    return Walk(np.empty((depth + 1, 2), np.int64), candidates, np.full(depth + 1, clusters))


class TreeAssigner:
    def __init__(self, tree: KDTree, clusters: int, team: Team) -> None:
        self._tree, self._team, self._passes = tree, team, 0
        self._branches = tree.branches(BRANCH_POINTS)
        self._memory = Memory(
            np.zeros(len(tree.order), np.int32),
            np.zeros(tree.columns.shape[1], np.int32),
            np.full(len(tree.starts), -1),
        )
        self._walk = PerThread(_new_walk, len(tree.starts).bit_length(), clusters)

    def __call__(self, centres: Array) -> Array:
        self._passes += 1
        cost = self._tree.columns.size * (0.3 + len(centres) / 2000)
        args = self._tree, self._branches, centres, self._passes * len(centres), self._memory
        self._team.run(_assign, len(self._branches), cost, *args, scratch=self._walk)
        return self._memory.labels


@helper
def _nearest_to_middle(
    tree: KDTree, node: int, centres: Array, candidates: Array, count: int
) -> int:
    width = centres.shape[1]
    least, nearest = splat(np.inf, np.float64, LANES), splat(candidates[0], np.int32, LANES)
    for at in range(0, count, LANES):
        names, squares = load(candidates, at, LANES), splat(0, np.float64, LANES)
        for column in range(width):
            middle = 0.5 * (tree.lows[node, column] + tree.highs[node, column])
            gaps = gather(centres, (0, column), names * width) - middle
            squares += gaps * gaps
        closer = (squares < least) & (lane_numbers(LANES) < count - at)
        least, nearest = where(closer, squares, least), where(closer, names, nearest)
    return lane_min(where(least == lane_min(least), nearest, len(centres)))


@helper
def _filter(
    tree: KDTree, node: int, centres: Array, candidates: Array, count: int, kept: Array
) -> int:
    """Keep, in order, the candidates that the most central one does not beat all over the box."""
    width, left = centres.shape[1], 0
    favourite = _nearest_to_middle(tree, node, centres, candidates, count)
    for at in range(0, count, LANES):
        names, reach = load(candidates, at, LANES), 0.0
        to_rivals = to_favourite = splat(0, np.float64, LANES)
        for column in range(width):
            low, high, own = (
                tree.lows[node, column],
                tree.highs[node, column],
                centres[favourite, column],
            )
            rivals = gather(centres, (0, column), names * width)
            corners = where(
                rivals > own, splat(high, np.float64, LANES), low
            )  # best for each rival
            to_rivals += (corners - rivals) * (corners - rivals)
            to_favourite += (corners - own) * (corners - own)
            reach += max(high - own, own - low) ** 2
        could_win = to_rivals * (1 - MARGIN) <= to_favourite + MARGIN * reach
        left += append(kept, left, names, could_win & (lane_numbers(LANES) < count - at))
    return left


@helper
def _nearest_in_run(tree: KDTree, at: int, centres: Array, candidates: Array, count: int) -> Lanes:
    least, nearest = splat(np.inf, np.float64, RUN), splat(candidates[0], np.int32, RUN)
    for slot in range(count):
        squares = run_distances(tree, at, centres, candidates[slot])
        least, nearest = min(least, squares), where(squares < least, candidates[slot], nearest)
    return nearest


@helper
def _record(tree: KDTree, at: int, labels: Lanes, memory: Memory) -> None:
    changed = bits(
        (labels != load(memory.placed, at, RUN))
        & (lane_numbers(RUN) < min(len(tree.order) - at, RUN))
    )
    store(memory.placed, at, labels)
    while changed:
        position = u64(at + lowest_bit(changed))
        memory.labels[u64(tree.order[position])] = memory.placed[position]
        changed &= changed - 1


@helper
def _fetch_leaf(tree: KDTree, start: int, memory: Memory) -> None:
    """Leaves are too short for the processor to see them coming."""
    for at in range(start, start + min(tree.leaf_size, IN_FLIGHT // 16), LANES):
        prefetch(memory.placed, at, 0)
        for column in range(len(tree.columns)):
            prefetch(tree.columns, (column, at), 0)


@kernel
def _assign(
    first: int,
    last: int,
    tree: KDTree,
    branches: Array,
    centres: Array,
    stamp: int,
    memory: Memory,
    walk: Walk,
) -> None:
    stack = walk.stack
    for branch in range(first, last):
        stack[0, 0], stack[0, 1], height = branches[branch], 0, 1
        while height:
            height -= 1
            node, depth = stack[height, 0], stack[height, 1]
            start, stop, kept = tree.starts[node], tree.stops[node], walk.candidates[depth + 1]
            count = _filter(tree, node, centres, walk.candidates[depth], walk.counts[depth], kept)
            if count == 1:
                if memory.owners[node] != stamp - len(centres) + kept[0]:
                    for at in range(start, stop, RUN):
                        _record(tree, at, splat(kept[0], np.int32, RUN), memory)
                memory.owners[node] = stamp + kept[0]
            elif stop - start <= tree.leaf_size:
                _fetch_leaf(tree, start, memory)
                for at in range(start, stop, RUN):
                    _record(tree, at, _nearest_in_run(tree, at, centres, kept, count), memory)
            else:
                walk.counts[depth + 1] = count
                for child in range(2 * node + 2, 2 * node, -1):
                    stack[height, 0], stack[height, 1] = child, depth + 1
                    height += 1
