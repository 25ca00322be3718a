"""Choosing how neighbours are found. Every way gives the same clusters."""

from typing import Any

import numpy as np

from ...geometry.data.rows import DenseRows, SparseRows
from ...geometry.distance.pairwise import row_norms
from ...geometry.search.grid import GRID_WIDTH, build_grid
from ...geometry.search.nearest import MISSING
from ...geometry.search.packets import search_tree
from ...inputs.metrics import Metric
from ...inputs.validation import as_rows
from ...neighbours.functions import find_neighbours
from ...runtime.arrays import Array
from ...runtime.threads import Team
from .dbscan import NOISE, Neighbourhoods, dbscan, quorum_of
from .in_grid import GridNeighbourhoods
from .in_matrix import BlockNeighbourhoods, GraphNeighbourhoods
from .in_tiles import TileNeighbourhoods
from .in_tree import TreeNeighbourhoods


def neighbourhoods_of(data: Any, metric: Metric, eps: float, team: Team) -> Neighbourhoods:
    """Prepare to search the result of `metric.embed`."""
    if metric.name == "precomputed":
        return GraphNeighbourhoods(as_rows(data), eps, team)
    if not isinstance(data, DenseRows):
        limit = float(metric.reduce(eps)) if isinstance(data, SparseRows) else eps
        blocks = metric.blocks(data, data, team, reduce_sparse=True)
        return BlockNeighbourhoods(blocks, data.shape[0], limit)
    assert metric.norm is not None
    norm, radius = metric.norm, float(metric.reduce(eps))
    if data.shape[1] <= GRID_WIDTH and (grid := build_grid(data, norm, radius, team)) is not None:
        return GridNeighbourhoods(grid, norm, radius, team)
    if (tree := search_tree(data, norm, lambda probes: radius, team)) is not None:
        return TreeNeighbourhoods(tree, norm, radius, team)
    return TileNeighbourhoods(data, radius, team)


def cluster_by_density(
    X: Any,
    metric: Metric,
    eps: float,
    min_samples: int,
    weights: Array,
    team: Team,
    numbers: Array | None = None,
) -> tuple[Array, Array]:
    """Return each row's cluster and whether it is core, for a checked matrix."""
    kept = rows_with_direction(X, metric, eps, team)
    if kept is None:
        quorum = quorum_of(weights, int(min_samples))
        # The neighbourhoods have no name here, so that `dbscan` can free them before it ends.
        return dbscan(
            neighbourhoods_of(metric.embed(X, team), metric, float(eps), team),
            quorum,
            team,
            numbers,
        )
    labels, core = np.full(X.shape[0], NOISE, np.intp), np.zeros(X.shape[0], np.bool_)
    if kept.size:
        weights = weights[kept] if weights.size else weights
        labels[kept], core[kept] = cluster_by_density(
            X[kept], metric, eps, min_samples, weights, team, numbers
        )
    return labels, core


def nearest_cores(
    X: Any, cores: Any, clusters: Array, metric: Metric, eps: float, team: Team
) -> tuple[Array, Array]:
    """Return the cluster of each row's nearest core within `eps`, or noise, and its distance."""
    labels, distances = np.full(X.shape[0], NOISE, np.intp), np.full(X.shape[0], np.inf)
    kept = rows_with_direction(X, metric, eps, team)
    if len(clusters) and (kept is None or kept.size):
        asked = slice(None) if kept is None else kept
        found = find_neighbours(cores, X[asked], metric, 1, team, within=eps)
        reached = found.rows[:, 0] != MISSING
        labels[asked] = np.where(reached, clusters[found.rows[:, 0]], NOISE)
        distances[asked] = np.where(reached, found.distances[:, 0], np.inf)
    return labels, distances


def rows_with_direction(X: Any, metric: Metric, eps: float, team: Team) -> Array | None:
    """List the rows that are not zero, if some are and can be set aside as noise.

    By convention a zero row is at cosine distance 1 from everything.
    """
    if metric.name != "cosine" or eps >= 1:
        return None
    kept = np.flatnonzero(row_norms(as_rows(X), team))
    return kept if len(kept) < X.shape[0] else None
