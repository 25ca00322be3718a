"""One pass over the numbers, for what telling identifiers and sentinels needs."""

from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Array
from ..blocks import blocks, sample_rows
from ..read.notation import parse
from .columns import Column

SAMPLED_ROWS, FEWEST_SAMPLED_ROWS, SAMPLED_VALUES = 20_000, 500, 2**20


class Numbers:
    """Some columns of a matrix, read by rows, with NaN for whatever is missing or infinite."""

    def __init__(self, matrix: Array, columns: list[Column], mark: str) -> None:
        self.matrix = matrix
        self.columns = columns
        self.slots = [column.slot for column in columns]
        self.dtype = np.dtype("f4" if matrix.dtype.str[1:] in ("f2", "f4") else "f8")
        self.markers = [
            (at, number.values.get(mark, next(iter(number.values.values()))))
            for at, column in enumerate(columns)
            for number in filter(None, map(parse, column.markers))
        ]

    def read(self, rows: slice | Array) -> Array:
        block = np.asarray(self.matrix[rows][:, self.slots], self.dtype)
        block[np.isinf(block)] = np.nan
        for at, value in self.markers:
            block[block[:, at] == value, at] = np.nan
        return block


@dataclass(frozen=True)
class Profile:
    """A column's values: their count and extremes, and a sample in the order of the rows."""

    count: int
    low: float
    high: float
    sample: Array


@dataclass(frozen=True)
class Survey:
    """`profiles` are by name. `gaps` shows, for sampled rows that have any number, which they lack."""

    profiles: dict[str, Profile]
    gaps: dict[str, Array]
    filled_rows: int


def survey(numbers: Numbers) -> Survey:
    width = len(numbers.columns)
    counts = np.zeros(width, np.int64)
    lows = np.full(width, np.nan, numbers.dtype)
    highs = lows.copy()
    filled_rows = 0
    for rows in blocks(*numbers.matrix.shape):
        block = numbers.read(rows)
        present = ~np.isnan(block)
        counts += np.count_nonzero(present, axis=0)
        filled_rows += int(np.count_nonzero(present.any(axis=1)))
        lows = np.fmin(lows, np.fmin.reduce(block))
        highs = np.fmax(highs, np.fmax.reduce(block))
    sampled = np.clip(SAMPLED_VALUES // numbers.matrix.shape[1], FEWEST_SAMPLED_ROWS, SAMPLED_ROWS)
    sample = numbers.read(sample_rows(len(numbers.matrix), sampled))
    gaps = np.isnan(sample)
    filled = ~gaps.all(axis=1)
    names = [column.name for column in numbers.columns]
    profiles = {
        name: Profile(int(counts[at]), float(lows[at]), float(highs[at]), sample[~gaps[:, at], at])
        for at, name in enumerate(names)
    }
    return Survey(profiles, dict(zip(names, gaps[filled].T, strict=True)), filled_rows)
