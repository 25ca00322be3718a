"""From observations or distances to a linkage matrix, by the route that suits them.

The route depends on the input alone, never on free memory, since routes break ties differently.
"""

import math

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.condensed import (
    check_matrix_fits,
    condensed_from_blocks,
    condensed_from_points,
)
from ...geometry.distance.norms import Euclidean
from ...geometry.search.copies import first_copies
from ...geometry.search.index import Index
from ...geometry.search.plan import TREE_WIDTH
from ...geometry.spaces.dense import RIGHT_ANGLE, DenseSpace, SpaceWithZeros
from ...geometry.spaces.scale import Roots, Scale
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array, row_blocks
from ...runtime.threads import Team
from ..spanning.reachability import single_linkage
from ..tree.merges import Merges, in_order_of_height, linkage_matrix, new_merges
from .centroids import new_centroids
from .clusters import Clusters, new_clusters
from .in_matrix import merge_by_matrix
from .methods import AVERAGE, COMPLETE, INVERTING, ON_SQUARES, SINGLE, WARD, WEIGHTED
from .stages import MatrixSizes, merge_by_members, merge_in_tree
from .wide import merge_wide

#: A matrix is done sooner than centroids are searched up to this many rows: in a tree, and in tiles.
FEW_FOR_TREE, FEW_FOR_TILES = 500, 1200
#: Or this many rows for each column: the matrix is then no larger than the points, whose distances
#: are often too alike for quantised rows to tell apart.
ROWS_PER_COLUMN = 2
#: A matrix is done sooner than members are searched, up to this many clusters.
FEW_CLUSTERS = 1000
#: Complete linkage needs no matrix up to this many columns.
COMPLETE_WIDTH = 4
#: Up to this many columns, centroids bound well enough to merge most rows before a matrix is made.
BOUNDING_WIDTH = 12
#: The rows for each cluster at which that matrix takes over, and the most clusters that it holds.
ROWS_PER_CLUSTER, MOST_CLUSTERS = 5, 10_000
#: In more columns the bounds save little, so the averages allow a larger matrix: 3.6 GB.
MOST_WIDE_CLUSTERS = 30_000


def link_condensed(method: int, values: Array, count: int, weights: Array, team: Team) -> Array:
    """Overwrite `values`, which are squared for the methods that work on squares."""
    merges, (weights, unit) = new_merges(count), _from_one(weights)
    merge_by_matrix(method, values, new_clusters(np.arange(count), weights, team), merges, team)
    scale = Roots(Euclidean()) if method in ON_SQUARES else Scale()
    return _as_linkage_matrix(method, merges, scale, unit, team)


def link_rows(method: int, space: Space, weights: Array, team: Team) -> Array:
    if method == SINGLE and space.is_symmetric:
        return single_linkage(space, team)
    dense = space.whole if isinstance(space, SpaceWithZeros) else space
    if not isinstance(dense, DenseSpace) or dense.norm.p < 1:
        values = condensed_from_blocks(space, team)
        if method in ON_SQUARES:
            team.run(lambda a, b: np.square(values[a:b], out=values[a:b]), len(values), len(values))
        return link_condensed(method, values, space.count, weights, team)
    merges, (weights, unit) = new_merges(space.count), _from_one(weights)
    points, clusters = _distinct_points(dense.rows, space.zeros, weights, merges, team)
    _merge_points(method, dense, points, clusters, merges, team)
    return _as_linkage_matrix(method, merges, space.scale, unit, team)


