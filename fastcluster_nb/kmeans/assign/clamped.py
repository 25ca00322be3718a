"""Quantising rows of which many share a far value, such as a sentinel, in a few columns.

A quantised row errs in proportion to its length, so such rows could not be told apart. Their far
values are first clamped to near the others. Clamping never lengthens a distance, so lower bounds
still hold; a clamped row has no upper bounds, and is always reranked.
"""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.quantised import SLACK, Frame, empty_words, fill_words, quantise
from ...runtime.arrays import Array, row_blocks
from ...runtime.threads import ALONE, Team

#: The rows that are looked at, in data of at least so many. A 32nd at each end of a column is left out.
SAMPLE_ROWS, LEAST_ROWS = 128, 2048
#: With more columns, or more gaps in one, far values are the data's structure and not a flaw in it.
MOST_COLUMNS, MOST_GAPS = 4, 3
#: A gap counts once it is this many times the length that the other columns give a row.
FAR = 10


class Clamp(NamedTuple):
    columns: Array
    lows: Array
    highs: Array

    def apply(self, points: Array) -> Array:
        """Clamp points in place, and mark those that change."""
        before = points[:, self.columns]
        after = points[:, self.columns] = before.clip(self.lows, self.highs)
        return np.asarray((before != after).any(axis=1))


class Codes(NamedTuple):
    """Quantised rows, and how to quantise others so that the two can be compared."""

    words: Array
    frame: Frame
    clamp: Clamp | None

    def fill(self, words: Array, X: DenseRows, team: Team) -> None:
        if self.clamp is None:
            fill_words(words, X, self.frame, team)
        else:
            blocks = list(row_blocks(*X.shape))
            args = blocks, words, X, self.frame, self.clamp
            team.run(_fill_clamped, len(blocks), 1.5 * X.size, *args)


def encode(X: DenseRows, team: Team, worth_bytes: bool) -> Codes:
    count = X.shape[0]
    sample = X.take(_scattered(count)) if count >= LEAST_ROWS else None
    if sample is None or (clamp := _clamp_for(sample)) is None:
        return Codes(*quantise(X, team, worth_bytes), None)
    clamp.apply(sample)
    words, frame = quantise(dense_rows(sample), team, worth_bytes=False)
    codes = Codes(empty_words(count, words.shape[1], words.dtype), frame, clamp)
    codes.fill(codes.words, X, team)
    return codes


def _scattered(count: int) -> Array:
    """Steps of the golden ratio keep in step with no pattern in the rows."""
    return (np.arange(SAMPLE_ROWS) * 0.6180339887 % 1 * count).astype(np.intp)


def _clamp_for(sample: Array) -> Clamp | None:
    """Keep the values between the gaps on either side of a column's median, and a margin."""
    trim = len(sample) // 32
    ordered = np.sort(sample.T)[:, trim : len(sample) - trim]
    variances = ordered.var(axis=1)
    others, widest = np.split(variances.argsort(), [-min(MOST_COLUMNS, len(variances) // 2) or 1])
    gaps, rest = np.diff(ordered[widest]), variances[others].sum()
    counts = (gaps > FAR * math.sqrt(rest)).sum(axis=1)
    broken = (counts > 0) & (counts <= MOST_GAPS)
    length = math.sqrt(rest + variances[widest[~broken]].sum())
    far = (gaps > FAR * length) & broken[:, None]
    if not (length and far.any()):
        return None
    columns, far = widest[far.any(axis=1)], far[far.any(axis=1)]
    parts = np.pad(far.cumsum(axis=1), [(0, 0), (1, 0)])
    bulk = np.where(parts == parts[:, [parts.shape[1] // 2]], ordered[columns], np.nan)
    return Clamp(columns, np.nanmin(bulk, axis=1) - length, np.nanmax(bulk, axis=1) + length)


def _fill_clamped(
    first: int,
    last: int,
    blocks: list[slice],
    words: Array,
    X: DenseRows,
    frame: Frame,
    clamp: Clamp,
) -> None:
    for block in blocks[first:last]:
        points = X.take(block)
        changed = clamp.apply(points)
        fill_words(words[block], dense_rows(points), frame, ALONE)
        words[block].view(np.float32)[changed, SLACK] = np.inf
