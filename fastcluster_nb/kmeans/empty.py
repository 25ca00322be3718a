"""Which rows restart the clusters that have lost all of theirs."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.random import RandomState

from ..runtime.arrays import Array

#: From squared errors, weights and labels, how many rows to choose, and chance: the chosen rows.
#: Rows that must not be chosen have an error of zero, and there are enough of the others.
Strategy: TypeAlias = Callable[[Array, Array, Array, int, RandomState], Array]


def _farthest(
    squares: Array, weights: Array, labels: Array, count: int, random: RandomState
) -> Array:
    # Not sorted: this is the order in which scikit-learn hands them out.
    return np.argpartition(squares, -count)[: -count - 1 : -1]


def _random(
    squares: Array, weights: Array, labels: Array, count: int, random: RandomState
) -> Array:
    rows = np.flatnonzero(squares)
    return random.choice(rows, count, replace=False, p=weights[rows] / weights[rows].sum())


def _highest_sse(
    squares: Array, weights: Array, labels: Array, count: int, random: RandomState
) -> Array:
    errors = np.bincount(labels, squares * weights)
    spare = np.bincount(labels[squares > 0], minlength=len(errors))
    taken = np.zeros_like(spare)
    for _ in range(count):  # a cluster that gives several rows is split, and so is its error
        taken[np.where(taken < spare, errors / (1 + taken), -1).argmax()] += 1
    donors = np.flatnonzero(taken)
    return np.concatenate(
        [_random(squares * (labels == c), weights, labels, taken[c], random) for c in donors]
    )


STRATEGIES: dict[str, Strategy] = {
    "farthest": _farthest,
    "random": _random,
    "highest_sse": _highest_sse,
}


def refilled(
    labels: Array, empty: Array, squares: Array, weights: Array, strategy: str, random: RandomState
) -> Array:
    """Return labels with one row moved into each `empty` cluster, while rows lie off their centre."""
    weights = weights if weights.size else np.ones(len(labels))
    squares = np.where(weights > 0, squares, 0)
    labels, count = labels.copy(), min(len(empty), int(np.count_nonzero(squares)))
    if count:
        labels[STRATEGIES[strategy](squares, weights, labels, count, random)] = empty[:count]
    return labels
