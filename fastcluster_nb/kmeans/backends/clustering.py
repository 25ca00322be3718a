"""A finished assignment, and the small summaries of it that are all a driver needs to see."""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import Rows
from ...geometry.distance.pairwise import squares_to_own
from ...runtime.arrays import Array, factor, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.threads import Team


class Clustering(NamedTuple):
    """`squares` holds each row's squared distance to its centre, and `sse` their weighted sum.

    Of data in chunks, neither `labels` nor `squares` is kept.
    """

    centres: Array
    labels: Any
    squares: Any
    sse: float
    iterations: int


class Assignment(NamedTuple):
    """The part of a clustering that covers consecutive rows, from row `first` on."""

    first: int
    weights: Array
    found: Clustering


class Totals(NamedTuple):
    """By cluster: its weight, its error, its rows that add to the error, and a hash of its rows."""

    masses: Array
    errors: Array
    strays: Array
    hashes: Array


def measured(
    X: Rows, weights: Array, centres: Array, labels: Array, iterations: int, team: Team
) -> Clustering:
    squares = squares_to_own(X, centres, labels, team)
    sse = (squares * weights if weights.size else squares).sum()
    return Clustering(centres, labels, squares, float(sse), iterations)


def totals_of(part: Assignment) -> Totals:
    found, clusters = part.found, len(part.found.centres)
    totals = Totals(*np.zeros((2, clusters)), *np.zeros((2, clusters), np.uint64))
    _add_up(part.first, part.weights, found.labels, found.squares, totals)
    return totals


def merge_totals(parts: list[Totals]) -> Totals:
    return Totals(*(np.sum(field, axis=0) for field in zip(*parts, strict=True)))


@helper
def row_hash(row: int) -> int:
    """SplitMix64's finaliser."""
    key = u64(row + 1)
    key = (key ^ (key >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> u64(27))) * u64(0x94D049BB133111EB)
    return key ^ (key >> u64(31))


@kernel
def _add_up(first: int, weights: Array, labels: Array, squares: Array, totals: Totals) -> None:
    for row in range(len(labels)):
        cluster, weight = u32(labels[row]), factor(weights, row)
        totals.masses[cluster] += weight
        totals.errors[cluster] += weight * squares[row]
        totals.strays[cluster] += u64(weight * squares[row] > 0)
        totals.hashes[cluster] += row_hash(first + row)