def _from_one(weights: Array) -> tuple[Array, float]:
    """Rescale weights exactly, so that the least is about one and Ward's values stay in range."""
    if not weights.size:
        return weights, 1.0
    unit = 4.0 ** (math.frexp(weights.min())[1] // 2)
    return weights / unit, unit


def _averages_true_distances(method: int, scale: Scale) -> bool:
    return method in (AVERAGE, WEIGHTED) and not scale.is_square


def _as_linkage_matrix(method: int, merges: Merges, scale: Scale, unit: float, team: Team) -> Array:
    """The one place where values become heights. On a sphere, true distances are angles till now."""
    ends, values = merges[:2] if method in INVERTING else in_order_of_height(*merges[:2], team)
    if _averages_true_distances(method, scale):
        heights = values * (scale.radius or 1.0)
    else:
        heights = scale.expand(values) * (math.sqrt(unit) if method == WARD else 1.0)
    return linkage_matrix(ends, heights, len(heights) + 1)


def _merge_points(
    method: int, space: DenseSpace, points: Array, clusters: Clusters, merges: Merges, team: Team
) -> None:
    (count, width), norm, on_sphere = points.shape, space.norm, bool(space.scale.radius)
    rooted = _averages_true_distances(method, space.scale)
    if method == COMPLETE or rooted:
        sizes = _matrix_sizes(method, count, width)
        check_matrix_fits(sizes.usual)
        if count > sizes.usual:
            centroids = new_centroids(method, points)
            return merge_by_members(centroids, norm, on_sphere, clusters, sizes, merges, team)
    elif count > FEW_FOR_TREE:
        if _tree_prunes(points, team):
            return merge_in_tree(new_centroids(method, points), clusters, merges, team)
        if count > max(FEW_FOR_TILES, ROWS_PER_COLUMN * width):
            return merge_wide(new_centroids(method, points), clusters, merges, team)
    values = condensed_from_points(points, norm, team, rooted, on_sphere)
    return merge_by_matrix(method, values, clusters, merges, team)


def _tree_prunes(points: Array, team: Team) -> bool:
    index = Index(DenseSpace(dense_rows(points), Euclidean(), Scale()))
    return points.shape[1] <= TREE_WIDTH or index.tree_for_nearest(2, team) is not None


def _matrix_sizes(method: int, count: int, width: int) -> MatrixSizes:
    if count <= FEW_CLUSTERS:
        return MatrixSizes(count, count)
    if method == COMPLETE and width <= COMPLETE_WIDTH:
        return MatrixSizes(1, 1)
    if width <= BOUNDING_WIDTH:
        usual = max(FEW_CLUSTERS, min(MOST_CLUSTERS, count // ROWS_PER_CLUSTER))
        return MatrixSizes(usual, MOST_CLUSTERS)
    size = count if method == COMPLETE else min(count, MOST_WIDE_CLUSTERS)
    return MatrixSizes(size, size)


def _distinct_points(
    X: DenseRows, zeros: Array, weights: Array, merges: Merges, team: Team
) -> tuple[Array, Clusters]:
    """Merge copies, and return the rest as float64 points.

    Under cosine, the `zeros` are at right angles to all rows and to one another. So they may merge
    first, at that height, and then act as one unit vector along an axis of their own.
    """
    count, width = X.shape
    rows: Array = np.arange(count, dtype=np.int32)
    firsts = first_copies(X, team) if count > FEW_FOR_TREE or zeros.size else rows
    if (copies := np.flatnonzero(firsts != rows)).size:
        merges.ends[: len(copies)] = np.column_stack([firsts[copies], copies])
        merges.heights[: len(copies)] = RIGHT_ANGLE * np.isin(copies, zeros)
        merges.made[0], rows = len(copies), np.flatnonzero(firsts == rows)
        weights = np.bincount(firsts, weights if weights.size else None)[rows]
    points = np.empty((len(rows), width + bool(zeros.size)))
    team.run(_copy_rows, len(rows), 2 * points.size, X, rows, points)
    clusters = new_clusters(rows, weights, team)
    if zeros.size:
        points[:, width] = is_zero = rows == zeros[0]
        clusters.heights[is_zero] = RIGHT_ANGLE
    return points, clusters


def _copy_rows(first: int, last: int, X: DenseRows, rows: Array, points: Array) -> None:
    for some in row_blocks(last - first, X.shape[1]):
        points[first:last][some, : X.shape[1]] = X.take(rows[first:last][some])
