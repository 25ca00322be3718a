"""For some rows, the mean distance to their own cluster and to the nearest other one."""

from typing import Any

import numpy as np

from ..geometry.norms import Norm, true_distances
from ..geometry.pairwise import Blocks, all_distances, squares_to_own
from ..geometry.rows import IN_FLIGHT, DenseRows, Rows, dense_rows, subset
from ..geometry.tiles import DOUBLE_LANES, empty_double_tile, fill_double_tile, reduced_to_four
from ..kmeans.sums import cluster_means
from ..runtime.arrays import ALL_ONES, Array, aligned_empty, ceil_div, u64
from ..runtime.jit import helper, kernel
from ..runtime.memory import load, load_first, prefetch, store, store_first
from ..runtime.simd import splat, where
from ..runtime.threads import PerThread, Team
from ..runtime.vector import Lanes

#: Distances that NumPy handles at a time.
CHUNK = 2**16


def by_tiles(
    X: DenseRows,
    norm: Norm,
    on_sphere: bool,
    labels: Array,
    sizes: Array,
    queries: Array,
    team: Team,
) -> Array:
    """Measure each query against every row. Return the two means as the rows of an array."""
    means = np.empty((2, len(queries)))
    asking = X if len(queries) == len(labels) else subset(X, queries, team)
    scratch = PerThread(
        lambda: (
            empty_double_tile(X.shape[1]),
            aligned_empty((len(sizes), DOUBLE_LANES), np.float64),
        )
    )
    args = X, asking, norm, on_sphere, labels, labels[queries], sizes, means
    cost = len(queries) * (0.03 * X.size + 0.3 * len(labels))
    team.run(_sum_by_cluster, ceil_div(len(queries), DOUBLE_LANES), cost, *args, scratch=scratch)
    return means


@kernel
def _sum_by_cluster(
    first: int,
    last: int,
    X: DenseRows,
    queries: DenseRows,
    norm: Norm,
    on_sphere: bool,
    labels: Array,
    own: Array,
    sizes: Array,
    means: Array,
    scratch: Any,
) -> None:
    (tile, sums), zero, count = scratch, splat(0, np.float64, DOUBLE_LANES), len(labels)
    for start in range(first * DOUBLE_LANES, last * DOUBLE_LANES, DOUBLE_LANES):
        fill_double_tile(tile, queries, start)
        for cluster in range(len(sizes)):
            store(sums, (cluster, 0), zero)
        for at in range(0, count, 4):
            for row in range(at, at + 4):
                prefetch(X.values, (row, 0), IN_FLIGHT)
            a, b, c, d = reduced_to_four(norm, tile, X.values, at)
            _add(sums, labels, at, norm, on_sphere, a)
            _add(sums, labels, at + 1, norm, on_sphere, b)
            _add(sums, labels, at + 2, norm, on_sphere, c)
            _add(sums, labels, at + 3, norm, on_sphere, d)
        homes, inner, outer = (
            load_first(own, start, DOUBLE_LANES, len(own) - start),
            zero,
            zero + np.inf,
        )
        for cluster in range(len(sizes)):
            total = load(sums, (cluster, 0), DOUBLE_LANES)
            inner = where(homes == cluster, total / max(sizes[cluster] - 1, 1), inner)
            outer = where(homes == cluster, outer, min(outer, total / sizes[cluster]))
        store_first(means, (0, start), inner, len(own) - start)
        store_first(means, (1, start), outer, len(own) - start)


@helper
def _add(sums: Array, labels: Array, row: int, norm: Norm, on_sphere: bool, reduced: Lanes) -> None:
    if row < len(labels):
        at = labels[u64(row)], 0
        store(sums, at, load(sums, at, DOUBLE_LANES) + true_distances(norm, on_sphere, reduced))


def _from_means(to_clusters: Array, own: Array, sizes: Array) -> Array:
    """`to_clusters` counts a row's zero distance to itself, and is overwritten."""
    at = np.arange(len(own)), own
    inner = to_clusters[at] * sizes[own] / np.maximum(sizes[own] - 1, 1)
    to_clusters[at] = np.inf
    return np.array([inner, to_clusters.min(axis=1)])


def by_centroids(X: Rows, labels: Array, sizes: Array, queries: Array, team: Team) -> Array:
    """For squared distances, whose mean is that to the centroid plus the cluster's variance."""
    if isinstance(X, DenseRows) and not X.scales.size:
        X = dense_rows(X.values - X.take(slice(1)))  # or the centroids would round at a far origin
    centroids = cluster_means(X, ALL_ONES, labels, len(sizes), team)
    variances = np.bincount(labels, squares_to_own(X, centroids, labels, team)) / sizes
    means, step = np.empty((2, len(queries))), max(CHUNK // len(sizes), X.shape[1])

    def measure(first: int, last: int) -> None:
        for at in range(first * step, last * step, step):
            some, alone = queries[at : at + step], Team(1)
            squares = all_distances(subset(X, some, alone), centroids, alone, times=1.0)
            means[:, at : at + step] = _from_means(squares + variances, labels[some], sizes)

    team.run(measure, ceil_div(len(queries), step), 3 * len(queries) * len(sizes) + X.size)
    return means


def by_blocks(blocks: Blocks, labels: Array, sizes: Array, queries: Array) -> Array:
    order, parts = labels.argsort(stable=True), []
    places = order.argsort()
    for rows, block in blocks(queries, order):
        block[np.arange(len(rows)), places[rows]] = 0
        totals = np.add.reduceat(block, sizes.cumsum() - sizes, axis=1, dtype=np.float64)
        parts.append(_from_means(totals / sizes, labels[rows], sizes))
    return np.hstack(parts)
