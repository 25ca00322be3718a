"""Core distances: how far each row must reach to gather `min_samples`, itself included."""

import math

import numpy as np

from ...runtime.arrays import ALL_ONES, Array, row_blocks
from ...runtime.threads import Team
from ..spaces.scale import Scale
from ..spaces.space import Space
from .found import MISSING
from .index import Index

#: Three weights of a third make one.
NEARLY = 1 - 2.0**-40
#: Neighbours that are listed at a time, and the factor by which a list that was too short grows.
LISTED_AT_ONCE, GROWTH = 2**23, 4
#: Floats on each side of an inverted distance among which the true one nearly always lies.
WINDOW = 2**32


def reduced_cores(
    index: Index,
    min_samples: int,
    team: Team,
    weights: Array = ALL_ONES,
    queries: Space | None = None,
) -> Array:
    """With `weights`, a query gathers weight and not rows. One that cannot is infinitely far."""
    if not weights.size:
        return index.nearest_reduced(queries, min_samples, 0, team).last
    asking, count = queries or index.space, index.space.count
    cores, waiting = np.full(asking.count, np.inf), np.arange(asking.count)
    k = min(count, math.ceil(min_samples / np.median(weights[weights > 0])))
    while waiting.size:
        for some in row_blocks(len(waiting), k, LISTED_AT_ONCE):
            rows = waiting[some]
            part = asking if len(rows) == asking.count else asking.subset(rows, team)
            found = index.nearest_reduced(part, k, k, team)
            gathered = np.where(found.rows == MISSING, 0, weights[found.rows]).cumsum(axis=1)
            enough = gathered >= min_samples * NEARLY
            cores[rows] = found.distances.min(axis=1, where=enough, initial=np.inf)
        waiting = waiting[np.isinf(cores[waiting]) & (k < count)]
        k = min(count, GROWTH * k)
    if queries is None:
        cores[weights >= min_samples * NEARLY] = 0
    return cores


def least_radii(scale: Scale, values: Array, team: Team) -> Array:
    """Return the smallest radii that reach these reduced distances."""
    radii = np.empty_like(values)

    def convert(first: int, last: int) -> None:
        for some in row_blocks(last - first, 16):
            radii[first:last][some] = _least_radii(scale, values[first:last][some])

    team.run(convert, len(values), 10 * len(values))
    return radii


def _least_radii(scale: Scale, values: Array) -> Array:
    """Positive floats are ordered as their bits are, so those are bisected."""

    def reaches(radii: Array, targets: Array = values) -> Array:
        return np.asarray(scale.reach(radii.view(np.float64)) >= targets)

    guess = scale.expand(values).view(np.int64)
    radii = np.where(reaches(guess), guess, guess + 1)
    unsure = (values > 0) & (~reaches(radii) | reaches(radii - 1))
    if unsure.any():
        targets, low, high = (
            values[unsure],
            np.maximum(guess[unsure] - WINDOW, 0),
            guess[unsure] + WINDOW,
        )
        low[reaches(low, targets)] = -1
        for _ in range(int((high - low).max()).bit_length()):
            middle = low + (high - low + 1) // 2
            enough = reaches(middle, targets)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        radii[unsure] = high
    return radii.view(np.float64)
