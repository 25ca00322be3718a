"""Neighbourhoods in the k-d tree, a packet of points at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...geometry.distance.norms import Norm
from ...geometry.graph.union_find import ABSENT, find, new_forest, union
from ...geometry.search.kdtree import RUN, KDTree
from ...geometry.search.packets import (
    is_leaf,
    new_stack,
    push_children,
    to_far_corner,
    to_leaf,
    to_node,
)
from ...runtime.arrays import Array, ceil_div, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, lane_max, lane_min, lowest_bit, mask_of, splat, where
from ...runtime.threads import PerThread, Team
from .dbscan import NOISE, UNCLAIMED, Quorum, weight_of

#: What a node's cores are known to be: none at all, or perhaps in several sets. Otherwise its entry
#: is one of them, and all the others are in that one's set.
NO_CORES, MIXED = -1, -2
#: Neighbours from which it pays to look for nodes that are wholly in reach.
MANY = 128


class TreeNeighbourhoods:
    def __init__(self, tree: KDTree, norm: Norm, radius: float, team: Team) -> None:
        self._tree, self._norm, self._radius, self._team = tree, norm, radius, team
        self.order = tree.order

    def _walk(self, title: str, task: Callable[..., None], *args: Any) -> None:
        tree, packets = self._tree, ceil_div(len(self.order), RUN)
        cost = 2.0 * tree.columns.size * tree.most_visits()
        scratch = PerThread(lambda: (new_stack(), np.empty(RUN, np.int64), new_stack()))
        with self._team.stage(title, cost):
            self._team.run(
                task, packets, cost, tree, self._norm, self._radius, *args, scratch=scratch
            )

    def find_cores(self, quorum: Quorum) -> Array:
        core = np.empty(self._tree.columns.shape[1], np.bool_)
        before = np.concatenate([[0], quorum.weights.cumsum()]) if quorum.weights.size else None
        starts, stops = self._tree.starts, self._tree.stops
        wholes = stops - starts if before is None else before[stops] - before[starts]
        self._walk("Finding cores", _find_cores, quorum, wholes, core)
        return core

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        tree, forest = self._tree, new_forest(core)
        before = np.concatenate([[0], core.cumsum()])
        self._members = np.where(before[tree.stops] > before[tree.starts], MIXED, NO_CORES)
        self._walk("Joining cores", _join_cores, forest, self._members)
        return forest, self.order.astype(np.int32)

    def label(self, core: Array, clusters: Array) -> Array:
        labels = clusters.copy()
        self._walk("Labelling borders", _claim_borders, clusters, self._members, labels)
        return labels


@kernel
def _find_cores(
    first: int,
    last: int,
    tree: KDTree,
    norm: Norm,
    radius: float,
    quorum: Quorum,
    wholes: Array,
    core: Array,
    scratch: Any,
) -> None:
    """Where many neighbours are needed, a node that is wholly in reach counts at once, by `wholes`."""
    (stack, totals, entering), by_wholes = (
        scratch,
        quorum.enough > wholes[0] / len(tree.order) * MANY,
    )
    for packet in range(first, last):
        store(totals, 0, splat(0, np.int64, RUN))
        base, counting, stack[0], entering[0], height = packet * RUN, -1, 0, -1, 1
        while height:
            height -= 1
            node = stack[u64(height)]
            lanes = counting & entering[u64(height)]
            lanes &= bits(to_node(norm, tree, packet, tree, node) <= radius)
            if lanes and by_wholes:
                inside = lanes & bits(to_far_corner(norm, tree, packet, tree, node) <= radius)
                gains = where(mask_of(inside, RUN), wholes[u64(node)], splat(0, np.int64, RUN))
                store(totals, 0, load(totals, 0, RUN) + gains)
                counting = bits(load(totals, 0, RUN) < quorum.enough)
                lanes &= counting & ~inside
            if lanes and not is_leaf(tree, node):
                entering[u64(height)] = entering[u64(height + 1)] = lanes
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
            member, lanes = members[u64(node)], loose
            if member == NO_CORES:
                continue
            if member != MIXED:
                held = load(labels, base, RUN)
                lanes &= bits((held == NOISE) | (held > clusters[u64(member)]))
            lanes &= bits(to_node(norm, tree, packet, tree, node) <= radius)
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
