"""For some rows, the mean distance to their own cluster and to the nearest other one."""

from typing import Any

import numpy as np

from ...geometry.data.rows import IN_FLIGHT, DenseRows, Rows, dense_rows, subset
from ...geometry.distance.norms import Norm
from ...geometry.distance.pairwise import all_distances, squares_to_own
from ...geometry.distance.tiles import (
    DOUBLE_LANES,
    empty_double_tile,
    fill_double_tile,
    reduced_to_four,
)
from ...geometry.spaces.space import Space
from ...kmeans.backends.sums import cluster_means
from ...runtime.arrays import ALL_ONES, Array, aligned_empty, ceil_div, row_blocks, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, load_first, prefetch, store, store_first
from ...runtime.simd.operations import splat, where
from ...runtime.simd.vector import Lanes
from ...runtime.threads import ALONE, PerThread, Team
from .all_pairs import unreduced

#: Distances that NumPy handles at a time.
CHUNK = 2**16
#: A centroid that is this many times its cluster's spread from the origin rounds too coarsely.
FAR_OFF = 1e4


def _new_scratch(width: int, clusters: int) -> tuple[Array, Array]:
    return empty_double_tile(width), aligned_empty((clusters, DOUBLE_LANES), np.float64)


def _interleaved(labellings: list[Array], firsts: Array, team: Team) -> Array:
    """Return each row's cluster in every labelling. Each one's numbers start at its `firsts`."""
    clusters = np.empty((len(labellings[0]), len(labellings)), np.int32)

    def interleave(first: int, last: int) -> None:
        step = 1 + CHUNK // len(labellings)
        for at in range(first, last, step):
            rows = slice(at, min(at + step, last))
            np.add(np.array([each[rows] for each in labellings]).T, firsts, out=clusters[rows])

    team.run(interleave, len(clusters), clusters.size)
    return clusters


def by_tiles(
    X: DenseRows, norm: Norm, on_sphere: bool, labellings: list[Array], queries: Array, team: Team
) -> Array:
    """Measure each query against every row, once for all `labellings`; give each its two means."""
    sizes = [np.bincount(labels) for labels in labellings]
    firsts = np.cumsum([0, *map(len, sizes)], dtype=np.int32)
    clusters = _interleaved(labellings, firsts[:-1], team)
    means = np.empty((len(labellings), 2, len(queries)))
    asking = X if len(queries) == len(clusters) else subset(X, queries, team)
    scratch = PerThread(_new_scratch, X.shape[1], firsts[-1])
    own = clusters[queries].T.copy()
    args = X, asking, norm, on_sphere, clusters, own, firsts, np.concatenate(sizes), means
    cost = len(queries) * (0.03 * X.size + 0.2 * clusters.size)
    with team.stage("Silhouettes", cost):
        team.run(
            _sum_by_cluster, ceil_div(len(queries), DOUBLE_LANES), cost, *args, scratch=scratch
        )
    return means


@kernel
def _sum_by_cluster(
    first: int,
    last: int,
    X: DenseRows,
    queries: DenseRows,
    norm: Norm,
    on_sphere: bool,
    clusters: Array,
    own: Array,
    firsts: Array,
    sizes: Array,
    means: Array,
    scratch: Any,
) -> None:
    (tile, sums), zero = scratch, splat(0, np.float64, DOUBLE_LANES)
    for start in range(first * DOUBLE_LANES, last * DOUBLE_LANES, DOUBLE_LANES):
        fill_double_tile(tile, queries, start)
        for cluster in range(len(sizes)):
            store(sums, (cluster, 0), zero)
        for at in range(0, len(clusters), 4):
            for row in range(at, at + 4):
                prefetch(X.values, (row, 0), IN_FLIGHT)
            a, b, c, d = reduced_to_four(norm, tile, X.values, at)
            _add(sums, clusters, at, norm, on_sphere, a)
            _add(sums, clusters, at + 1, norm, on_sphere, b)
            _add(sums, clusters, at + 2, norm, on_sphere, c)
            _add(sums, clusters, at + 3, norm, on_sphere, d)
        left = own.shape[1] - start
        for labelling in range(len(own)):
            homes = load_first(own, (labelling, start), DOUBLE_LANES, left)
            inner, outer = zero, zero + np.inf
            for cluster in range(firsts[labelling], firsts[labelling + 1]):
                total = load(sums, (cluster, 0), DOUBLE_LANES)
                inner = where(homes == cluster, total / max(sizes[cluster] - 1, 1), inner)
                outer = where(homes == cluster, outer, min(outer, total / sizes[cluster]))
            store_first(means, (labelling, 0, start), inner, left)
            store_first(means, (labelling, 1, start), outer, left)


