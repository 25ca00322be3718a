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
from .methods import ON_SQUARES, SINGLE, lance_williams

END = -1


class Graph(NamedTuple):
    """Half-edges 2e and 2e + 1 are edge e's. Each cluster has a linked list of those that it owns.

    An edge stops being `live` when it comes to lie inside a cluster or beside another edge.
    `marks` is room for each cluster's edge to the union that is being made.
    """

    owners: Array
    following: Array
    heads: Array
    values: Array
    live: Array
    marks: Array


def link_along(edges: Array, method: int, space: Space, team: Team) -> Array:
    """Return the linkage matrix, in order of merging."""
    count = space.count
    if method == SINGLE:  # Kruskal's algorithm
        lengths = space.paired(edges, team)
        return linkage_matrix(*in_order_of_height(edges.astype(np.int32), lengths, team), count)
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
    graph = Graph(owners, np.empty_like(owners), heads, values, np.ones(len(edges), bool), marks)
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


@kernel
def _thread_lists(first: int, last: int, graph: Graph) -> None:
    for half in range(first, last):
        owner = graph.owners[half]
        graph.following[half], graph.heads[owner] = graph.heads[owner], half


@helper
def _pool_edges(
    graph: Graph, heap: Heap, method: int, weights: Array, kept: int, gone: int, between: float
) -> Heap:
    """Leave `kept` one edge to each neighbour of the two, and mark those neighbours."""
    owners, values, head = graph.owners, graph.values, i64(END)
    for cluster in kept, gone:
        following = graph.heads[cluster]
        while following != END:
            half, following = following, graph.following[following]
            edge, other = half >> 1, owners[half ^ 1]
            if not graph.live[edge]:
                continue
            twin, is_inside = graph.marks[other], other in (kept, gone)
            if twin == END and not is_inside:
                graph.marks[other], owners[half] = edge, kept
                graph.following[half], head = head, half
                continue
            if not is_inside:
                a, b, c = weights[kept], weights[gone], weights[other]
                values[twin] = lance_williams(method, values[twin], values[edge], between, a, b, c)
            graph.live[edge], heap = False, without(heap, edge)
    graph.heads[kept] = head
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
    """Merge until about `steps` edges have been visited, and return how many are `left` live."""
    heap = truncated(heap, left)
    while steps > 0 and len(heap.items):
        kept, gone = graph.owners[2 * heap.items[0]], graph.owners[2 * heap.items[0] + 1]
        record(merges, kept, gone, heap.keys[0])
        heap = _pool_edges(graph, heap, centroids.method, weights, kept, gone, heap.keys[0])
        unite_centroids(centroids, weights, kept, gone)
        half, steps = graph.heads[kept], steps - 1
        while half != END:
            edge, other = half >> 1, graph.owners[half ^ 1]
            if centroids.method in ON_SQUARES:
                graph.values[edge] = value_between(centroids, weights, kept, other)
            set_key(heap, edge, graph.values[edge])
            graph.marks[other], half, steps = END, graph.following[half], steps - 1
    return len(heap.items)
