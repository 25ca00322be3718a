"""The minimum spanning tree of a space, by the route that suits it. All distances here are reduced."""

from collections.abc import Callable

import numpy as np

from ...geometry.graph.boruvka import spanning_by_boruvka
from ...geometry.graph.exchange import kruskal, spanning_by_exchange
from ...geometry.search.approximate import swept_rows
from ...geometry.search.cores import reduced_cores
from ...geometry.search.found import Neighbours, cut_short, new_neighbours
from ...geometry.search.index import Index
from ...geometry.search.plan import PROBED_WIDTH, TREE_WIDTH
from ...geometry.spaces.dense import RIGHT_ANGLE, DenseSpace, SpaceWithZeros
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.sorting import take_rows
from ...runtime.threads import Team
from .direction import point_away_from
from .in_matrix import spanning_edges_of

#: Neighbours that each row lists, itself included, for the tree and for sweeps.
LISTED_IN_TREE, LISTED_IN_SWEEP = 6, 8
#: Approximate lists are longer, since no full sweep follows them.
LEAST_APPROXIMATE, MOST_APPROXIMATE = 12, 32
#: A matrix is done sooner than the tree or tiles for this many rows, and than blocks for this many.
FEW_ROWS, MOST_ROWS = 400, 1200
#: Where a pair takes this long, measuring it only once is worth a matrix of this many rows.
COSTLY_NS, MOST_COSTLY_ROWS = 6, 3000
#: Stands for an infinite distance, which the matrix route cannot take.
HUGE = np.finfo(np.float64).max


def spanning_edges(
    index: Index,
    team: Team,
    min_samples: int = 1,
    stretch: Callable[[Array], Array] = np.asarray,
    cores: Array | None = None,
    directed: bool = False,
) -> tuple[Array, Array, Array]:
    """Return the tree's ends and weights, and each row's core distance, unless that is given.

    An edge weighs its length, or the `stretch` of either end's core distance if that is more. If
    `directed`, edges point away from the first row.
    """
    space, k = index.space, min_samples if cores is None else 1
    if space.count <= _rows_for_matrix(space, k):
        ends, weights, cores = _in_matrix(space, k, stretch, cores, team)
    elif isinstance(space, SpaceWithZeros):
        cores = reduced_cores(index, k, team) if cores is None else cores
        ends, weights = _with_zeros(index, stretch(cores), team)
    elif near := index.approximately(space, max(k, LEAST_APPROXIMATE), team):
        cores = _kth(near, k) if cores is None else cores
        listed, most = cut_short(near, MOST_APPROXIMATE, np.inf), swept_rows(space.count)
        ends, weights = spanning_by_exchange(index, listed, stretch(cores), team, most)
    elif index.tree_for_nearest(max(k, LISTED_IN_TREE), team) is not None:
        return _in_tree(index, k, stretch, cores, directed, team)
    else:
        exact, kept = (
            index if index.recall == 1 else Index(space),
            min(LISTED_IN_SWEEP, space.count),
        )
        listed = exact.nearest_reduced(None, max(k, kept), kept, team)
        cores = _kth(listed, k) if cores is None else cores
        ends, weights = spanning_by_exchange(exact, listed, stretch(cores), team)
    if directed:
        point_away_from(0, ends)
    return ends, weights, cores


def _in_tree(
    index: Index,
    k: int,
    stretch: Callable[[Array], Array],
    cores: Array | None,
    directed: bool,
    team: Team,
) -> tuple[Array, Array, Array]:
    """Rows go by their positions in the tree until the end, so that neighbours are near in memory."""
    space, tree = index.space, index.tree(team)
    assert isinstance(space, DenseSpace)
    found = new_neighbours(space.count, kept := min(LISTED_IN_TREE, space.count))
    by_position = tree._replace(order=np.arange(space.count))
    index.nearest_by_tree(by_position, space, max(k, kept), np.inf, found, team)
    if cores is not None:
        placed = cores[tree.order]
    elif k == 1:
        cores = placed = np.zeros(space.count)
    else:
        cores = np.empty(space.count)
        cores[tree.order] = placed = _kth(found, k)
    ends, weights = spanning_by_boruvka(
        tree, space.norm, found.distances, found.rows, stretch(placed), team
    )
    if directed:
        point_away_from(int(tree.order.argmin()), ends)
    return (
        take_rows(tree.order.astype(np.int32), ends.reshape(-1), team).reshape(-1, 2),
        weights,
        cores,
    )


def _rows_for_matrix(space: Space, k: int) -> int:
    is_euclidean = isinstance(space, DenseSpace) and space.norm.p == 2
    if space.pair_ns > COSTLY_NS and not (is_euclidean or isinstance(space, SpaceWithZeros)):
        return MOST_COSTLY_ROWS
    if not isinstance(space, DenseSpace):
        return MOST_ROWS
    if space.width <= TREE_WIDTH:
        return FEW_ROWS if k == 1 else 0
    return (
        FEW_ROWS
        if is_euclidean and space.width > PROBED_WIDTH
        else min(MOST_ROWS, 80 * space.width)
    )


def _kth(found: Neighbours, k: int) -> Array:
    return found.last if k > found.rows.shape[1] else found.distances[:, k - 1].copy()


def _in_matrix(
    space: Space, k: int, stretch: Callable[[Array], Array], cores: Array | None, team: Team
) -> tuple[Array, Array, Array]:
    rows, matrix = np.arange(space.count), space.square(team)
    if cores is None:
        cores = (
            np.partition(matrix, k - 1, axis=1)[:, k - 1].copy() if k > 1 else np.zeros(len(rows))
        )
    if not isinstance(space, DenseSpace):
        np.minimum(matrix, HUGE, out=matrix)
    floors = np.minimum(stretch(cores), HUGE)
    ends, weights = spanning_edges_of(matrix.reshape(-1), len(rows), floors, rows * len(rows))
    return ends, np.where(weights < HUGE, weights, np.inf), cores


def _with_zeros(index: Index, cores: Array, team: Team) -> tuple[Array, Array]:
    """All paths through zero rows can go through one."""
    space = index.space
    rows, hub = space.directed(), space.zeros[cores[space.zeros].argmin()]
    ends = np.column_stack([np.full(space.count, hub), np.arange(space.count)])
    weights = np.maximum(cores, max(RIGHT_ANGLE, cores[hub]))
    if len(rows) > 1:
        inner, lengths, _ = spanning_edges(index.subset(rows, team), team, cores=cores[rows])
        ends, weights = np.vstack([rows[inner], ends]), np.concatenate([lengths, weights])
    return kruskal(ends, weights, space.count, team)[:2]
