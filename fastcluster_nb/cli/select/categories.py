"""Telling categories from free text, and reading their levels."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...inputs.column_names import words
from ..blocks import sample_rows
from ..read.notation import is_missing
from ..read.source import Source, tidy
from ..request import AUTO, Request
from .columns import Column, Kind, folded
from .roles import EARLIER_RESULT, NAMED_ID

#: Words are categories if this many rows show at most this many levels, each twice on average.
SAMPLED_ROWS, MOST_LEVELS = 1000, 100
REGION_CODE = re.compile("[A-Z]{2}")
WHOLE = re.compile(r"(-?\d+)\.0+")


def find_categories(source: Source, columns: list[Column], request: Request) -> None:
    """Mark the columns of words that have few levels, and take them in if that was asked."""
    rows = sample_rows(len(source.cells), SAMPLED_ROWS).tolist()
    for column in columns:
        if column.kind is not Kind.WORDS or column.left_out is None or column.excluded:
            continue
        cells = source.column(column.place)
        sample = [level for row in rows if (level := _level(cells[row].as_py(), column, ()))]
        name = words(column.name)
        names_rows = NAMED_ID.fullmatch(name) or EARLIER_RESULT.fullmatch(name)
        few = 1 < len(set(sample)) <= min(MOST_LEVELS, len(sample) / 2)
        column.has_few_levels = few and not names_rows
        if AUTO in request.categories and (column.has_few_levels or column.demanded):
            column.left_out = None


def levels_of(source: Source, column: Column, known: Collection[object] | None) -> pa.ChunkedArray:
    """Return a column's levels, with nulls for gaps. A `known` level is never a gap."""
    cells = source.column(column.place)
    if pa.types.is_nested(cells.type):
        raise ValueError(f"Column {column.name!r} is of the type {cells.type}, and no category.")
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    counted = cells.value_counts()  # the commonest spelling names a level
    different = counted.field("values").take(
        pc.array_sort_indices(counted.field("counts"), "descending")
    )
    values = different.to_pylist()
    if known is None:  # among codes, NA is North America or Namibia
        known = ["NA"] * any(each != "NA" and REGION_CODE.fullmatch(str(each)) for each in values)
    spellings = {_key(str(level)): str(level) for level in known}
    levels = [
        level if level is None or level in known else spellings.setdefault(_key(level), level)
        for level in (_level(value, column, known) for value in values)
    ]
    return pa.array(levels, pa.string()).dictionary_encode().take(pc.index_in(cells, different))


def _key(level: str) -> str:
    """`Male`, `MALE` and `male.` are one level, but `a` and `A` may be two grades."""
    return folded(tidy(level)).removesuffix(".") if len(level) > 2 else level


def _level(value: object, column: Column, known: Collection[object]) -> str | None:
    """Spell a level alike whatever program wrote it. "None" is an answer, and no gap."""
    text = "" if value is None else str(value).strip()
    if whole := WHOLE.fullmatch(text):
        text = whole[1]
    if text.lower() in ("true", "false"):
        return text.lower()
    is_gap = is_missing(text) and text.lower() != "none" and text not in known
    return None if is_gap or text in column.markers else text


def have_levels(categories: Collection[pa.ChunkedArray], count: int) -> np.ndarray:
    """Return which of the `count` rows have a level in any of the `categories`."""
    return np.logical_or.reduce(
        [np.zeros(count, bool), *(pc.is_valid(each) for each in categories)]
    )
