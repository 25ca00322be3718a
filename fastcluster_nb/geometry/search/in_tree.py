"""Searching the k-d tree one query at a time: for few queries, many neighbours, or a radius."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, ceil_div, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, store
from ...runtime.simd.operations import bits, count_bits, lane_max, lane_numbers, lowest_bit, splat
from ...runtime.threads import PerThread, Team
from ..data.rows import DenseRows
from ..distance.norms import Box, Norm, lane_distances
from .found import Balls, Neighbours, deliver, new_balls
from .kdtree import RUN, KDTree
from .packets import is_leaf, new_stack, push_children, to_leaf
from .selection import keep_smallest

#: A query first tries a ball this many times as large as the last query's, by volume.
GROWTH = 1.4
#: Queries that follow one another so. Ties may depend on the guesses, so threads must not change them.
CHAIN = 128


class Queries(NamedTuple):
    """Position p, by column, is query `order[p]`. Those that follow one another should be near."""

    columns: Array
    order: Array


def as_given(X: DenseRows) -> Queries:
    return Queries(np.ascontiguousarray(X.take(slice(None)).T), np.arange(X.shape[0]))


def nearest_in_tree(
    tree: KDTree, queries: Queries, norm: Norm, k: int, limit: float, found: Neighbours, team: Team
) -> None:
    room, width = 2 * k + 2 * RUN, len(tree.columns)
    growth = GROWTH ** ((1 if norm.p == np.inf else norm.p) / width)
    cost = len(queries.order) * (20.0 * width * tree.most_visits() + (3 + width) * k)
    args = tree, queries, norm, k, math.nextafter(limit, math.inf), growth, found
    with team.stage("Neighbours", cost):
        scratch = PerThread(_new_scratch, room + RUN)
        team.run(_find_nearest, ceil_div(len(queries.order), CHAIN), cost, *args, scratch=scratch)


def _new_scratch(room: int) -> tuple[Array, ...]:
    return new_stack(), np.empty(room), np.empty(room, np.int32), np.empty(room)


@helper
def _next_leaf(
    tree: KDTree, norm: Norm, queries: Queries, at: int, beyond: float, stack: Array, height: int
) -> tuple[int, int]:
    """Return where the next leaf that is nearer than `beyond` starts, or -1, and the stack's height."""
    while height:
        height -= 1
        node, zero = stack[u64(height)], splat(0, np.float64, 1)
        box = Box(tree.lows, tree.highs, node)
        if lane_max(lane_distances(norm, queries.columns, at, box, zero)) < beyond:
            if is_leaf(tree, node):
                return tree.starts[u64(node)], height
            height = push_children(tree, node, queries, at, stack, height)
    return -1, 0


@helper
def _gather(
    tree: KDTree, norm: Norm, queries: Queries, at: int, k: int, beyond: float, scratch: Any
) -> int:
    """List positions that include the k nearest short of `beyond`, and return their number."""
    stack, distances, positions, spare = scratch
    stack[0], height, size = 0, 1, 0
    while True:
        start, height = _next_leaf(tree, norm, queries, at, beyond, stack, height)
        if start < 0:
            return size
        lanes = to_leaf(norm, queries, at, tree, start)
        append(positions, size, lane_numbers(RUN) + start, lanes < beyond)
        size += append(distances, size, lanes, lanes < beyond)
        if size >= 2 * k:
            beyond, size = keep_smallest(distances, positions, size, k, spare), k


@kernel
def _find_nearest(
    first: int,
    last: int,
    tree: KDTree,
    queries: Queries,
    norm: Norm,
    k: int,
    beyond: float,
    growth: float,
    found: Neighbours,
    scratch: Any,
) -> None:
    (_, distances, names, spare), kept, previous = scratch, found.rows.shape[1], np.inf
    for at in range(first * CHAIN, min(last * CHAIN, len(queries.order))):
        query, guess, size = queries.order[at], previous if at % CHAIN else np.inf, 0
        for scale in growth, growth**4, np.inf:
            radius = min(beyond, guess * scale + 5e-324) if scale < np.inf else beyond
            size = _gather(tree, norm, queries, at, k, radius, scratch)
            if size >= k or radius == beyond:
                break
        if kept:
            for slot in range(u64(size)):
                names[slot] = tree.order[u64(names[slot])]
        deliver(distances, names, size, k, query, found, spare)
        previous = found.last[query]


def within_in_tree(tree: KDTree, queries: Queries, norm: Norm, radius: float, team: Team) -> Balls:
    count, scratch = len(queries.order), PerThread(lambda: (new_stack(), np.empty(RUN)))
    sizes, cost = np.empty(count, np.int64), 40.0 * queries.columns.size * tree.most_visits()
    args = tree, queries, norm, math.nextafter(radius, math.inf), sizes
    with team.stage("Neighbours", 2 * cost):
        team.run(_find_within, count, cost, *args, new_balls(sizes[:0]), scratch=scratch)
        balls = new_balls(sizes)
        team.run(_find_within, count, cost + 3 * len(balls.rows), *args, balls, scratch=scratch)
    return balls


@kernel
def _find_within(
    first: int,
    last: int,
    tree: KDTree,
    queries: Queries,
    norm: Norm,
    beyond: float,
    sizes: Array,
    balls: Balls,
    scratch: Any,
) -> None:
    """Count each query's neighbours and, unless `balls` is empty, list them."""
    stack, spill = scratch
    for at in range(first, last):
        query, stack[0], height, size = queries.order[at], 0, 1, 0
        while True:
            start, height = _next_leaf(tree, norm, queries, at, beyond, stack, height)
            if start < 0:
                break
            lanes = to_leaf(norm, queries, at, tree, start)
            near = bits(lanes < beyond)
            if not balls.rows.size:
                size += count_bits(near)
                continue
            store(spill, 0, lanes)
            while near:
                lane, near, place = lowest_bit(near), near & (near - 1), balls.starts[query] + size
                balls.distances[place], balls.rows[place] = spill[lane], tree.order[start + lane]
                size += 1
        sizes[query] = size
