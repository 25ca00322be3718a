"""Telling what each column holds, from its type or else from a sample of its cells."""

import numpy as np
import pyarrow as pa

from ..blocks import sample_rows
from ..read.source import Declared, Source, cells_at, is_period, is_text
from .columns import Column, Kind, in_use
from .text_columns import DATES, TRUTHS, VECTORS, find_notations

#: A column's notation is told from this many rows; in a wide table, from fewer.
SAMPLED_ROWS, FEWEST_SAMPLED_ROWS, SAMPLED_CELLS = 1000, 40, 50_000
NUMBERS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


def find_kinds(source: Source, columns: list[Column], mark: str | None) -> None:
    """Leave out the columns that hold no numbers, and note how the others write theirs."""
    table = source.cells
    if isinstance(table, np.ndarray):
        return
    texts = []
    for column in in_use(columns, Kind.NUMBERS):
        field = table.schema.field(column.place)
        declared = source.declared.get(column.place)
        if declared is Declared.INDEX and not column.demanded:
            column.leave_out(Kind.OTHER, "an identifier: the frame's index")
        elif declared is Declared.CATEGORIES:
            column.leave_out(Kind.WORDS, "categories")
        elif is_text(field.type):
            texts.append(column)
        elif pa.types.is_temporal(field.type) or is_period(field):
            column.leave_out(Kind.OTHER, DATES)
        elif pa.types.is_boolean(field.type):
            column.leave_out(Kind.WORDS, TRUTHS)
        elif any(test(field.type) for test in LISTS) and _is_numeric(field.type.value_type):
            column.leave_out(Kind.VECTORS, VECTORS)
        elif not _is_numeric(field.type):
            column.leave_out(Kind.OTHER, f"of the type {field.type}")
    sampled = np.clip(SAMPLED_CELLS // max(len(texts), 1), FEWEST_SAMPLED_ROWS, SAMPLED_ROWS)
    rows = sample_rows(len(table), sampled)
    find_notations(
        [(column, cells_at(table.column(column.place), rows)) for column in texts], mark, source
    )


def _is_numeric(kind: pa.DataType) -> bool:
    return any(test(kind) for test in NUMBERS)
