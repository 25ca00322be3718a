"""Splitting clusters in two by 2-means: one at a time, worst first, or all of a level at once."""

import heapq
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.random import RandomState

from ..geometry.distance import squared_distance
from ..geometry.moments import mean_variance
from ..geometry.pairwise import as_targets, square_to, squares_to_own
from ..geometry.rows import DenseRows, Rows, dense_rows, subset
from ..runtime.arrays import ALL_ONES, Array, i64, read_only, u64
from ..runtime.jit import kernel
from ..runtime.progress import progress
from ..runtime.threads import Team
from .clustering import measured
from .lloyd import Lloyd
from .search import Search
from .sums import cluster_means

#: Rows that go down the splits together.
ABREAST = 16


class Split(NamedTuple):
    """Positions `start:stop` of the order were parted at `middle`, around two centres."""

    start: int
    middle: int
    stop: int
    centres: Array
    sse: float


#: From a search over some rows, and their numbers, to two starting centres.
Start: TypeAlias = Callable[[Search, Array], Array]


def bisect(
    X: Rows,
    weights: Array,
    clusters: int,
    lloyd: Lloyd,
    runs: int,
    start: Start,
    random: RandomState,
    team: Team,
    *,
    by_size: bool = False,
    recentre: bool = False,
) -> tuple[Array, list[Split]]:
    """Return an order of the rows in which each cluster is a range, and the splits that made them.

    There are fewer clusters than asked for only if no cluster has two distinct rows of any weight.
    With `recentre`, errors are taken around each side's mean even if 2-means stopped short of it,
    and the first split has one too.
    """
    order = np.arange(X.shape[0])
    splits: list[Split] = []
    queue = [
        (0.0, 0, len(order), mean_variance(X, team) * math.prod(X.shape) if recentre else math.nan)
    ]
    if weights.size and np.count_nonzero(weights) < 2:
        return order, splits
    steps = iter(progress(range(clusters - 1), "bisecting", lloyd.verbose))
    more = next(steps, None) is not None
    while queue and more:
        _, first, last, sse = heapq.heappop(queue)
        rows = order[first:last]
        part = X if len(rows) == len(order) else subset(X, rows, team)
        shares = read_only(weights[rows]) if weights.size else weights
        search = Search(part, shares, 2, runs * lloyd.usual_passes, team)
        found = replace(lloyd, verbose=False).best_of(
            runs, search, partial(start, search, rows), random
        )
        if recentre:
            means = cluster_means(part, shares, found.labels, 2, team)
            found = measured(part, shares, means, found.labels, found.iterations, team)
        sides = [np.flatnonzero(found.labels == side) for side in range(2)]
        rows[:], middle = rows[np.concatenate(sides)], first + len(sides[0])
        if middle in (first, last):  # copies, whose error was only rounding
            continue
        splits.append(Split(first, middle, last, found.centres, sse))
        more = next(steps, None) is not None
        errors = found.squares * shares if shares.size else found.squares
        for side, ends in zip(sides, [(first, middle), (middle, last)], strict=True):
            error = float(errors[side].sum())
            if error and (np.count_nonzero(shares[side]) if shares.size else len(side)) > 1:
                heapq.heappush(queue, (-(len(side) if by_size else error), *ends, error))
    return order, splits


def descend(X: Rows, forks: Array, centres: Array, team: Team) -> Array:
    """Return where each row's way down the splits ends. Split s parts label `forks[s, 0]` in two."""
    labels, sides = np.zeros(X.shape[0], np.int32), forks.reshape(-1).tolist()
    onward, latest = ~np.array(sides, np.int64), {}  # a label's complement, or the next split
    for side, label in enumerate(sides):
        if label in latest:
            onward[latest[label]] = side // 2
        latest[label] = side
    if sides:
        targets = as_targets(X, centres.reshape(len(sides), X.shape[1]), team)
        cost = (0.3 * X.size + 5 * len(labels)) * len(sides).bit_length()
        team.run(_descend, len(labels), cost, X, targets, onward, labels)
    return labels


@kernel
def _descend(first: int, last: int, X: Rows, targets: Any, onward: Array, labels: Array) -> None:
    """A few rows go down side by side, so that none waits for its own last distance."""
    for start in range(first, last, ABREAST):
        moving = True
        while moving:
            moving = False
            for row in range(start, min(last, start + ABREAST)):
                side = 2 * i64(labels[row])
                if side >= 0:
                    side += square_to(X, row, targets, side + 1) < square_to(X, row, targets, side)
                    labels[row], moving = onward[u64(side)], True
        for row in range(start, min(last, start + ABREAST)):
            labels[row] = ~labels[row]


class Halves(Search):
    """A search in which each row chooses between its own group's two centres, 2g and 2g + 1."""

    def __init__(self, X: DenseRows, starts: Array, team: Team) -> None:
        super().__init__(X, ALL_ONES, 2, 1, team)
        self._rows, self._starts = X, starts

    def assigner(self, centres: Array) -> Callable[[Array], Array]:
        labels, last = np.empty(self.X.shape[0], np.int32), np.full_like(centres, np.nan)

        def assign(centres: Array) -> Array:
            args = self._rows, self._starts, dense_rows(centres), last, labels
            self.team.run(_choose_halves, len(centres) // 2, self.X.size, *args)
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
    labels: Array,
) -> None:
    for group in range(first, last):
        left, right, moved = 2 * group, 2 * group + 1, False
        for centre in left, right:
            for column in range(before.shape[1]):
                moved |= before[centre, column] != centres.values[centre, column]
                before[centre, column] = centres.values[centre, column]
        for row in range(starts[group], starts[group + 1] if moved else 0):
            labels[row] = left + (
                squared_distance(X, row, centres, right) < squared_distance(X, row, centres, left)
            )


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
        # Each group starts from a random row and from the row that is farthest from it.
        seeds = starts[:-1] + (random.random_sample(len(sizes)) * sizes).astype(np.intp)
        squares = squares_to_own(part, part.take(seeds), groups, team)
        farthest = np.flatnonzero(squares == np.maximum.reduceat(squares, starts[:-1])[groups])
        seeds = np.column_stack([seeds, farthest[np.searchsorted(farthest, starts[:-1])]])
        labels = 2 * groups
        lively = squares[seeds[:, 1]] > 0
        parted = (lively & (sizes > 2))[groups]
        if parted.any():
            chosen = lively & (sizes > 2)
            search = Halves(
                subset(part, np.flatnonzero(parted), team),
                np.concatenate([[0], sizes[chosen].cumsum()]),
                team,
            )
            labels[parted] += (
                lloyd.run(search, part.take(seeds[chosen].reshape(-1)), random).labels % 2
            )
        # Pairs, copies, and groups that rounding kept whole are simply cut in the middle.
        whole = (np.bincount(labels, minlength=2 * len(sizes)).reshape(-1, 2).min(axis=1) == 0)[
            groups
        ]
        labels = np.where(
            whole,
            2 * groups + (2 * (np.arange(len(rows)) - starts[groups]) >= sizes[groups]),
            labels,
        )
        rows, sizes = rows[labels.argsort(stable=True)], np.bincount(labels)
        ends.append(rows[sizes.cumsum() - 1].reshape(-1, 2))
        rows, sizes = rows[np.repeat(sizes > 1, sizes)], sizes[sizes > 1]
    return np.concatenate(ends), np.concatenate(errors)
