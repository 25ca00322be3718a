"""Agglomeration along the edges of a graph: only clusters that an edge joins may merge.

Ward, centroid and median measure between centroids. The others see only the edges: two edges that
come to join the same clusters combine by Lance-Williams, and a lone edge keeps its value.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.graph.heap import Heap, heap_of, set_key, truncated, without
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.space import Space
from ...geometry.spaces.sparse import SparseSpace
from ...runtime.arrays import Array, i64
from ...runtime.jit import helper, kernel
from ...runtime.threads import ALONE, LONGEST_PIECE_NS, SCATTERED_NS, Team
from ..tree.merges import Merges, in_order_of_height, linkage_matrix, new_merges, record, until_made
from .centroids import Centroids, new_centroids, unite_centroids, value_between
from .methods import ON_SQUARES, SINGLE, WARD, lance_williams

END = -1


class Graph(NamedTuple):
    """Half-edges 2e and 2e + 1 are edge e's. Each cluster has a linked list of those that it owns.

    An edge stops being `live` when it comes to lie inside a cluster or beside another edge, and
    leaves its lists later; `lengths` counts it until then. `marks` is room for each cluster's
    edge to the union that is being made.
    """

    owners: Array
    following: Array
    heads: Array
    lengths: Array
    values: Array
    live: Array
    marks: Array


def link_along(edges: Array, method: int, space: Space, team: Team) -> Array:
    """Return the linkage matrix, in order of merging."""
    count = space.count
    if method == SINGLE:  # Kruskal's algorithm
        values = space.paired(edges, team)
        return linkage_matrix(*in_order_of_height(edges.astype(np.int32), values, team), count)
    weights = np.ones(count)
    if method in ON_SQUARES:
        assert isinstance(space, DenseSpace | SparseSpace)
        points = space.rows.take(np.arange(count))
        centroids, values = new_centroids(method, points), np.empty(len(edges))
        cost = (SCATTERED_NS + points.shape[1]) * len(edges)
        team.run(_measure_edges, len(edges), cost, centroids, weights, edges, values)
    else:
        centroids = new_centroids(method, np.empty((count, 0)))
        values = space.paired(edges, team)
    owners, (heads, marks) = edges.flatten(), np.full((2, count), END)
    lengths, live = np.zeros(count, np.int64), np.ones(len(edges), np.bool_)
    graph = Graph(owners, np.empty_like(owners), heads, lengths, values, live, marks)
    ALONE.run(_thread_lists, len(owners), SCATTERED_NS * len(owners), graph)
    merges, heap, left = new_merges(count), heap_of(values, team), len(edges)
    steps = 1 + LONGEST_PIECE_NS // (SCATTERED_NS + centroids.points.shape[1])
    with team.stage("Merging", steps=count - 1):
        for _ in until_made(count - 1, merges, team):
            left = _merge_along(graph, heap, left, centroids, weights, steps, merges)
    heights = np.sqrt(merges.heights) if method in ON_SQUARES else merges.heights
    return linkage_matrix(merges.ends, heights, count)


@kernel
def _measure_edges(
    first: int, last: int, centroids: Centroids, weights: Array, edges: Array, values: Array
) -> None:
    for edge in range(first, last):
        values[edge] = value_between(centroids, weights, edges[edge, 0], edges[edge, 1])


@helper
def _link(graph: Graph, cluster: int, half: int) -> None:
    graph.following[half], graph.heads[cluster] = graph.heads[cluster], half
    graph.owners[half] = cluster
    graph.lengths[cluster] += 1


@kernel
def _thread_lists(first: int, last: int, graph: Graph) -> None:
    for half in range(first, last):
        _link(graph, graph.owners[half], half)


@helper
def _take_list(graph: Graph, cluster: int) -> int:
    """Empty a cluster's list, and return what was its head."""
    head, graph.heads[cluster], graph.lengths[cluster] = graph.heads[cluster], END, 0
    return i64(head)


