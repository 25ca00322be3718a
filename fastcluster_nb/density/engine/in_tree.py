"""Neighbourhoods in the k-d tree, a packet of points at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...geometry.distance.norms import Norm
from ...geometry.graph.union_find import ABSENT, find, new_forest, union
from ...geometry.search.kdtree import RUN, KDTree
from ...geometry.search.packets import is_leaf, new_stack, push_children, to_leaf, to_node
from ...runtime.arrays import Array, ceil_div, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, lane_max, lane_min, lowest_bit, splat, where
from ...runtime.threads import PerThread, Team
from .dbscan import NOISE, UNCLAIMED, Quorum, weight_of

#: What a node's cores are known to be: none at all, or perhaps in several sets. Otherwise its entry
#: is one of them, and all the others are in that one's set.
NO_CORES, MIXED = -1, -2


class TreeNeighbourhoods:
    def __init__(self, tree: KDTree, norm: Norm, radius: float, team: Team) -> None:
        self._tree, self._norm, self._radius, self._team = tree, norm, radius, team
        self.order = tree.order

    def _walk(self, task: Callable[..., None], *args: Any) -> None:
        tree, packets = self._tree, ceil_div(len(self.order), RUN)
        cost = 2.0 * tree.columns.size * tree.most_visits()
        scratch = PerThread(lambda: (new_stack(), np.empty(RUN, np.int64)))
        self._team.run(task, packets, cost, tree, self._norm, self._radius, *args, scratch=scratch)

    def find_cores(self, quorum: Quorum) -> Array:
        core = np.empty(self._tree.columns.shape[1], np.bool_)
        self._walk(_find_cores, quorum, core)
        return core

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        tree, forest = self._tree, new_forest(core)
        before = np.concatenate([[0], core.cumsum()])
        self._members = np.where(before[tree.stops] > before[tree.starts], MIXED, NO_CORES)
        self._walk(_join_cores, forest, self._members)
        return forest, self.order.astype(np.int32)

    def label(self, core: Array, clusters: Array) -> Array:
        labels = clusters.copy()
        self._walk(_claim_borders, clusters, self._members, labels)
        return labels


@kernel
def _find_cores(
    first: int,
    last: int,
    tree: KDTree,
    norm: Norm,
    radius: float,
    quorum: Quorum,
    core: Array,
    scratch: Any,
) -> None:
    stack, totals = scratch
    for packet in range(first, last):
        store(totals, 0, splat(0, np.int64, RUN))
        base, counting, stack[0], height = packet * RUN, -1, 0, 1
        while height:
            height -= 1
            node = stack[u64(height)]
            lanes = counting & bits(to_node(norm, tree, packet, tree, node) <= radius)
            if lanes and not is_leaf(tree, node):
                height = push_children(tree, node, tree, base + lowest_bit(lanes), stack, height)
            elif lanes:
                start = tree.starts[u64(node)]
                while lanes:
                    lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                    near = bits(to_leaf(norm, tree, base + lane, tree, start) <= radius)
                    totals[u64(lane)] += weight_of(quorum, start, near)
                counting = bits(load(totals, 0, RUN) < quorum.enough)
                height = height if counting else 0
        for lane in range(RUN):
            core[base + lane] = totals[lane] >= quorum.needed and base + lane < len(tree.order)


@helper
def _sole_set(tree: KDTree, node: int, forest: Array, members: Array) -> int:
    """Return the root of the one set that holds all a node's cores, if that is known by now."""
    member = members[u64(node)]
    if member == MIXED and is_leaf(tree, node):
        parents = load(forest, tree.starts[u64(node)], RUN)
        if not bits((parents != ABSENT) & (parents != lane_max(parents))):
            member = members[u64(node)] = lane_max(parents)
    elif member == MIXED:
        left, right = members[u64(2 * node + 1)], members[u64(2 * node + 2)]
        low, high = min(left, right), max(left, right)
        if low == NO_CORES or (low >= 0 and find(forest, low) == find(forest, high)):
            member = members[u64(node)] = high
    return find(forest, member) if member >= 0 else member


@kernel
def _join_cores(
    first: int,
    last: int,
    tree: KDTree,
    norm: Norm,
    radius: float,
    forest: Array,
    members: Array,
    scratch: Any,
) -> None:
    """Each packet looks back at earlier nodes, and skips those that are in its points' sets."""
    stack = scratch[0]
    for packet in range(first, last):
        base, stack[0], height = packet * RUN, 0, 1
        cores = bits(load(forest, base, RUN) != ABSENT)
        while height and cores:
            height -= 1
            node = stack[u64(height)]
            start = tree.starts[u64(node)]
            root = _sole_set(tree, node, forest, members) if start <= base else NO_CORES
            lanes = 0 if root == NO_CORES else cores & bits(load(forest, base, RUN) != root)
            if lanes:
                lanes &= bits(to_node(norm, tree, packet, tree, node) <= radius)
            if lanes and not is_leaf(tree, node):
                height = push_children(tree, node, tree, base + lowest_bit(lanes), stack, height)
                continue
            while lanes:
                point, lanes = base + lowest_bit(lanes), lanes & (lanes - 1)
                own, parents = find(forest, point), load(forest, start, RUN)
                others = bits((parents != ABSENT) & (parents != own))
                if others and own != root:
                    others &= bits(to_leaf(norm, tree, point, tree, start) <= radius)
                    while others:
                        own = union(forest, own, start + lowest_bit(others))
                        others &= (others - 1) & bits(parents != own)
        while cores:  # later packets then see the roots at once
            find(forest, base + lowest_bit(cores))
            cores &= cores - 1


@kernel
def _claim_borders(
    first: int,
    last: int,
    tree: KDTree,
    norm: Norm,
    radius: float,
    clusters: Array,
    members: Array,
    labels: Array,
    scratch: Any,
) -> None:
    stack = scratch[0]
    for packet in range(first, last):
        base, stack[0], height = packet * RUN, 0, 1
        loose = bits(load(clusters, base, RUN) == ABSENT)
        while height and loose:
            height -= 1
            node = stack[u64(height)]
            if members[u64(node)] == NO_CORES:
                continue
            lanes = loose & bits(to_node(norm, tree, packet, tree, node) <= radius)
            start = tree.starts[u64(node)]
            if lanes and not is_leaf(tree, node):
                height = push_children(tree, node, tree, base + lowest_bit(lanes), stack, height)
                continue
            while lanes:
                point, lanes = base + lowest_bit(lanes), lanes & (lanes - 1)
                offers, best = load(clusters, start, RUN), labels[u64(point)]
                better = (offers != ABSENT) & (offers < (UNCLAIMED if best == NOISE else best))
                if bits(better):
                    better &= to_leaf(norm, tree, point, tree, start) <= radius
                    if bits(better):
                        labels[u64(point)] = lane_min(where(better, offers, UNCLAIMED))
