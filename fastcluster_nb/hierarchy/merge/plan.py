"""From observations or distances to a linkage matrix, by the engine that suits them."""

import math

import numpy as np

from ...geometry.data.rows import DenseRows
from ...geometry.distance.condensed import check_matrix_fits, condensed_from_blocks, matrix_bytes
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.memory import available_bytes
from ...runtime.sorting import sort_in_place, stable_order, take_rows
from ...runtime.threads import SCATTERED_NS, Team
from ..spanning.reachability import single_linkage
from ..tree.merges import Merges, in_order_of_height, linkage_matrix, new_merges
from .clusters import Clusters, new_clusters
from .in_matrix import merge_by_matrix
from .methods import COMPLETE, INVERTING, ON_SQUARES, SINGLE
from .stages import FEW_CENTROIDS, merge_by_centroids, merge_by_members

#: Complete linkage needs no matrix up to this many columns.
COMPLETE_WIDTH = 4
#: Up to this many columns, centroids bound well enough to merge most rows before a matrix is made.
BOUNDING_WIDTH = 12
#: The rows for each cluster at which that matrix takes over, and the most clusters that it holds.
ROWS_PER_CLUSTER, MOST_CLUSTERS = 5, 20_000
#: A matrix of this many clusters is done sooner than their members are searched.
FEW_CLUSTERS = 1000


def _singletons(count: int, weights: Array) -> Clusters:
    weights = weights if weights.size else np.ones(count)
    return new_clusters(np.arange(count), weights, np.zeros(count))


def _finish(method: int, merges: Merges, team: Team) -> Array:
    ends, heights = merges[:2] if method in INVERTING else in_order_of_height(*merges[:2], team)
    heights = np.sqrt(heights) if method in ON_SQUARES else heights
    return linkage_matrix(ends, heights, len(heights) + 1)


def link_condensed(method: int, values: Array, count: int, weights: Array, team: Team) -> Array:
    """Overwrite `values`, which are squared for the methods that work on squares."""
    merges = new_merges(count)
    merge_by_matrix(method, values, _singletons(count, weights), merges, team)
    return _finish(method, merges, team)


def link_rows(method: int, space: Space, weights: Array, team: Team) -> Array:
    count, scale = space.count, space.scale
    if method == SINGLE and space.is_symmetric:
        return single_linkage(space, team)
    if not isinstance(space, DenseSpace) or space.norm.p < 1:
        values = condensed_from_blocks(space, team)
        if method in ON_SQUARES:
            team.run(lambda a, b: np.square(values[a:b], out=values[a:b]), len(values), len(values))
        return link_condensed(method, values, count, weights, team)
    data, merges = space.rows, new_merges(count)
    if count > FEW_CENTROIDS:
        points, clusters = _distinct_points(data, weights, merges, team)
    else:
        points, clusters = data.take(slice(None)), _singletons(count, weights)
    if method in ON_SQUARES or (method != COMPLETE and scale.is_square):
        merge_by_centroids(method, points, clusters, merges, team)
    else:
        fewest, on_sphere = _clusters_for_matrix(method, *points.shape), scale.radius is not None
        merge_by_members(method, space.norm, on_sphere, points, clusters, fewest, merges, team)
    if method == COMPLETE or scale.is_square:
        merges.heights[:] = scale.expand(merges.heights)
    elif scale.radius:
        merges.heights[:] *= scale.radius
    return _finish(method, merges, team)


def _clusters_for_matrix(method: int, count: int, width: int) -> int:
    if count <= FEW_CLUSTERS:
        return count
    if method == COMPLETE and width <= COMPLETE_WIDTH:
        return 1
    most = min(MOST_CLUSTERS, math.isqrt(available_bytes() // 8))  # a matrix in half the memory
    if width <= BOUNDING_WIDTH:
        return max(FEW_CLUSTERS, min(most, count // ROWS_PER_CLUSTER))
    if method == COMPLETE:
        check_matrix_fits(count)
    return count if method == COMPLETE or 2 * matrix_bytes(count) < available_bytes() else most


def _distinct_points(
    X: DenseRows, weights: Array, merges: Merges, team: Team
) -> tuple[Array, Clusters]:
    """Merge copies at height zero. Return the rest."""
    points, count = X.take(slice(None)), X.shape[0]
    points += 0.0  # minus zero is a copy of zero
    first = _first_copies(points, team)
    is_first = first == np.arange(count)
    if is_first.all():
        return points, _singletons(count, weights)
    copies, distinct = np.flatnonzero(~is_first), np.flatnonzero(is_first)
    merges.ends[: len(copies)] = np.column_stack([first[copies], copies])
    merges.heights[: len(copies)] = 0
    merges.made[0] = len(copies)
    totals = np.bincount(first, weights if weights.size else None)[distinct]
    return points[distinct], new_clusters(distinct, totals, np.zeros(len(distinct)))


def _first_copies(points: Array, team: Team) -> Array:
    """Return the first row that each row equals. A collision of hashes only leaves copies apart."""
    count, width = points.shape
    words, hashes, firsts = points.view(np.uint64), np.empty(count), np.arange(count)
    odd = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1

    def hash_rows(first: int, last: int) -> None:
        some = words[first:last]
        hashes[first:last] = np.einsum("ij,j->i", some ^ (some >> 32), odd)

    team.run(hash_rows, count, 3 * points.size)
    ascending = hashes.copy()
    sort_in_place(ascending, team)
    if (ascending[1:] != ascending[:-1]).all():
        return firsts
    order = stable_order(hashes, team)
    is_new = np.diff(take_rows(hashes, order, team), prepend=-1) != 0
    leaders = order[is_new][is_new.cumsum() - 1]

    def confirm(first: int, last: int) -> None:
        rows, others = order[first:last], leaders[first:last]
        firsts[rows] = np.where((points[rows] == points[others]).all(axis=1), others, rows)

    team.run(confirm, count, SCATTERED_NS * count + 3 * points.size)
    return firsts
