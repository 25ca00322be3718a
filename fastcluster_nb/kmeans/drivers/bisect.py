"""Splitting clusters in two by 2-means, one at a time and worst first."""

import heapq
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import RandomState

from ...geometry.data.moments import mean_variance
from ...geometry.data.rows import Rows, subset
from ...runtime.arrays import Array, factor, i64, read_only, u64
from ...runtime.jit import kernel
from ...runtime.threads import Team
from ..backends.clustering import measured
from ..backends.in_memory import InMemory
from ..backends.sums import cluster_means
from .lloyd import Lloyd


class Split(NamedTuple):
    """Positions `start:stop` of the order, of error `sse`, were parted at `middle` around two centres."""

    start: int
    middle: int
    stop: int
    centres: Array
    sse: float


#: From a back end over some rows, and their numbers, to two starting centres.
Start: TypeAlias = Callable[[InMemory, Array], Array]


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
    order, spare = np.arange(X.shape[0]), np.empty(X.shape[0], np.intp)
    room = np.empty_like(X.values)  # for every part in turn, since fresh memory is slow to touch
    splits: list[Split] = []
    passes = lloyd.usual_passes
    sse = mean_variance(X, team) * math.prod(X.shape) if recentre else 0.0
    queue = [(0.0, 0, len(order), sse)]
    if weights.size and np.count_nonzero(weights) < 2:
        return order, splits
    with team.stage("bisecting", steps=clusters - 1):
        while queue and len(splits) < clusters - 1:
            _, first, last, sse = heapq.heappop(queue)
            rows = order[first:last]
            part = X if len(rows) == len(order) else subset(X, rows, team, room)
            shares = read_only(weights[rows]) if weights.size else weights
            backend = InMemory(part, shares, 2, runs * passes, team)
            found = lloyd.best_of(runs, backend, partial(start, backend, rows), random)
            passes = (passes + found.iterations + 1) // 2  # the next split is likely to be as long
            if recentre:
                means = cluster_means(part, shares, found.labels, 2, team)
                found = measured(part, shares, means, found.labels, found.iterations, team)
            errors, able = np.zeros(2), np.zeros(2, np.int64)
            middle = first + _part(rows, found.labels, found.squares, shares, spare, errors, able)
            if middle in (first, last):  # copies, whose error was only rounding
                continue
            splits.append(Split(first, middle, last, found.centres, sse))
            team.advance()
            for side, (low, high) in enumerate([(first, middle), (middle, last)]):
                if (error := float(errors[side])) and able[side] > 1:
                    heapq.heappush(queue, (-(high - low if by_size else error), low, high, error))
    return order, splits


@kernel
def _part(
    rows: Array,
    sides: Array,
    squares: Array,
    weights: Array,
    spare: Array,
    errors: Array,
    able: Array,
) -> int:
    """Move the first side's rows to the front, and count them.

    Also add up each side's error, and its rows that have any weight.
    """
    left = right = able_left = able_right = 0
    error_left = error_right = 0.0
    for at in range(len(rows)):
        side, weight = i64(sides[at]), factor(weights, at)
        rows[u64(left)] = spare[u64(right)] = rows[at]
        left, right = left + 1 - side, right + side
        error_left += (1 - side) * (weight * squares[at])
        error_right += side * (weight * squares[at])
        able_left += (1 - side) * (weight > 0)
        able_right += side * (weight > 0)
    for at in range(right):
        rows[u64(left + at)] = spare[at]
    errors[0], errors[1], able[0], able[1] = error_left, error_right, able_left, able_right
    return left
