"""Agglomeration along the edges of a graph: only clusters that an edge joins may merge.

Ward, centroid and median measure between centroids. The others see only the edges: two edges that
come to join the same clusters combine by Lance-Williams, and a lone edge keeps its value.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ...geometry.data.rows import near_origin
from ...geometry.graph.heap import Heap, heap_of, set_key
from ...geometry.graph.union_find import components
from ...inputs.metrics import Metric
from ...neighbours.functions import find_neighbours
from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.sorting import sort_in_place
from ...runtime.threads import ALONE, LONGEST_PIECE_NS, SCATTERED_NS, Team
from ..tree.merges import Merges, linkage_matrix, new_merges, record
from .methods import ON_SQUARES, WARD, lance_williams, second_share, ward_factor

END = -1


class Graph(NamedTuple):
    """Half-edges 2e and 2e + 1 are edge e's. Each cluster has a linked list of those that it owns."""

    owners: Array
    following: Array
    heads: Array
    values: Array


def _distinct_edges(graph: Any, team: Team) -> Array:
    """Return each edge once, smaller end first, and without loops."""
    count = graph.shape[0]
    keys = np.minimum(graph.row, graph.col, dtype=np.int64) * count
    keys += np.maximum(graph.row, graph.col)
    keys = keys[(graph.data != 0) & (graph.row != graph.col)]
    sort_in_place(keys, team)
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return np.column_stack(np.divmod(keys, count))


def graph_edges(connectivity: Any, X: Any, metric: Metric, team: Team) -> tuple[Array, int]:
    """Return the edges, each once, and the number of components; every two get their shortest link."""
    count, graph = X.shape[0], scipy.sparse.coo_array(connectivity)
    if graph.shape != (count, count):
        raise ValueError(f"Wrong shape for connectivity matrix: {graph.shape} when X is {X.shape}")
    edges = [_distinct_edges(graph, team)]
    parts = components(edges[0], np.arange(count, dtype=np.int32), team)
    for part in range(1, parts.max() + 1):
        inside, before = np.flatnonzero(parts == part), np.flatnonzero(parts < part)
        queries = X[np.ix_(before, inside)] if metric.name == "precomputed" else X[before]
        found = find_neighbours(X[inside], queries, metric, 1, team)
        order = np.lexsort([found.distances[:, 0], parts[before]])
        closest = order[np.searchsorted(parts[before][order], np.arange(part))]
        edges.append(np.column_stack([before[closest], inside[found.rows[closest, 0]]]))
    return np.concatenate(edges), len(edges)


def link_along(
    edges: Array, method: int, X: Any, metric: Metric, weights: Array, team: Team
) -> Array:
    """Return the linkage matrix, in order of merging."""
    count, owners = X.shape[0], edges.reshape(-1).copy()
    weights = weights.copy() if weights.size else np.ones(count)
    values, points = metric.paired(X, edges, team), np.empty((count, 0))
    if method in ON_SQUARES:
        points = near_origin(X.toarray() if scipy.sparse.issparse(X) else X)
        values = values**2 * (2 / (1 / weights[edges]).sum(axis=1) if method == WARD else 1)
    graph = Graph(owners, np.empty_like(owners), np.full(count, END), values)
    merges, heap, marks = new_merges(count), heap_of(values, team), np.full(count, END)
    ALONE.run(_thread_lists, len(owners), SCATTERED_NS * len(owners), graph)
    steps = 1 + LONGEST_PIECE_NS // (SCATTERED_NS + points.shape[1])
    while merges.made[0] < count - 1:
        _merge_along(method, graph, heap, points, weights, marks, steps, merges)
    heights = np.sqrt(merges.heights) if method in ON_SQUARES else merges.heights
    return linkage_matrix(merges.ends, heights, count)


@kernel
def _thread_lists(first: int, last: int, graph: Graph) -> None:
    for half in range(first, last):
        owner = graph.owners[half]
        graph.following[half], graph.heads[owner] = graph.heads[owner], half


@kernel
def _merge_along(
    method: int,
    graph: Graph,
    heap: Heap,
    points: Array,
    weights: Array,
    marks: Array,
    steps: int,
    merges: Merges,
) -> None:
    """Merge until about `steps` half-edges have been visited: one merge at a hub may visit many."""
    owners, values = graph.owners, graph.values
    while steps > 0 and merges.made[0] < len(merges.heights):
        kept, gone, between = owners[2 * heap.items[0]], owners[2 * heap.items[0] + 1], heap.keys[0]
        record(merges, kept, gone, between)
        a, b, head = weights[kept], weights[gone], END
        for column in range(points.shape[1]):
            gap = points[gone, column] - points[kept, column]
            points[kept, column] += second_share(method, a, b) * gap
        for cluster in kept, gone:  # relink the live edges, one for each neighbour
            half = graph.heads[cluster]
            while half != END:
                edge, other, following = half >> 1, owners[half ^ 1], graph.following[half]
                if values[edge] < np.inf and other not in (kept, gone) and marks[other] == END:
                    marks[other], owners[half], graph.following[half], head = edge, kept, head, half
                elif values[edge] < np.inf:
                    if other not in (kept, gone):
                        twin = marks[other]
                        values[twin] = lance_williams(
                            method, values[twin], values[edge], between, a, b, weights[other]
                        )
                    values[edge] = np.inf
                    set_key(heap, edge, np.inf)
                half, steps = following, steps - 1
        graph.heads[kept], weights[kept] = head, a + b
        while head != END:
            edge, other = head >> 1, owners[head ^ 1]
            if method in ON_SQUARES:
                square = 0.0
                for column in range(points.shape[1]):
                    square += (points[kept, column] - points[other, column]) ** 2
                factor = ward_factor(a + b, weights[other]) if method == WARD else 1
                values[edge] = square * factor
            set_key(heap, edge, values[edge])
            marks[other], head = END, graph.following[head]
