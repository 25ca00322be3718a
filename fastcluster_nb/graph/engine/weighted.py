"""Undirected weighted graphs: made from neighbour lists, and contracted along a partition."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.grouping import Groups, group_by
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import prefetch
from ...runtime.threads import ALONE, PerThread, Team

#: Nanoseconds to follow one edge.
EDGE_NS = 6
#: Nodes whose edges are fetched ahead, when they are visited out of order.
LOOKAHEAD = 4


class Graph(NamedTuple):
    """Compressed sparse rows that list each edge from both ends, with a positive weight.

    A node's volume is the weight of its edges, and also of its loops, which are not listed.
    """

    starts: Array
    targets: Array
    weights: Array
    volumes: Array

    @property
    def nodes(self) -> int:
        return len(self.volumes)

    @property
    def pass_ns(self) -> float:
        """The cost of following every edge."""
        return EDGE_NS * (len(self.targets) + 4 * self.nodes)

    def matrix(self) -> Any:
        """Return SciPy's view of the edges."""
        starts = self.starts.astype(np.int32 if len(self.targets) < 2**31 else np.int64)
        return scipy.sparse.csr_array((self.weights, self.targets, starts), (self.nodes,) * 2)


class Tally(NamedTuple):
    """Weights summed by key. `keys` lists those whose sum is not zero; all are zero between uses."""

    sums: Array
    keys: Array


def new_tally(count: int) -> Tally:
    return Tally(np.zeros(count), np.empty(count + 1, np.int32))


@helper
def add_to(tally: Tally, listed: int, key: int, weight: float) -> int:
    """Add a positive weight, and return how many keys are listed now."""
    before = tally.sums[u32(key)]
    tally.keys[u64(listed)], tally.sums[u32(key)] = key, before + weight
    return listed + (before == 0)


@helper
def tally_edges(tally: Tally, listed: int, graph: Graph, node: int, labels: Array) -> int:
    """Add a node's edges, each under the label of its other end."""
    for edge in range(u64(graph.starts[u32(node)]), u64(graph.starts[u64(node + 1)])):
        listed = add_to(tally, listed, labels[u32(graph.targets[edge])], graph.weights[edge])
    return listed


@helper
def take_from(tally: Tally, key: int) -> float:
    weight, tally.sums[u32(key)] = tally.sums[u32(key)], 0
    return weight


@helper
def fetch_ahead(graph: Graph, nodes: Array, at: int) -> None:
    """Start fetching the edges of a node that comes soon after `nodes[at]`."""
    prefetch(graph.starts, nodes[u64(min(at + 2 * LOOKAHEAD, len(nodes) - 1))], 0)
    edge = graph.starts[u32(nodes[u64(min(at + LOOKAHEAD, len(nodes) - 1))])]
    for skip in 0, 64:
        prefetch(graph.targets, edge, skip)
        prefetch(graph.weights, edge, skip)


def from_matrix(matrix: Any) -> Graph:
    """Take a sparse matrix that is not negative. Each edge gets the mean of its two directions."""
    scaled = scipy.sparse.csr_array(matrix, dtype=np.float64) / (2 * matrix.max() or 1)
    both = (scaled + scaled.T).astype(np.float32)
    edges = both - scipy.sparse.diags_array(both.diagonal())  # which also drops the zeros
    starts, targets = edges.indptr.astype(np.int64), edges.indices.astype(np.int32)
    return Graph(starts, targets, edges.data, both @ np.ones(both.shape[0]))


def from_neighbours(lists: Array, by_rank: Array, team: Team) -> Graph:
    """Link each node to those in its list, other than itself. The weights of two directions add up."""
    listers = group_by(lists.reshape(-1), len(lists))
    graph = _with_room(listers.starts + np.arange(len(lists) + 1) * lists.shape[1])
    sizes, scratch = np.empty(graph.nodes, np.int64), PerThread(new_tally, graph.nodes)
    args = lists, listers, by_rank, graph, sizes
    team.run(_link, graph.nodes, graph.pass_ns, *args, scratch=scratch)
    return _packed(graph, sizes)


