"""Splitting by 2-means down to single rows, all the clusters of a level at once."""

from collections.abc import Callable

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import DenseRows, dense_rows, subset
from ...geometry.distance.exact import squared_distance
from ...geometry.distance.pairwise import squares_to_own
from ...runtime.arrays import ALL_ONES, Array
from ...runtime.jit import kernel
from ...runtime.threads import Team
from ..backends.in_memory import InMemory
from ..backends.sums import cluster_means
from .lloyd import Lloyd


class Halves(InMemory):
    """A back end in which each row chooses between its own group's two centres, 2g and 2g + 1."""

    def __init__(self, X: DenseRows, starts: Array, team: Team) -> None:
        super().__init__(X, ALL_ONES, 2, 1, team)
        self._rows, self._starts = X, starts

    def assigner(self, centres: Array) -> Callable[[Array], Array]:
        labels, last = np.empty(self.X.shape[0], np.int32), np.empty_like(centres)
        fresh = True

        def assign(centres: Array) -> Array:
            nonlocal fresh
            args = self._rows, self._starts, dense_rows(centres), last, fresh, labels
            self.team.run(_choose_halves, len(centres) // 2, self.X.size, *args)
            fresh = False
            return labels

        return assign


@kernel
def _choose_halves(
    first: int,
    last: int,
    X: DenseRows,
    starts: Array,
    centres: DenseRows,
    before: Array,
    fresh: bool,
    labels: Array,
) -> None:
    for group in range(first, last):
        left, right, moved = 2 * group, 2 * group + 1, fresh
        for centre in left, right:
            for column in range(before.shape[1]):
                moved |= before[centre, column] != centres.values[centre, column]
                before[centre, column] = centres.values[centre, column]
        for row in range(starts[group], starts[group + 1] if moved else 0):
            to_right = squared_distance(X, row, centres, right)
            labels[row] = left + (to_right < squared_distance(X, row, centres, left))


def bisect_fully(
    X: DenseRows, lloyd: Lloyd, random: RandomState, team: Team
) -> tuple[Array, Array]:
    """Split until single rows or copies are left. Return a row of each side, and the error, of each split."""
    rows, sizes = np.arange(X.shape[0]), np.array([X.shape[0]])
    ends, errors = [np.empty((0, 2), np.intp)], [np.empty(0)]
    while rows.size:
        part, starts = subset(X, rows, team), np.concatenate([[0], sizes.cumsum()])
        groups = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
        means = cluster_means(part, ALL_ONES, groups, len(sizes), team)
        errors.append(np.add.reduceat(squares_to_own(part, means, groups, team), starts[:-1]))
        seeds, spread_out = _seed_pairs(part, starts, groups, random, team)
        labels, chosen = 2 * groups, spread_out & (sizes > 2)
        if chosen.any():
            parted, edges = chosen[groups], np.concatenate([[0], sizes[chosen].cumsum()])
            backend = Halves(subset(part, np.flatnonzero(parted), team), edges, team)
            centres = part.take(seeds[chosen].reshape(-1))
            labels[parted] += lloyd.run(backend, centres, random).labels % 2
        labels = _halve_unsplit(labels, starts, groups)
        rows, sizes = rows[labels.argsort(stable=True)], np.bincount(labels)
        ends.append(rows[sizes.cumsum() - 1].reshape(-1, 2))
        rows, sizes = rows[np.repeat(sizes > 1, sizes)], sizes[sizes > 1]
    return np.concatenate(ends), np.concatenate(errors)


def _seed_pairs(
    X: DenseRows, starts: Array, groups: Array, random: RandomState, team: Team
) -> tuple[Array, Array]:
    """Return for each group a random row and the row farthest from it, and whether they differ."""
    sizes = np.diff(starts)
    drawn = starts[:-1] + (random.random_sample(len(sizes)) * sizes).astype(np.intp)
    squares = squares_to_own(X, X.take(drawn), groups, team)
    tied = np.flatnonzero(squares == np.maximum.reduceat(squares, starts[:-1])[groups])
    farthest = tied[np.searchsorted(tied, starts[:-1])]
    return np.column_stack([drawn, farthest]), squares[farthest] > 0


def _halve_unsplit(labels: Array, starts: Array, groups: Array) -> Array:
    """Pairs, copies, and groups that rounding kept whole are simply cut in the middle."""
    sizes = np.diff(starts)
    whole = np.bincount(labels, minlength=2 * len(sizes)).reshape(-1, 2).min(axis=1) == 0
    past_middle = 2 * (np.arange(len(labels)) - starts[groups]) >= sizes[groups]
    return np.where(whole[groups], 2 * groups + past_middle, labels)
