"""Choosing how neighbours are found. Every way gives the same clusters."""

import contextlib

import numpy as np

from ...geometry.search.grid import GRID_WIDTH, build_grid
from ...geometry.search.index import Index
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.given import MatrixSpace
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.threads import Team
from .dbscan import NOISE, Neighbourhoods, Quorum, dbscan, quorum_of
from .in_grid import CrowdedCells, GridNeighbourhoods
from .in_lists import ListedNeighbourhoods
from .in_matrix import GraphNeighbourhoods
from .in_sweep import SweptNeighbourhoods
from .in_tree import TreeNeighbourhoods

#: The grid counts neighbours one by one, and the tree by whole nodes, which pays beyond this many.
MOST_COUNTED = 1000
#: Approximate lists hold at least this many rows, so that few clusters hang on a missed link.
LEAST_LISTED = 10


def cluster_by_density(
    index: Index,
    eps: float,
    min_samples: int,
    weights: Array,
    team: Team,
    numbers: Array | None = None,
) -> tuple[Array, Array]:
    """Return each row's cluster and whether it is core."""
    space = index.space
    if not zeros_are_noise(space, eps):
        quorum = quorum_of(weights, int(min_samples))
        if (lists := _lists(index, eps, min_samples, weights, team)) is not None:
            return dbscan(lists, quorum, team, numbers)
        if _suits_grid(space, quorum):
            with contextlib.suppress(CrowdedCells):
                # The neighbourhoods have no name here, so that `dbscan` can free them before it ends.
                return dbscan(_neighbourhoods(index, eps, True, team), quorum, team, numbers)
        return dbscan(_neighbourhoods(index, eps, False, team), quorum, team, numbers)
    labels, core = np.full(space.count, NOISE, np.intp), np.zeros(space.count, np.bool_)
    if (kept := space.directed()).size:
        weights = weights[kept] if weights.size else weights
        labels[kept], core[kept] = cluster_by_density(
            index.subset(kept, team), eps, min_samples, weights, team, numbers
        )
    return labels, core


def zeros_are_noise(space: Space, eps: float) -> bool:
    """Whether there are zero rows, and they are out of reach at their cosine distance of 1."""
    return bool(space.zeros.size) and eps < 1


def _lists(
    index: Index, eps: float, min_samples: int, weights: Array, team: Team
) -> Neighbourhoods | None:
    """With weights below 1, a list of `min_samples` could not tell whether a row is core."""
    if index.recall == 1 or weights.min(initial=1) < 1:
        return None
    space = index.space
    listed = index.approximately(space, max(int(min_samples), LEAST_LISTED), team)
    return listed and ListedNeighbourhoods(
        space, listed, float(space.scale.reach(float(eps))), team
    )


def _suits_grid(space: Space, quorum: Quorum) -> bool:
    usual = quorum.weights.mean() if quorum.weights.size else 1
    narrow = isinstance(space, DenseSpace) and space.width <= GRID_WIDTH
    return narrow and bool(quorum.enough <= MOST_COUNTED * usual)


def _neighbourhoods(index: Index, eps: float, try_grid: bool, team: Team) -> Neighbourhoods:
    space, radius = index.space, float(index.space.scale.reach(float(eps)))
    if isinstance(space, MatrixSpace):
        return GraphNeighbourhoods(space.matrix(team), radius, team)
    if isinstance(space, DenseSpace):
        if try_grid and (grid := build_grid(space.rows, space.norm, radius, team)) is not None:
            return GridNeighbourhoods(grid, space.norm, radius, team)
        if (tree := index.tree_for_radius(radius, team)) is not None:
            return TreeNeighbourhoods(tree, space.norm, radius, team)
    return SweptNeighbourhoods(index.sweep(team), index.copies(team)[0], radius, team)
