"""Centroids, which Ward, centroid and median linkage are functions of.

So is an average of squared distances: it is the centroids' squared distance plus both clusters'
variances. For the other linkages, centroids give a lower bound.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import STRIDE
from ...geometry.distance.exact import two_sum
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper
from ...runtime.simd.access import load
from ...runtime.simd.operations import lane_sum, splat
from ...runtime.sorting import take_rows
from ...runtime.threads import Team
from .methods import AVERAGE, WARD, WEIGHTED, second_share, ward_factor


class Centroids(NamedTuple):
    """The centroid in a slot is `points[slot] + remainders[slot]`, a sum that is never rounded.

    The difference of two centroids therefore keeps its digits, however far from the origin both
    lie. `variances` stays zero unless the method averages.
    """

    method: int
    points: Array
    remainders: Array
    variances: Array

    def take(self, slots: Array, team: Team) -> "Centroids":
        return Centroids(self.method, *(take_rows(field, slots, team) for field in self[1:]))


def new_centroids(method: int, points: Array) -> Centroids:
    """Start from float64 points, which merges will overwrite."""
    return Centroids(method, points, np.zeros(points.shape), np.zeros(len(points)))


@helper
def linkage_value(
    method: int, squares: Any, weight: Any, weights: Any, variance: Any, variances: Any
) -> Any:
    """The value between one cluster and others, which is the same both ways round."""
    if method == WARD:
        return squares * ward_factor(weights, weight)
    return squares + (variances + variance)


@helper
def _gap(centroids: Centroids, start: int, end: int, column: int) -> float:
    _, points, remainders, _ = centroids
    rough = points[u64(end), u64(column)] - points[u64(start), u64(column)]
    return float(rough + (remainders[u64(end), u64(column)] - remainders[u64(start), u64(column)]))


@helper
def square_between(centroids: Centroids, one: int, other: int) -> float:
    _, points, remainders, _ = centroids
    width, squares, square = points.shape[1], splat(0, np.float64, STRIDE), 0.0
    whole = width - width % STRIDE
    for column in range(0, whole, STRIDE):
        gaps = load(points, (other, column), STRIDE) - load(points, (one, column), STRIDE)
        gaps += load(remainders, (other, column), STRIDE) - load(remainders, (one, column), STRIDE)
        squares += gaps * gaps
    for column in range(whole, width):
        square += _gap(centroids, one, other, column) ** 2
    return float(square + lane_sum(squares)) if whole else square


@helper
def value_between(centroids: Centroids, weights: Array, one: int, other: int) -> float:
    square, variances = square_between(centroids, one, other), centroids.variances
    value: float = linkage_value(
        centroids.method, square, weights[one], weights[other], variances[one], variances[other]
    )
    return value


@helper
def unite_centroids(centroids: Centroids, weights: Array, kept: int, gone: int) -> None:
    """Give `kept` the union's centroid, variance and weight, and leave `gone` no weight."""
    method, points, remainders, variances = centroids
    # A step from the heavier of the two is the shorter one, and so rounds less.
    start, end = (gone, kept) if weights[gone] > weights[kept] else (kept, gone)
    share = second_share(method, weights[start], weights[end])
    if method in (AVERAGE, WEIGHTED):
        spread = variances[start] + share * square_between(centroids, start, end)
        variances[kept] = (1 - share) * spread + share * variances[end]
    for column in range(points.shape[1]):
        step = remainders[u64(start), column] + share * _gap(centroids, start, end, column)
        point, remainder = two_sum(points[u64(start), column], step)
        points[u64(kept), column], remainders[u64(kept), column] = point, remainder
    weights[kept], weights[gone] = weights[kept] + weights[gone], 0
