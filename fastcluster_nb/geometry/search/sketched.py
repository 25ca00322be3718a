"""Tiles of sketched queries against lists of sketched rows, for data too wide for the tree."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, round_up
from ...runtime.jit import helper
from ...runtime.simd.operations import convert
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team
from ..data.rows import DenseRows
from ..distance.quantised import (
    FAR,
    FLOOR,
    Quantised,
    empty_words,
    fill_words,
    quantise,
    tile_header,
)


class Sketched(NamedTuple):
    """Rows with their sketches. A squared distance times `unit` is in the sketches' unit."""

    rows: DenseRows
    words: Array
    unit: float


def sketched(X: DenseRows, team: Team, like: Quantised | None = None) -> tuple[Sketched, Quantised]:
    """Sketch `X`, in the frame of another sketch if the two are to be compared."""
    if like is None:
        sketch = quantise(X, team, worth_bytes=True)
    else:
        sketch = Quantised(
            empty_words(X.shape[0], like.words.shape[1], like.words.dtype), like.frame
        )
        fill_words(sketch.words, X, like.frame, team)
    return Sketched(X, sketch.words, sketch.frame.scale**2), sketch


def padded_list(rows: Array, count: int) -> Array:
    """Return `rows` as int32, filled up to whole tiles with `count`, a spare row's number."""
    padded = np.full(round_up(len(rows), TILE_LANES), count, np.int32)
    padded[: len(rows)] = rows
    return padded


@helper
def score_limits(tile: Array, squares: Lanes, unit: float) -> Lanes:
    """Return the score that a pair cannot exceed if it is within each lane's squared distance."""
    return convert(min(squares * unit, FAR / 4), np.float32) - tile_header(tile, FLOOR)


@helper
def least_score(scores: tuple[Lanes, Lanes, Lanes, Lanes]) -> Lanes:
    """Each lane's best against four rows, so that one test can dismiss them all."""
    return min(min(scores[0], scores[1]), min(scores[2], scores[3]))
