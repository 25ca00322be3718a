"""One pass over the numbers, for what telling identifiers and sentinels needs."""

import functools
from dataclasses import dataclass

import numpy as np

from ...runtime.arrays import Array, row_blocks
from ...runtime.threads import Team
from ..blocks import sample_rows
from ..read.notation import Number, parse
from ..request import POINT
from .columns import Column

SAMPLED_ROWS, FEWEST_SAMPLED_ROWS, SAMPLED_VALUES = 20_000, 500, 2**20
VALUE_NANOSECONDS = 5
LONG_ROW = 32


class Numbers:
    """Some columns of a matrix, or all, read by rows, with NaN for whatever is missing or infinite."""

    def __init__(
        self, matrix: Array, columns: list[Column] | None = None, mark: str = POINT
    ) -> None:
        self.matrix = matrix
        self.columns = columns or []
        every = list(range(matrix.shape[1]))
        self.slots = every if columns is None else [column.slot for column in columns]
        self.dtype = np.dtype("f4" if matrix.dtype.str[1:] in ("f2", "f4") else "f8")
        self.markers = [
            (at, _marked(number, column.notation.mark if column.notation else mark))
            for at, column in enumerate(self.columns)
            for number in filter(None, map(parse, column.markers))
        ]
        self._has_all = self.slots == every
        #: Whether rows without gaps are read just as the matrix holds them.
        self.is_plain = self._has_all and matrix.dtype == self.dtype and matrix.flags.c_contiguous

    def read(self, rows: slice | Array) -> Array:
        block = self.matrix[rows]
        # NumPy reduces along short rows many times slower than down long columns.
        if self._has_all and len(self.slots) >= LONG_ROW:
            block = np.array(block, self.dtype)
        else:
            block = np.asarray(block.T[self.slots], self.dtype).T
        block[np.isinf(block)] = np.nan
        for at, value in self.markers:
            block[block[:, at] == value, at] = np.nan
        return block


def _marked(number: Number, mark: str) -> float:
    return number.values.get(mark, next(iter(number.values.values())))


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


def survey(numbers: Numbers, team: Team) -> Survey:
    if not numbers.columns:
        return Survey({}, {}, 0)
    parts = list(row_blocks(*numbers.matrix.shape))
    found: list[Summary] = []

    def measure(first: int, last: int) -> None:
        found.append(
            functools.reduce(_merged, (_summary(numbers.read(rows)) for rows in parts[first:last]))
        )

    team.run(measure, len(parts), VALUE_NANOSECONDS * numbers.matrix.size)
    counts, filled_rows, lows, highs = functools.reduce(_merged, found)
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


#: Each column's count, the rows that have any number, and each column's extremes.
Summary = tuple[Array, int, Array, Array]


def _summary(block: Array) -> Summary:
    present = ~np.isnan(block)
    filled_rows = int(np.count_nonzero(present.any(axis=1)))
    return (
        np.count_nonzero(present, axis=0),
        filled_rows,
        np.fmin.reduce(block),
        np.fmax.reduce(block),
    )


def _merged(a: Summary, b: Summary) -> Summary:
    return a[0] + b[0], a[1] + b[1], np.fmin(a[2], b[2]), np.fmax(a[3], b[3])
