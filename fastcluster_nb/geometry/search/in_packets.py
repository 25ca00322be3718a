"""A few nearest rows to each of many queries, in the k-d tree, a packet of queries at a time."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import (
    bits,
    convert,
    count_bits,
    lowest_bit,
    shifted_in,
    splat,
    where,
)
from ...runtime.threads import PerThread, Team
from ..distance.norms import Norm
from .found import MISSING, Neighbours
from .kdtree import RUN, KDTree
from .packets import (
    is_leaf,
    new_stack,
    push_children,
    to_leaf,
    to_node,
)

#: Entries of a list that are shifted at a time.
SLOTS = 8


class Lists(NamedTuple):
    """The nearest so far, for each lane of a packet; `worst` repeats each k-th distance."""

    distances: Array
    names: Array
    worst: Array


def _new_lists(lanes: int, k: int) -> Lists:
    shape = lanes, round_up(k, SLOTS)
    return Lists(aligned_empty(shape, np.float64), aligned_empty(shape, np.int64), np.empty(lanes))


def nearest_in_packets(
    tree: KDTree, queries: KDTree, norm: Norm, k: int, limit: float, found: Neighbours, team: Team
) -> None:
    leaves = tree.most_visits() + k
    scratch = PerThread(lambda: (new_stack(), _new_lists(RUN, k), np.empty(RUN)))
    args = tree, queries, norm, k, np.nextafter(limit, np.inf), found
    packets, cost = ceil_div(len(queries.order), RUN), 4.0 * queries.columns.size * leaves
    with team.stage("Neighbours", cost):
        team.run(_search_tree, packets, cost, *args, scratch=scratch)


@helper
def _reset(lists: Lists, beyond: float) -> None:
    for lane in range(len(lists.worst)):
        lists.worst[lane] = beyond
        for at in range(0, lists.names.shape[1], SLOTS):
            store(lists.distances, (lane, at), splat(beyond, np.float64, SLOTS))
            store(lists.names, (lane, at), splat(MISSING, np.int64, SLOTS))


@helper
def _insert(lists: Lists, lane: int, distance: float, name: int) -> None:
    """Shift the farther entries up by one, without a branch. Earlier entries win ties."""
    before, names_before, at = splat(-np.inf, np.float64, SLOTS), splat(0, np.int64, SLOTS), 0
    while at < lists.names.shape[1]:
        here, names = load(lists.distances, (lane, at), SLOTS), load(lists.names, (lane, at), SLOTS)
        below = shifted_in(before, here)
        store(lists.distances, (lane, at), min(here, max(below, distance)))
        arriving = where(below <= distance, name, shifted_in(names_before, names))
        store(lists.names, (lane, at), where(here <= distance, names, arriving))
        before, names_before, at = here, names, at + SLOTS


@helper
def _least(distances: Array, k: int) -> int:
    """Mark the k least of a leaf's distances, and their ties: ranking is cheaper than inserting."""
    lanes, ranks = convert(load(distances, 0, RUN), np.float32), splat(0, np.int32, RUN)
    for at in range(RUN):  # rounding can only make more ties
        ranks = where(lanes > distances[at], ranks + 1, ranks)
    return int(bits(ranks < k))


@helper
def _deliver(lists: Lists, lane: int, k: int, query: int, order: Array, found: Neighbours) -> None:
    found.last[query] = (
        np.inf if lists.names[lane, k - 1] == MISSING else lists.distances[lane, k - 1]
    )
    for column in range(found.rows.shape[1]):
        name = lists.names[lane, column]
        found.distances[query, column] = (
            np.inf if name == MISSING else lists.distances[lane, column]
        )
        found.rows[query, column] = MISSING if name == MISSING else order[name]


@kernel
def _search_tree(
    first: int,
    last: int,
    tree: KDTree,
    queries: KDTree,
    norm: Norm,
    k: int,
    beyond: float,
    found: Neighbours,
    scratch: Any,
) -> None:
    stack, lists, spill = scratch
    for packet in range(first, last):
        _reset(lists, beyond)
        base, stack[0], height = packet * RUN, 0, 1
        while height:
            height -= 1
            node = stack[u64(height)]
            lanes = bits(to_node(norm, queries, packet, tree, node) < load(lists.worst, 0, RUN))
            start = tree.starts[u64(node)]
            if lanes and not is_leaf(tree, node):
                height = push_children(tree, node, queries, base + lowest_bit(lanes), stack, height)
                continue
            while lanes:
                lane, lanes = u64(lowest_bit(lanes)), lanes & (lanes - 1)
                distances = to_leaf(norm, queries, base + i64(lane), tree, start)
                closer = bits(distances < lists.worst[lane])
                if closer:
                    store(spill, 0, distances)
                    if count_bits(closer) > k + SLOTS:
                        closer &= _least(spill, k)
                    while closer:
                        at, closer = lowest_bit(closer), closer & (closer - 1)
                        _insert(lists, lane, spill[u64(at)], start + at)
                    lists.worst[lane] = lists.distances[lane, u64(k - 1)]
        for lane in range(min(RUN, len(queries.order) - base)):
            _deliver(lists, lane, k, queries.order[base + lane], tree.order, found)
