"""From a table's cells to a matrix of numbers, with NaN where there is none."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.arrays import Array
from ...runtime.memory import roomy_empty
from ..read.notation import Notation, is_missing, value_of
from ..read.source import Source, as_text
from ..request import COMMA, POINT
from ..wording import counted, quoted
from ..workspace import Workspace
from .columns import Column, Kind, in_use
from .shapes import read_by_shape
from .totals import footnotes, total_rows

#: Converted values are copied while they are still in the cache.
BATCH_ROWS = 2**16
CELL_NANOSECONDS = 20
#: DuckDB reads the plain numbers, which are nearly all. The others go by shape, or else one by one.
#: It would take `1_2` too, which is no number outside a program.
_CAST = "if(contains(cell, '_'), null, try_cast({} as double))"
PLAIN = {
    POINT: _CAST.format("cell"),
    COMMA: _CAST.format("replace(replace(cell, '.', '?'), ',', '.')"),
}


class Matrix(NamedTuple):
    """The rows of `totals` are blanked. `remarks` are rows of units, footnotes or the header again."""

    values: Array
    totals: Sequence[int] = []
    remarks: Sequence[int] = []


def to_matrix(source: Source, columns: list[Column], work: Workspace) -> Matrix:
    """Convert the numeric columns in use, and note in each its slot and any stray word."""
    table, numeric = source.cells, in_use(columns, Kind.NUMBERS)
    if isinstance(table, np.ndarray):
        for column in numeric:
            column.slot = column.place
        return Matrix(table)
    matrix = roomy_empty((len(numeric), len(table)), np.float64).T
    strays = {}

    def fill(first: int, last: int) -> None:
        with work.database.cursor() as own:
            for slot in range(first, last):
                column, out = numeric[slot], matrix[:, slot]
                column.slot, cells = slot, table.column(column.place)
                if column.notation:
                    strays[slot] = _convert(as_text(cells), column, column.notation, out, own)
                else:
                    _copy(pc.cast(cells, pa.float64(), safe=False).chunks, out)

    cost = CELL_NANOSECONDS * matrix.size
    with work.team.stage("Numbers", cost):
        work.team.run(fill, len(numeric), cost)
    totals = total_rows(table, matrix)
    remarks = footnotes(table, matrix)
    for slot, rows in strays.items():
        is_remark = _are_remarks(rows, matrix)
        remarks += rows[is_remark].tolist()
        _note_strays(numeric[slot], rows[~is_remark], source)
    return Matrix(matrix, totals, remarks)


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
    start = 0
    for batch in pa.table([cells], ["cell"]).to_batches(BATCH_ROWS):
        part = out[start : (start := start + len(batch))]
        if (unread := np.isnan(part)).any():
            part[unread] = read_by_shape(batch.column(0).filter(unread), notation)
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
        value = value_of(cell, notation)
        values[at], is_stray[at] = (np.nan, True) if value is None else (value, False)
    which = pc.index_in(others, different).to_numpy()
    out[rows] = values[which]
    return rows[is_stray[which]]


def _are_remarks(rows: Array, matrix: Array) -> Array:
    """Words in a row without any number are no fault of their columns: the row is only skipped."""
    wordy = np.isnan(matrix[rows]).all(axis=1)
    if matrix.shape[1] == 1:  # then every stray word makes such a row
        wordy &= np.isin(rows, [0, len(matrix) - 1])
    return np.asarray(wordy)


def _note_strays(column: Column, rows: Array, source: Source) -> None:
    if rows.size and not column.fault:
        cell = source.column(column.place)[int(rows[0])].as_py().strip()
        row = source.first_row + rows[0] + 1
        more = f" (and {counted(rows.size - 1, 'other cell')})" if rows.size > 1 else ""
        options = [f"--missing={cell}", *[f"--exclude={column.name}"] * (not column.demanded)]
        column.fault = (
            f"Column {column.name!r} is numeric, but row {row:,} has {quoted(cell)}{more}. "
            f"Correct it, or pass {' or '.join(map(shlex.quote, options))}."
        )