@helper
def _mark_edges(graph: Graph, cluster: int, kept: int) -> int:
    """Mark those edges of a cluster that are `kept`'s, drop its dead ones, and count the rest."""
    following = _take_list(graph, cluster)
    while following != END:
        half, following = following, graph.following[following]
        if graph.live[half >> 1]:
            _link(graph, cluster, half)
            other = graph.owners[half ^ 1]
            if kept in (cluster, other):
                graph.marks[cluster + other - kept] = half >> 1
    return i64(graph.lengths[cluster])


@helper
def _mark_shared(graph: Graph, kept: int, gone: int) -> int:
    """Mark `kept`'s edges to the neighbours of `gone`, through whichever lists are shorter.

    So a huge cluster takes in a small one without a look at all its own edges. Return the work.
    """
    half, around = graph.heads[gone], 0
    while half != END:
        other = graph.owners[half ^ 1]
        around += graph.lengths[other] if graph.live[half >> 1] and other != kept else 1
        half = graph.following[half]
    if graph.lengths[kept] <= around:
        return i64(_mark_edges(graph, kept, kept))
    half = graph.heads[gone]
    while half != END:
        if graph.live[half >> 1] and graph.owners[half ^ 1] != kept:
            _mark_edges(graph, graph.owners[half ^ 1], kept)
        half = graph.following[half]
    return around


@helper
def _edge_between(graph: Graph, kept: int, other: int) -> int:
    """A mark is one of `other`'s edges, but may be left from an earlier merge: check its far end."""
    edge = graph.marks[other]
    if edge == END or not graph.live[edge]:
        return END
    return i64(edge) if graph.owners[2 * edge] + graph.owners[2 * edge + 1] == kept + other else END


@helper
def _move_edges(
    graph: Graph, heap: Heap, method: int, weights: Array, kept: int, gone: int, between: float
) -> Heap:
    """Hand `gone`'s edges to `kept`, which is left with one to each neighbour."""
    values, following = graph.values, _take_list(graph, gone)
    while following != END:
        half, following = following, graph.following[following]
        edge, other = half >> 1, graph.owners[half ^ 1]
        if not graph.live[edge]:
            continue
        if other != kept:
            twin = _edge_between(graph, kept, other)
            if twin == END:
                _link(graph, kept, half)
                continue
            if method not in ON_SQUARES:
                a, b, c = weights[kept], weights[gone], weights[other]
                values[twin] = lance_williams(method, values[twin], values[edge], between, a, b, c)
                set_key(heap, twin, values[twin])
        graph.live[edge], heap = False, without(heap, edge)
    return heap


@kernel
def _merge_along(
    graph: Graph,
    heap: Heap,
    left: int,
    centroids: Centroids,
    weights: Array,
    steps: int,
    merges: Merges,
) -> int:
    """Merge until about `steps` edges have been visited, and return how many are `left` live.

    A merge at height zero moves no centroid. It only raises Ward's values, which can wait until
    they reach the top of the heap: so a flat region of an image takes linear time.
    """
    heap, method = truncated(heap, left), centroids.method
    while steps > 0 and len(heap.items):
        edge, height, steps = i64(heap.items[0]), heap.keys[0], steps - 1
        kept, gone = graph.owners[2 * edge], graph.owners[2 * edge + 1]
        value = value_between(centroids, weights, kept, gone) if method == WARD else height
        if value > height:
            set_key(heap, edge, value)
            continue
        if graph.lengths[kept] < graph.lengths[gone]:
            kept, gone = gone, kept
        record(merges, kept, gone, height)
        moves = method in ON_SQUARES and height > 0
        steps -= _mark_edges(graph, kept, kept) if moves else _mark_shared(graph, kept, gone)
        heap = _move_edges(graph, heap, method, weights, kept, gone, height)
        unite_centroids(centroids, weights, kept, gone)
        half = graph.heads[kept] if moves else END
        while half != END:
            if graph.live[half >> 1]:
                value = value_between(centroids, weights, kept, graph.owners[half ^ 1])
                set_key(heap, half >> 1, value)
            half = graph.following[half]
    return len(heap.items)
