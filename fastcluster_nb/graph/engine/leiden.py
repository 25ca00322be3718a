"""The Leiden method, which looks for the partition of a graph with the highest modularity.

A node of volume v gains `w - price * v * V` from a community of volume V to which its edges weigh w.
The price is the resolution over the volume of the whole graph.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...runtime.arrays import Array, u32, u64
from ...runtime.grouping import Groups, group_by
from ...runtime.jit import helper, kernel
from ...runtime.threads import PerThread, Team
from .weighted import (
    Graph,
    Tally,
    add_to,
    contract,
    fetch_ahead,
    new_tally,
    take_from,
    tally_edges,
)

#: A move must gain this share of the node's volume, so that rounding cannot move it for ever.
LEAST_GAIN = 1e-9
#: The rounds of moves in a rough iteration.
ROUGH_ROUNDS = 2


class Queue(NamedTuple):
    """The nodes for the next round: `length[0]` of them. No node is `waiting` twice."""

    nodes: Array
    length: Array
    waiting: Array


def leiden(
    graph: Graph,
    resolution: float,
    random: Generator,
    team: Team,
    start: Array | None = None,
    rough: bool = False,
) -> Array:
    """Improve a partition, by default that into single nodes, by one iteration.

    Every community is connected, because it is built by joining parts along edges. A `rough` iteration
    leaves the last few moves of each level to the next.
    """
    price = resolution / (graph.volumes.sum() or 1)
    node_of = np.arange(graph.nodes, dtype=np.int32)
    labels = node_of.copy() if start is None else start.copy()
    while True:
        order = random.permutation(graph.nodes).astype(np.int32)
        _move_nodes(graph, labels, price, order, ROUGH_ROUNDS if rough else math.inf, team)
        parts = _refine(graph, labels, price, order, team)
        if parts.max() + 1 == graph.nodes:
            return node_of
        coarse_labels = np.empty(parts.max() + 1, np.int32)
        coarse_labels[parts] = labels
        graph, labels = contract(graph, parts, team), without_gaps(coarse_labels)
        node_of = parts[node_of]


def modularity(communities: Graph, resolution: float) -> float:
    """Score a partition from the graph that it contracts to."""
    if not (total := communities.volumes.sum()):
        return 0.0
    inside = 1 - communities.weights.sum(dtype=np.float64) / total
    return float(inside - resolution * np.square(communities.volumes / total).sum())


def without_gaps(labels: Array) -> Array:
    """Number the labels that occur from 0, in their order."""
    return ((np.bincount(labels) > 0).cumsum(dtype=np.int32) - 1)[labels]


def _move_nodes(
    graph: Graph, labels: Array, price: float, nodes: Array, rounds: float, team: Team
) -> None:
    """Move `nodes` to their best communities, then the neighbours that they left, until none gains."""
    volumes, tally = np.bincount(labels, graph.volumes, graph.nodes), new_tally(graph.nodes)
    waiting = np.ones(graph.nodes, np.bool_)
    while len(nodes) and (rounds := rounds - 1) >= 0:
        queue = Queue(np.empty(graph.nodes + 1, np.int32), np.zeros(1, np.int64), waiting)
        cost = graph.pass_ns * len(nodes) / graph.nodes
        team.alone.run(_move, len(nodes), cost, nodes, graph, labels, volumes, price, queue, tally)
        nodes = queue.nodes[: queue.length[0]]


def _refine(graph: Graph, labels: Array, price: float, order: Array, team: Team) -> Array:
    """Split each community into connected parts, which start as single nodes."""
    groups = group_by(labels[order], int(labels.max()) + 1)
    groups = groups._replace(members=order[groups.members])
    parts, alone = np.arange(graph.nodes, dtype=np.int32), np.ones(graph.nodes, np.bool_)
    args = graph, labels, groups, price, parts, graph.volumes.copy(), alone
    scratch = PerThread(new_tally, graph.nodes)
    team.run(_join_parts, len(groups.starts) - 1, graph.pass_ns, *args, scratch=scratch)
    return without_gaps(parts)


@helper
def _best(tally: Tally, listed: int, volumes: Array, rate: float, best: int, most: float) -> int:
    """Empty a tally, and return the key that gains most, if that is more than `most`."""
    for key in tally.keys[:listed]:
        gain = take_from(tally, key) - rate * volumes[u32(key)]
        best, most = key if gain > most else best, max(gain, most)
    return best


@kernel
def _move(
    first: int,
    last: int,
    nodes: Array,
    graph: Graph,
    labels: Array,
    volumes: Array,
    price: float,
    queue: Queue,
    tally: Tally,
) -> None:
    length = queue.length[0]
    for at in range(first, last):
        fetch_ahead(graph, nodes, at)
        node = u32(nodes[at])
        own, volume, queue.waiting[node] = labels[node], graph.volumes[node], False
        listed = tally_edges(tally, 0, graph, nodes[at], labels)
        volumes[u32(own)] -= volume
        staying = tally.sums[u32(own)] - price * volume * volumes[u32(own)]
        best = _best(tally, listed, volumes, price * volume, own, staying + LEAST_GAIN * volume)
        volumes[u32(best)] += volume
        if best != own:
            labels[node] = best
            for other in graph.targets[graph.starts[node] : graph.starts[nodes[at] + 1]]:
                woken = (labels[u32(other)] != best) & ~queue.waiting[u32(other)]
                queue.nodes[u64(length)] = other
                queue.waiting[u32(other)] |= woken
                length += woken
    queue.length[0] = length


@kernel
def _join_parts(
    first: int,
    last: int,
    graph: Graph,
    labels: Array,
    groups: Groups,
    price: float,
    parts: Array,
    volumes: Array,
    alone: Array,
    tally: Tally,
) -> None:
    """Each node that is still alone joins the part of its own community that gains most."""
    for at in range(groups.starts[first], groups.starts[last]):
        fetch_ahead(graph, groups.members, at)
        node, listed = groups.members[at], 0
        if not alone[node]:
            continue
        for edge in range(u64(graph.starts[node]), u64(graph.starts[node + 1])):
            other = u32(graph.targets[edge])
            if labels[other] == labels[node]:
                listed = add_to(tally, listed, parts[other], graph.weights[edge])
        best = _best(tally, listed, volumes, price * graph.volumes[node], node, 0.0)
        if best != node:
            parts[node], alone[best] = best, False
            volumes[best] += graph.volumes[node]
