"""Single linkage, plain or of mutual reachability, as a minimum spanning tree."""

import numpy as np

from ..geometry.kdtree import RUN, build_tree
from ..geometry.packets import PROBED_WIDTH, TREE_WIDTH
from ..geometry.rows import DenseRows, dense_rows
from ..geometry.spanning import spanning_tree
from ..metrics import Metric
from ..neighbours.search import nearest_in_space, nearest_in_tree, new_neighbours
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .matrix import condensed_from_points
from .single_matrix import spanning_edges_of

#: Neighbours that each point lists, itself included.
LISTED = 6
#: A matrix over this many rows is done sooner than the tree: anywhere, and where boxes prune nothing.
FEW_ROWS, FEW_WIDE_ROWS = 400, 4096


def spanning_edges(
    X: DenseRows, metric: Metric, team: Team, min_samples: int = 1, alpha: float = 1.0
) -> tuple[Array, Array]:
    """Return rows and weights. An edge weighs its length over `alpha`, or either end's k-distance if more."""
    assert metric.norm is not None
    count, width = X.shape
    if min_samples == 1 and count <= (FEW_WIDE_ROWS if width > PROBED_WIDTH else FEW_ROWS):
        values = condensed_from_points(X.take(slice(None)), metric.norm, team)
        ends, weights = spanning_edges_of(values, count)
        return ends, metric.expand(weights) / alpha
    tree, listed = build_tree(X, RUN, team), min(LISTED, count)
    found, k = new_neighbours(count, listed), max(listed, min_samples)
    if width <= TREE_WIDTH:
        by_position = tree._replace(order=np.arange(count))
        nearest_in_tree(by_position, by_position, metric.norm, k, np.inf, found, team)
    else:
        placed = dense_rows(X.take(tree.order))
        nearest_in_space(placed, placed, metric.norm, k, np.inf, found, team)
    cores = found.last if min_samples == k else found.distances[:, min_samples - 1]
    if alpha != 1:
        cores = metric.reduce(metric.expand(cores) * alpha)
    ends, weights = spanning_tree(tree, metric.norm, found.distances, found.rows, cores, team)
    return ends, metric.expand(weights) / alpha