def contract(graph: Graph, labels: Array, team: Team) -> Graph:
    """Return the graph with one node for each label. Labels are int32, and count from 0 with no gap."""
    count = int(labels.max()) + 1
    room = np.bincount(labels, np.diff(graph.starts)).clip(max=count).astype(np.int64)
    coarse, sizes = _with_room(np.append(0, room.cumsum())), np.empty(count, np.int64)
    args = graph, labels, group_by(labels, count), coarse, sizes
    team.run(_contract, count, graph.pass_ns, *args, scratch=PerThread(new_tally, count))
    return _packed(coarse, sizes)


def heaviest_in_rows(starts: Array, weights: Array) -> Array:
    """Return the first place of the greatest weight in each compressed row that is not empty."""
    sizes = np.diff(starts)
    firsts, sizes = starts[:-1][sizes > 0], sizes[sizes > 0]
    peaks = np.flatnonzero(weights == np.maximum.reduceat(weights, firsts).repeat(sizes))
    return peaks[peaks.searchsorted(firsts)]


def weight_inside(graph: Graph, labels: Array, team: Team) -> Array:
    """Return the weight of each node's edges to nodes with its own label."""
    inside = np.zeros(graph.nodes)
    team.run(_sum_inside, graph.nodes, graph.pass_ns, graph, labels, inside)
    return inside


def _with_room(starts: Array) -> Graph:
    edges = starts[-1]
    return Graph(
        starts, np.empty(edges, np.int32), np.empty(edges, np.float32), np.empty(len(starts) - 1)
    )


def _packed(graph: Graph, sizes: Array) -> Graph:
    """Close the gaps after nodes that have fewer edges than room."""
    starts = np.append(0, sizes.cumsum())
    ALONE.run(_pack, graph.nodes, starts[-1], graph, starts)
    for edges in graph.targets, graph.weights:
        edges.resize(starts[-1], refcheck=False)
    return graph._replace(starts=starts)


@helper
def _write_edges(graph: Graph, node: int, tally: Tally, listed: int) -> tuple[int, float]:
    """Empty a tally into a node's edges, without a loop. Return their number and their weight."""
    edge, total = graph.starts[node], 0.0
    for target in tally.keys[:listed]:
        weight = np.float32(take_from(tally, target))
        if target != node:
            graph.targets[u64(edge)], graph.weights[u64(edge)] = target, weight
            edge, total = edge + 1, total + np.float64(weight)
    return edge - graph.starts[node], total


@kernel
def _link(
    first: int,
    last: int,
    lists: Array,
    listers: Groups,
    by_rank: Array,
    graph: Graph,
    sizes: Array,
    tally: Tally,
) -> None:
    k = lists.shape[1]
    for node in range(first, last):
        listed = 0
        for rank in range(k):
            listed = add_to(tally, listed, lists[node, rank], by_rank[rank])
        for entry in listers.members[listers.starts[node] : listers.starts[node + 1]]:
            lister = i64(u64(entry) // u64(k))
            listed = add_to(tally, listed, lister, by_rank[u64(entry - lister * k)])
        sizes[node], graph.volumes[node] = _write_edges(graph, node, tally, listed)


@kernel
def _contract(
    first: int,
    last: int,
    graph: Graph,
    labels: Array,
    groups: Groups,
    coarse: Graph,
    sizes: Array,
    tally: Tally,
) -> None:
    for label in range(first, last):
        listed, volume = 0, 0.0
        for at in range(groups.starts[label], groups.starts[label + 1]):
            fetch_ahead(graph, groups.members, at)
            listed = tally_edges(tally, listed, graph, groups.members[at], labels)
            volume += graph.volumes[groups.members[at]]
        sizes[label], coarse.volumes[label] = _write_edges(coarse, label, tally, listed)[0], volume


@kernel
def _pack(first: int, last: int, graph: Graph, starts: Array) -> None:
    for node in range(first, last):
        gap = u64(graph.starts[node] - starts[node])
        for edge in range(u64(starts[node]), u64(starts[node + 1])):
            graph.targets[edge] = graph.targets[edge + gap]
            graph.weights[edge] = graph.weights[edge + gap]


@kernel
def _sum_inside(first: int, last: int, graph: Graph, labels: Array, inside: Array) -> None:
    for node in range(first, last):
        for edge in range(u64(graph.starts[node]), u64(graph.starts[node + 1])):
            inside[node] += graph.weights[edge] * (labels[u32(graph.targets[edge])] == labels[node])
