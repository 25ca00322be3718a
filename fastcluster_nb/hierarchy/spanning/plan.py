"""Single linkage, plain or of mutual reachability, as a minimum spanning tree."""

from collections.abc import Callable

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.condensed import condensed_from_points
from ...geometry.distance.norms import Norm
from ...geometry.graph.spanning import spanning_tree
from ...geometry.search.kdtree import RUN, build_tree
from ...geometry.search.nearest import nearest_in_space, nearest_in_tree, new_neighbours
from ...geometry.search.packets import TREE_WIDTH
from ...inputs.metrics import Metric
from ...runtime.arrays import Array
from ...runtime.threads import Team
from .in_matrix import spanning_edges_of

#: Neighbours that each point lists, itself included.
LISTED = 6
#: A matrix is done sooner than the tree for this many rows, and for as many more in each column, since
#: boxes prune ever less; but it stays within 150 MB.
FEW_ROWS, ROWS_PER_COLUMN, MOST_ROWS = 200, 80, 6000


def spanning_edges(
    X: DenseRows, metric: Metric, team: Team, min_samples: int = 1, alpha: float = 1.0
) -> tuple[Array, Array]:
    """Return rows and weights. An edge weighs its length over `alpha`, or either end's k-distance if more."""
    assert metric.norm is not None
    count, width = X.shape
    small = count <= min(FEW_ROWS + ROWS_PER_COLUMN * width, MOST_ROWS)

    def scaled(cores: Array) -> Array:
        return cores if alpha == 1 else metric.reduce(metric.expand(cores) * alpha)

    span = _span_matrix if small and (min_samples == 1 or width > TREE_WIDTH) else _span_tree
    ends, weights = span(X, metric.norm, min_samples, scaled, team)
    return ends, metric.expand(weights) / alpha


def _span_matrix(
    X: DenseRows, norm: Norm, min_samples: int, scaled: Callable[[Array], Array], team: Team
) -> tuple[Array, Array]:
    count, cores = X.shape[0], None
    if min_samples > 1:
        found = new_neighbours(count, 0)
        nearest_in_space(X, X, norm, min_samples, np.inf, found, team)
        cores = scaled(found.last)
    return spanning_edges_of(condensed_from_points(X.take(slice(None)), norm, team), count, cores)


def _span_tree(
    X: DenseRows, norm: Norm, min_samples: int, scaled: Callable[[Array], Array], team: Team
) -> tuple[Array, Array]:
    count, width = X.shape
    tree, listed = build_tree(X, RUN, team), min(LISTED, count)
    found, k = new_neighbours(count, listed), max(listed, min_samples)
    if width <= TREE_WIDTH:
        by_position = tree._replace(order=np.arange(count))
        nearest_in_tree(by_position, by_position, norm, k, np.inf, found, team)
    else:
        placed = dense_rows(X.take(tree.order))
        nearest_in_space(placed, placed, norm, k, np.inf, found, team)
    cores = found.last if min_samples == k else found.distances[:, min_samples - 1]
    return spanning_tree(tree, norm, found.distances, found.rows, scaled(cores), team)
