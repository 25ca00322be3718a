"""Choosing how OPTICS walks. Every route gives the same order."""

from typing import Any, NamedTuple

import numpy as np

from ....geometry.data.rows import SparseRows, dense_rows
from ....geometry.search.copies import first_copies
from ....geometry.search.found import Balls
from ....geometry.search.index import Index
from ....geometry.search.sweep import BlockSweep
from ....geometry.spaces.dense import DenseSpace
from ....geometry.spaces.given import FormulaSpace, MatrixSpace
from ....geometry.spaces.space import Space
from ....runtime.arrays import Array
from ....runtime.sampling import spread_rows
from ....runtime.threads import Team
from .frontier import UNREACHED, Frontier
from .in_sweep import Offers, walk_sweep
from .in_tree import margin, walk_tree

#: Neighbours that are listed beyond `min_samples`, which put sweeps off, and the most in all.
SPARE_NEIGHBOURS, MOST_NEIGHBOURS = 18, 96
#: A row is sparse at this quantile of the core distances, which so many rows are enough to show.
SPARSE, SAMPLED_ROWS = 0.99, 4096


class Ordering(NamedTuple):
    """`rows` is in the order of the walk. The others are by row, in true distances."""

    rows: Array
    cores: Array
    reachability: Array
    predecessors: Array


def order_rows(space: Space, min_samples: int, max_eps: float, team: Team) -> Ordering:
    index, limit = Index(space), max_eps if max_eps == np.inf else float(space.scale.reach(max_eps))
    return _by_tree(index, min_samples, limit, team) or _by_sweep(index, min_samples, limit, team)


def _by_tree(index: Index, k: int, limit: float, team: Team) -> Ordering | None:
    """Return None unless the tree prunes even for sparse rows, which take most of the walk's time."""
    space = index.space
    if not isinstance(space, DenseSpace) or index.tree_for_nearest(k, team, limit) is None:
        return None
    cores = index.nearest_reduced(None, k, 0, team, limit).last
    sparse = np.quantile(cores[spread_rows(len(cores), SAMPLED_ROWS)], SPARSE, method="lower")
    if (tree := index.tree_for_radius(min(margin(space.norm) * sparse, limit), team)) is None:
        return None
    cores[cores > limit] = np.inf
    frontier = walk_tree(tree, space.norm, cores, limit, team)
    return _by_row(space, frontier, tree.order[frontier.path], cores)


def _by_sweep(index: Index, k: int, limit: float, team: Team) -> Ordering:
    space = index.space
    is_graph = isinstance(space, MatrixSpace) and isinstance(space.distances, SparseRows)
    offers = (_stored if is_graph else _nearest)(index, k, limit, team)
    for bounds in offers.cores, offers.horizons:
        bounds[bounds > limit] = np.inf
    offers.horizons[_are_later_copies(index, team)] = np.inf  # the first made the same offers
    sweep = index.sweep(team) if space.is_symmetric else BlockSweep(_Reversed(space))
    frontier = walk_sweep(sweep, offers, limit, team)
    return _by_row(space, frontier, frontier.path, offers.cores)


def _nearest(index: Index, k: int, limit: float, team: Team) -> Offers:
    count = index.space.count
    listed = min(k + SPARE_NEIGHBOURS, count) if k + SPARE_NEIGHBOURS <= MOST_NEIGHBOURS else 0
    distances, rows, last = index.nearest_reduced(None, listed or k, listed, team, limit)
    lists = Balls(distances.ravel(), rows.ravel(), listed * np.arange(count + 1))
    return Offers(lists, (distances[:, k - 1] if listed else last).copy(), last)


def _stored(index: Index, k: int, limit: float, team: Team) -> Offers:
    """The rows of a sparse matrix of distances are whole lists."""
    cores = index.nearest_reduced(None, k, 0, team, limit).last
    return Offers(index.within(None, limit, team), cores, np.full(len(cores), np.inf))


def _are_later_copies(index: Index, team: Team) -> Array:
    space = index.space
    if isinstance(space, FormulaSpace) and isinstance(space.X, np.ndarray):
        return np.asarray(first_copies(dense_rows(space.X), team) != np.arange(space.count))
    return index.copies(team)[1] > 0


class _Reversed(Space):
    """A space in which each distance is measured the other way round."""

    def __init__(self, space: Space) -> None:
        self._space, self.count, self.pair_ns = space, space.count, space.pair_ns

    def subset(self, rows: Array, team: Team) -> Space:
        return _Reversed(self._space.subset(rows, team))

    def measure(self, rows: Array, others: Any, columns: Array, team: Team) -> Array:
        return np.ascontiguousarray(others._space.measure(columns, self._space, rows, team).T)


def _by_row(space: Space, frontier: Frontier, rows: Array, cores: Array) -> Ordering:
    sources = frontier.sources[frontier.path]
    reached = sources != UNREACHED
    reachability, predecessors = np.empty(len(rows)), np.empty(len(rows), np.int64)
    reachability[rows] = np.where(reached, space.scale.expand(frontier.heights), np.inf)
    predecessors[rows] = np.where(reached, rows[sources], -1)
    cores = np.where(cores < np.inf, space.scale.expand(cores), np.inf)
    return Ordering(rows, cores, reachability, predecessors)
