"""The spanning tree of mutual reachability, from any kind of input."""

from typing import Any

import numpy as np
import scipy.sparse

from ...geometry.data.rows import DenseRows
from ...geometry.distance.condensed import condensed_from_blocks, row_offsets
from ...geometry.distance.pairwise import Blocks
from ...inputs.metrics import Metric
from ...neighbours.functions import core_distances
from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.sorting import sort_in_place, stable_order, take_rows
from ...runtime.threads import ALONE, SCATTERED_NS, Team
from ..tree.merges import Merges, in_order_of_height, linkage_matrix, new_merges, record
from .plan import spanning_edges


def reachability_tree(
    X: Any, metric: Metric, min_samples: int, alpha: float, max_distance: float, team: Team
) -> Array:
    edges = reachability_edges(X, metric, min_samples, alpha, max_distance, team)
    return linkage_matrix(*in_order_of_height(*edges, team), X.shape[0], keep_sides=True)


def reachability_edges(
    X: Any, metric: Metric, min_samples: int, alpha: float, max_distance: float, team: Team
) -> tuple[Array, Array]:
    """Return the ends and lengths of edges among which is a minimum spanning forest.

    Two rows are as far apart as their distance over `alpha`, or as either's k-distance if more.
    """
    data = metric.embed(X, team)
    if isinstance(data, DenseRows):
        ends, weights = spanning_edges(data, metric, team, min_samples, alpha)
        _point_away_from_first_row(ends)
    elif metric.name == "precomputed" and scipy.sparse.issparse(X):
        ends, weights = _stored_edges(X, min_samples, alpha, max_distance, team)
    else:
        blocks = metric.blocks(data, data, team)
        ends, weights = _prim(blocks, core_distances(X, min_samples, metric, team), alpha)
    return ends, weights


def _point_away_from_first_row(ends: Array) -> None:
    """Order each edge's ends as Prim's algorithm would, which is what numbers scikit-learn's clusters.

    Leaves are peeled off one by one; the XOR of a leaf's edges is the one that it has left.
    """
    tallies = np.zeros((3, len(ends) + 1), np.int32)
    for step in _tally_edges, _peel_leaves:
        ALONE.run(step, len(ends), SCATTERED_NS * len(ends), ends, *tallies)


@kernel
def _tally_edges(
    first: int, last: int, ends: Array, degrees: Array, edges: Array, others: Array
) -> None:
    for edge in range(first, last):
        for side in range(2):
            row = ends[edge, side]
            degrees[row] += 1
            edges[row] ^= edge
            others[row] ^= ends[edge, 1 - side]


@kernel
def _peel_leaves(
    first: int, last: int, ends: Array, degrees: Array, edges: Array, others: Array
) -> None:
    for start in range(first + 1, last + 1):
        row = start
        while row and degrees[row] == 1:
            edge, parent = edges[row], others[row]
            ends[edge, 0], ends[edge, 1], degrees[row] = parent, row, 0
            degrees[parent] -= 1
            edges[parent] ^= edge
            others[parent] ^= row
            row = parent


def _prim(blocks: Blocks, cores: Array, alpha: float) -> tuple[Array, Array]:
    count = len(cores)
    values, offsets = condensed_from_blocks(blocks, count), row_offsets(count)
    merges, outside = new_merges(count), np.arange(count)
    best, sources = np.full(count, np.inf), np.zeros(count, np.int64)
    args = values, offsets, cores, alpha, outside, best, sources, merges
    ALONE.run(_grow, count - 1, 10 * len(values), *args)
    return merges.ends, merges.heights


@kernel
def _grow(
    first: int,
    last: int,
    values: Array,
    offsets: Array,
    cores: Array,
    alpha: float,
    rows: Array,
    best: Array,
    sources: Array,
    merges: Merges,
) -> None:
    """`rows[:joined]` are in the tree, the newest last; each other row has its `best` edge to it."""
    for joined in range(first + 1, last + 1):
        newest, pick = rows[joined - 1], joined
        for at in range(joined, len(rows)):
            row = rows[at]
            distance = values[offsets[min(row, newest)] + max(row, newest)]
            weight = max(distance / alpha, cores[row], cores[newest])
            if weight < best[row]:
                best[row], sources[row] = weight, newest
            if (best[row], row) < (best[rows[pick]], rows[pick]):
                pick = at
        rows[joined], rows[pick] = rows[pick], rows[joined]
        record(merges, sources[rows[joined]], rows[joined], best[rows[joined]])


def _stored_edges(
    graph: Any, min_samples: int, alpha: float, max_distance: float, team: Team
) -> tuple[Array, Array]:
    """As in scikit-learn, a row's k-distance is its k-th smallest stored value."""
    sizes, stored = np.diff(graph.indptr), graph.tocoo()
    if sizes.min() < min_samples and not max_distance:
        raise ValueError(
            f"There exists points with fewer than {min_samples} neighbors. Store more distances, or give a "
            "`max_distance` in `metric_params` for those that are missing."
        )
    order, enough = stable_order(stored.data.astype(np.float64), team), sizes >= min_samples
    rank_bits = len(order).bit_length()
    by_row = take_rows(stored.row, order, team).astype(np.int64) << rank_bits
    by_row |= np.arange(len(order))
    sort_in_place(by_row, team)
    ranks = by_row[graph.indptr[:-1][enough] + min_samples - 1] % 2**rank_bits
    cores = np.full(len(sizes), max_distance, np.float64)
    cores[enough] = stored.data[order[ranks]]
    reach = np.maximum(cores.repeat(sizes), take_rows(cores, stored.col, team))
    ends = np.column_stack([stored.row, stored.col]).astype(np.int32)
    return ends, np.maximum(stored.data / alpha, reach)
