"""Refusing columns that name their rows, and so say nothing of which rows are alike."""

import re

import numpy as np

from ..inputs.frames import Column
from ..runtime.arrays import Array

#: Fewer different values than this are no evidence.
FEWEST = 10
#: Beyond this many levels, each must have `FEWEST` rows on average.
MANY = 1000
NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|unnamed: \d+)|.*[a-z]I[dD]")


def is_free_text(column: Column) -> bool:
    counts = column.factor.counts()
    rows, levels, alone = counts.sum(), np.count_nonzero(counts), np.count_nonzero(counts == 1)
    return bool((alone >= FEWEST and alone > rows / 2) or levels > max(MANY, rows / FEWEST))


def refuse_free_text(column: Column) -> None:
    if is_free_text(column):
        counts = column.factor.counts()
        rows, levels = counts.sum(), np.count_nonzero(counts)
        raise ValueError(
            f"Column {column.name!r} has {levels:,} different values in {rows:,} rows, such as "
            f"{str(column.factor.values[counts.argmax()])[:40]!r}, so it is free text or an identifier. "
            f"Pass exclude=[{column.name!r}]. If it holds numbers or dates, convert it; if categories, "
            "list it in `categorical`."
        )


def refuse_numbering(column: Column, values: Array) -> None:
    """Counts and amounts can be all different too, so the name must agree."""
    if column.is_integer and NAME.fullmatch(column.name) and len(np.unique(values)) >= FEWEST:
        raise ValueError(
            f"Column {column.name!r} holds whole numbers under the name of an identifier. Pass "
            f"exclude=[{column.name!r}]. If it is a measurement, convert it to floats; if it holds "
            "categories, list it in `categorical`."
        )