@helper
def _add(
    sums: Array, clusters: Array, row: int, norm: Norm, on_sphere: bool, reduced: Lanes
) -> None:
    if row < len(clusters):
        distances = unreduced(norm, on_sphere, reduced)
        labelling = 0
        while True:
            at = clusters[u64(row), u64(labelling)], 0
            store(sums, at, load(sums, at, DOUBLE_LANES) + distances)
            labelling += 1
            if labelling == clusters.shape[1]:
                break


def _from_means(to_clusters: Array, own: Array, sizes: Array) -> Array:
    """`to_clusters` counts a row's zero distance to itself, and is overwritten."""
    at = np.arange(len(own)), own
    inner = to_clusters[at] * sizes[own] / np.maximum(sizes[own] - 1, 1)
    to_clusters[at] = np.inf
    return np.array([inner, to_clusters.min(axis=1)])


def by_centroids(X: Rows, zeros: Array, labels: Array, queries: Array, team: Team) -> Array:
    """For squared distances, whose mean is that to the centroid plus the cluster's variance.

    Under cosine, each of the `zeros` counts as a unit vector along an axis of its own.
    """
    sizes, own_axes = np.bincount(labels), np.zeros(len(labels))
    centroids = cluster_means(X, ALL_ONES, labels, len(sizes), team)
    own_axes[zeros] = 1
    variances = np.bincount(labels, squares_to_own(X, centroids, labels, team) + own_axes) / sizes
    lengths = np.einsum("ij,ij->i", centroids, centroids)
    far = np.flatnonzero((variances > 0) & (lengths > FAR_OFF**2 * variances))
    far = far if isinstance(X, DenseRows) else far[:0]
    remainders = _remainders(X, centroids, labels, far, team)
    variances[far] -= np.einsum("ij,ij->i", remainders, remainders)
    means, step = np.empty((2, len(queries))), max(CHUNK // len(sizes), X.shape[1])

    def measure(first: int, last: int) -> None:
        for at in range(first * step, last * step, step):
            some = queries[at : at + step]
            squares = all_distances(subset(X, some, ALONE), centroids, ALONE, times=1.0)
            for part in row_blocks(len(some) if far.size else 0, remainders.size):
                gaps = X.take(some[part])[:, None] - centroids[far] - remainders
                squares[part, far] = np.einsum("ijk,ijk->ij", gaps, gaps)
            squares += variances
            if zeros.size:  # a zero row is one farther from all others, and not apart from itself
                squares += own_axes[some, None]
                squares[np.arange(len(some)), labels[some]] -= (
                    2 * own_axes[some] / sizes[labels[some]]
                )
            means[:, at : at + step] = _from_means(squares, labels[some], sizes)

    cost = len(queries) * (len(sizes) * (3 + 0.1 * X.size / len(labels)) + 2 * remainders.size)
    with team.stage("Silhouettes", cost):
        team.run(measure, ceil_div(len(queries), step), cost)
    return means


def _remainders(X: Rows, centroids: Array, labels: Array, far: Array, team: Team) -> Array:
    """Return what rounding took from the centroids of the `far` clusters."""
    if not far.size:
        return centroids[:0]
    rows = np.flatnonzero(np.isin(labels, far))
    gaps = dense_rows(X.take(rows) - centroids[labels[rows]])
    return cluster_means(
        gaps, ALL_ONES, far.searchsorted(labels[rows]).astype(labels.dtype), len(far), team
    )


def by_blocks(space: Space, labels: Array, queries: Array, team: Team) -> Array:
    order, sizes, parts = labels.argsort(stable=True), np.bincount(labels), []
    with team.stage("Silhouettes", steps=len(queries)):
        for rows, block in space.blocks(queries, order, team):
            totals = np.add.reduceat(block, sizes.cumsum() - sizes, axis=1, dtype=np.float64)
            parts.append(_from_means(totals / sizes, labels[rows], sizes))
            team.advance(len(rows))
    return np.hstack(parts)
