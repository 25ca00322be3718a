"""Refusing columns that name their rows, and so say nothing of which rows are alike, and doubting others."""

import re

import numpy as np

from ..inputs.frames import Column, from_text
from ..runtime.arrays import Array

#: Fewer different values than this are no evidence.
FEWEST = 10
#: Beyond this many levels, each must have `FEWEST` rows on average.
MANY = 1000
NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|unnamed: \d+)|.*[a-z]I[dD]")
#: A date in any order of day, month and year.
DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}\b.*")
#: Text is doubted if this share of its levels are numbers or dates.
MOSTLY = 0.9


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


def doubt_about_text(column: Column) -> str | None:
    """One stray cell makes a reader leave numbers as text, and most leave dates so.

    Digits alone are not doubted: they were kept as text because they are codes.
    """
    levels = column.factor.values
    if len(levels) < FEWEST or not all(isinstance(level, str) for level in levels):
        return None
    strays = [level for level in levels if not level.strip() or from_text(level, "number") is None]
    if sum(bool(DATE.fullmatch(level)) for level in levels) >= MOSTLY * len(levels):
        what = f"dates as text, such as {levels[0]!r}"
    elif len(strays) <= (1 - MOSTLY) * len(levels) and not all(map(str.isdecimal, levels)):
        what = "numbers as text" + (f", and {strays[0]!r}" if strays else "")
    else:
        return None
    return (
        f"Column {column.name!r} holds {what}, and is taken as {len(levels):,} unrelated categories. "
        "Convert it, or list it in `categorical` if that is meant."
    )
