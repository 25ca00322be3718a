"""From a table's cells to a matrix of numbers, with NaN where there is none."""

import shlex
from collections.abc import Iterable

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...inputs.validation import team_for
from ...runtime.arrays import Array
from ...runtime.memory import roomy_empty
from ..blocks import sample_rows
from ..read.notation import has_unit, is_missing, parse
from ..read.source import Source, as_text, cells_at, is_period, is_text
from ..request import COMMA, POINT, Request
from ..wording import counted, quoted
from .columns import Column, in_use
from .text_columns import Notation, find_notations
from .totals import total_rows

#: A column's notation is told from this many rows; in a wide table, from fewer.
SAMPLED_ROWS, FEWEST_SAMPLED_ROWS, SAMPLED_CELLS = 1000, 40, 50_000
NUMERIC_TYPES = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
#: Converted values are copied while they are still in the cache.
BATCH_ROWS = 2**16
CELL_NANOSECONDS = 20
#: DuckDB reads the plain numbers, which are nearly all; `parse` gets the cells that it cannot.
PLAIN = {
    POINT: "try_cast(cell as double)",
    COMMA: "try_cast(replace(replace(cell, '.', '?'), ',', '.') as double)",
}


def to_matrix(
    source: Source, columns: list[Column], request: Request, database: duckdb.DuckDBPyConnection
) -> tuple[Array, list[int]]:
    """Return the numeric columns, and the rows of totals, which are blanked in them."""
    table = source.cells
    if isinstance(table, np.ndarray):
        for column in columns:
            column.slot = column.place
        return table, []
    texts = _sort_by_type(table, in_use(columns))
    sampled = np.clip(SAMPLED_CELLS // max(len(texts), 1), FEWEST_SAMPLED_ROWS, SAMPLED_ROWS)
    rows = sample_rows(len(table), sampled)
    samples = [(column, cells_at(cells, rows)) for column, cells in texts]
    notations = find_notations(samples, request.decimal, source.dialect.delimiter)

    numeric = in_use(columns)
    matrix = roomy_empty((len(numeric), len(table)), np.float64).T
    strays = {}

    def fill(first: int, last: int) -> None:
        with database.cursor() as own:
            for slot in range(first, last):
                column = numeric[slot]
                cells = table.column(column.place)
                if notation := notations.get(column.place):
                    strays[slot] = _convert(as_text(cells), column, notation, matrix[:, slot], own)
                else:
                    _copy(pc.cast(cells, pa.float64(), safe=False).chunks, matrix[:, slot])

    team_for(request.threads).run(fill, len(numeric), CELL_NANOSECONDS * matrix.size)
    totals = total_rows(table, matrix)
    matrix[totals] = np.nan
    for slot, column in enumerate(numeric):
        column.slot = slot
        if slot in strays:
            _note_strays(column, strays[slot], table, matrix)
    return matrix, totals


def _sort_by_type(table: pa.Table, columns: list[Column]) -> list[tuple[Column, pa.ChunkedArray]]:
    """Leave out the columns that the schema shows to be no measurements, and return those of text."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    texts = []
    for column in columns:
        field = table.schema.field(column.place)
        kind = field.type
        if field.name in index and not column.demanded:
            column.left_out = "an identifier: the frame's index"
        elif is_text(kind):
            texts.append((column, table.column(column.place)))
        elif pa.types.is_temporal(kind) or is_period(field):
            column.left_out = "dates or times"
        elif pa.types.is_boolean(kind):
            column.left_out = "true or false"
        elif not any(test(kind) for test in NUMERIC_TYPES):
            column.left_out = f"of the type {kind}"
    return texts


def _copy(chunks: Iterable[pa.Array], out: Array) -> None:
    start = 0
    for chunk in chunks:
        out[start : start + len(chunk)] = chunk.to_numpy(zero_copy_only=False)
        start += len(chunk)


def _convert(
    cells: pa.ChunkedArray,
    column: Column,
    notation: Notation,
    out: Array,
    database: duckdb.DuckDBPyConnection,
) -> Array:
    """Fill `out`, and return the rows whose cells are neither numbers nor marked as missing."""
    if notation.unit:
        out[:] = np.nan
    else:
        plain = database.from_arrow(pa.table({"cell": cells})).project(PLAIN[notation.mark])
        _copy((batch.column(0) for batch in plain.to_arrow_reader(BATCH_ROWS)), out)
    unread = np.isnan(out)
    rows = np.flatnonzero(unread)
    if not rows.size:
        return rows
    others = cells.filter(unread).fill_null("")
    different = others.unique()
    values = np.full(len(different), np.nan)
    is_stray = np.zeros(len(different), bool)
    for at, cell in enumerate(different.to_pylist()):
        if is_missing(cell) or cell.strip() in column.markers:
            continue
        number = parse(cell)
        if number and has_unit(number, notation.unit) and notation.mark in number.values:
            values[at] = number.values[notation.mark]
        else:
            is_stray[at] = True
    which = pc.index_in(others, different).to_numpy()
    out[rows] = values[which]
    return rows[is_stray[which]]


def _note_strays(column: Column, rows: Array, table: pa.Table, matrix: Array) -> None:
    """A row without any number is units, a footnote or the header again, and is only skipped."""
    wordy = np.isnan(matrix[rows]).all(axis=1)
    if matrix.shape[1] == 1:  # then every stray word makes such a row
        wordy &= np.isin(rows, [0, len(matrix) - 1])
    rows = rows[~wordy]
    if rows.size and not column.fault:
        cell = table.column(column.place)[int(rows[0])].as_py().strip()
        more = f" (and {counted(rows.size - 1, 'other cell')})" if rows.size > 1 else ""
        column.fault = (
            f"Column {column.name!r} is numeric, but row {rows[0] + 1:,} has {quoted(cell)}{more}. "
            f"Correct it, or pass {shlex.quote('--missing=' + cell)} or "
            f"{shlex.quote('--exclude=' + column.name)}."
        )
