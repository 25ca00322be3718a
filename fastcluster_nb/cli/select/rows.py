"""Which rows can be clustered, and why the others are skipped."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ...runtime.arrays import Array, row_blocks
from ...runtime.memory import roomy_empty
from ...runtime.threads import Team
from .survey import VALUE_NANOSECONDS, Numbers

#: Skipped rows are listed up to this many for each reason.
LISTED_ROWS = 10


class Fate(IntEnum):
    KEPT, GAPS, BLANK, TOTAL = range(4)


REASONS = {Fate.GAPS: "missing values", Fate.BLANK: "no numbers", Fate.TOTAL: "totals"}


@dataclass
class Skipped:
    """The rows skipped for one reason. `first_rows` count from 1, below the header."""

    reason: str
    count: int
    first_rows: list[int]


class Tally(dict[Fate, Skipped]):
    def add(self, fates: Array, first_row: int = 0) -> None:
        for fate, reason in REASONS.items():
            if (rows := np.flatnonzero(fates == fate)).size:
                group = self.setdefault(fate, Skipped(reason, 0, []))
                group.count += len(rows)
                room = LISTED_ROWS - len(group.first_rows)
                group.first_rows += (first_row + 1 + rows[:room]).tolist()


def fates_of(
    numbers: Numbers, needed: list[int] | slice, worded: Array | None, team: Team
) -> Array:
    """A row is kept if it has the `needed` numbers, and any number or else is `worded`."""
    fates = roomy_empty((len(numbers.matrix),), np.int8)
    parts = list(row_blocks(*numbers.matrix.shape))

    def judge(first: int, last: int) -> None:
        for rows in parts[first:last]:
            gaps = np.isnan(numbers.read(rows))
            blank = gaps.all(axis=1) if worded is None else gaps.all(axis=1) & ~worded[rows]
            lacking = gaps[:, needed].any(axis=1)
            fates[rows] = np.where(blank, Fate.BLANK, np.where(lacking, Fate.GAPS, Fate.KEPT))

    team.run(judge, len(parts), VALUE_NANOSECONDS * numbers.matrix.size)
    return fates


def gather(numbers: Numbers, kept: Array | None, team: Team) -> Array:
    """Return the rows and columns in use: the matrix itself, if it is just those."""
    matrix = numbers.matrix
    shape = len(matrix) if kept is None else int(np.count_nonzero(kept)), len(numbers.slots)
    if shape == matrix.shape and numbers.is_plain:
        return matrix
    X = roomy_empty(shape, numbers.dtype)
    parts = list(row_blocks(*matrix.shape))
    sizes = [len(matrix[rows]) if kept is None else np.count_nonzero(kept[rows]) for rows in parts]
    starts = np.cumsum([0, *sizes])

    def copy(first: int, last: int) -> None:
        for at in range(first, last):
            block = numbers.read(parts[at])
            X[starts[at] : starts[at + 1]] = block if kept is None else block[kept[parts[at]]]

    team.run(copy, len(parts), VALUE_NANOSECONDS * X.size)
    return X
