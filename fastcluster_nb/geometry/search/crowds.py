"""Quantised rows, among which each *crowd* is quantised again by itself.

Quantising errs in proportion to a row's distance from the origin. Rows that are close together but
far from it, as those that share a sentinel are, cannot be told apart. Such a crowd gets an origin
of its own for the pairs inside it.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ...runtime.arrays import Array, row_blocks
from ...runtime.sampling import spread_rows
from ...runtime.threads import Team
from ..data.rows import DenseRows, dense_rows, subset
from ..distance.exact import TILE_ERROR
from ..distance.pairwise import all_distances
from ..distance.quantised import BYTE_MISS, Quantised, empty_words, fill_words, quantise
from .visit import INTERIOR, NO_CROWD, Side

#: Crowds are looked for among every 16th row, and at most this many.
SAMPLE_STEP, SAMPLE_ROWS = 16, 384
#: A smaller crowd is sooner measured exactly. It must also show this often in the sample.
LEAST_ROWS, LEAST_SAMPLED = 256, 3
#: A crowd's squared radius, in errors of a squared distance at its centre.
RADIUS_IN_ERRORS = 64

#: A visitor's `reach`, for arrays of rows and of anchors.
Reaches: TypeAlias = Callable[[Array, Array], Array]


class Level(NamedTuple):
    """`quantised` holds rows `names` of the data. Crowd c is the ball about `centres[c]`."""

    names: Array
    quantised: Quantised
    centres: Array
    squared_radii: Array
    crowds: Array
    inner: list["Level"]

    def flattened(self) -> list["Level"]:
        return [self, *(level for crowd in self.inner for level in crowd.flattened())]


def quantise_levels(X: DenseRows, names: Array, team: Team, like: Level | None = None) -> Level:
    """Quantise rows, with the frames and crowds of those that they will be compared with, if any."""
    if like is None:
        quantised = quantise(X, team, worth_bytes=True)
        centres, squared_radii = _find_crowds(X, quantised, team)
    else:
        words, frame = like.quantised
        quantised = Quantised(empty_words(len(names), words.shape[1], words.dtype), frame)
        fill_words(quantised.words, X, frame, team)
        centres, squared_radii = like.centres, like.squared_radii
    crowds = np.full(len(names) if len(centres) else 0, NO_CROWD, np.int32)
    for some in row_blocks(len(crowds), len(centres), 2**22):
        inside = (
            all_distances(X.between(some.start, some.stop), centres, team, 1.0) <= squared_radii
        )
        crowds[some] = np.where(inside.any(axis=1), inside.argmax(axis=1), NO_CROWD)
    inner = []
    for crowd in range(len(centres)):
        rows = np.flatnonzero(crowds == crowd)
        model = None if like is None else like.inner[crowd]
        inner.append(quantise_levels(subset(X, rows, team), names[rows], team, model))
    return Level(names, quantised, centres, squared_radii, crowds, inner)


def _find_crowds(X: DenseRows, quantised: Quantised, team: Team) -> tuple[Array, Array]:
    """Where int8 was chosen, few pairs are in doubt, and so there is no crowd."""
    (count, width), frame = X.shape, quantised.frame
    if frame.miss >= BYTE_MISS or count <= LEAST_ROWS:
        return np.empty((0, width)), np.empty(0)
    sample = X.take(spread_rows(count, min(count // SAMPLE_STEP, SAMPLE_ROWS)))
    squared_radii = (
        RADIUS_IN_ERRORS * frame.miss * ((sample - frame.origin[:width]) ** 2).sum(axis=1)
    )
    inside = all_distances(dense_rows(sample), sample, team, 1.0) <= squared_radii[:, None]
    least, chosen = max(LEAST_SAMPLED, LEAST_ROWS * len(sample) // count), []
    free = np.ones(len(sample), np.bool_)
    for row in np.flatnonzero((inside.sum(axis=1) >= least) & ~inside.all(axis=1)):
        if free[row] and (inside[row] & free).sum() >= least:
            chosen.append(row)
            free &= ~inside[row]
    return sample[chosen], squared_radii[chosen]


def mark_interiors(
    X: DenseRows, level: Level, side: Side, count: int, reach: Reaches, team: Team
) -> None:
    """Among the first `count` rows of a side, mark those that are out of reach of every other crowd.

    Quantised rows cannot tell which pairs of two far crowds are the nearest. Their places along the
    line between the crowds' centres can, since no two rows are nearer than those places are.
    """
    slots = np.flatnonzero(side.crowds[:count] != NO_CROWD)
    slots = slots[side.crowds[slots].argsort(stable=True)]
    crowds, starts, own = np.unique(side.crowds[slots], return_index=True, return_inverse=True)
    if len(crowds) < 2:
        return
    names, centres = side.names[slots], level.centres[crowds]
    spreads = np.maximum.reduceat(reach(names, names[starts][own]), starts)
    limits = np.maximum(
        reach(names[starts, None], names[starts]), np.maximum.outer(spreads, spreads)
    )
    # A difference of squares to two centres is a place along their line, times twice its length.
    squares = all_distances(subset(X, names, team), centres, team, 1.0)
    error = 4 * TILE_ERROR * X.shape[1]
    places = squares * (1 - error) - squares[np.arange(len(own)), own, None] * (1 + error)
    needed = 2 * all_distances(dense_rows(centres), centres, team) * np.sqrt(np.maximum(limits, 0))
    needed = needed * (1 + error) - np.minimum.reduceat(places, starts).T
    np.fill_diagonal(needed, -np.inf)
    side.crowds[slots[(places > needed[own]).all(axis=1)]] = INTERIOR
