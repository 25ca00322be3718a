"""From a table's cells to a matrix of numbers, with NaN where there is none."""

import re
import shlex

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..runtime.arrays import Array
from ..runtime.spill import roomy_empty
from .blocks import sample_rows
from .columns import Column, in_use
from .notation import has_unit, is_missing, parse
from .request import COMMA, POINT, Request
from .source import Source
from .text_columns import Notation, find_notations
from .wording import counted, quoted

#: A column's notation is told from this many rows; in a wide table, from fewer.
SAMPLED_ROWS, FEWEST_SAMPLED_ROWS, SAMPLED_CELLS = 1000, 100, 50_000
#: Units, totals and footnotes lie within this many rows of the table's ends.
EDGE_ROWS = 5
TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\s*:?", re.IGNORECASE
)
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
    samples = [(column, _cells_at(cells, rows)) for column, cells in texts]
    notations = find_notations(samples, request.decimal, source.dialect.delimiter)

    numeric = in_use(columns)
    matrix = roomy_empty((len(numeric), len(table)), np.float64).T
    strays = []
    for slot, column in enumerate(numeric):
        column.slot = slot
        cells = table.column(column.place)
        if column.place in notations:
            notation = notations[column.place]
            rows = _convert(_as_text(cells), column, notation, matrix[:, slot], database)
            strays.append((column, rows))
        else:
            _copy(pc.cast(cells, pa.float64(), safe=False), matrix[:, slot])
    totals = _total_rows(table, matrix)
    matrix[totals] = np.nan
    for column, rows in strays:
        _note_strays(column, rows, table, matrix)
    return matrix, totals


def _is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells if cells.type == pa.string() else cells.cast(pa.large_string())


def _cells_at(cells: pa.ChunkedArray, rows: Array) -> list[str]:
    return [cells[row].as_py() or "" for row in rows.tolist()]  # `take` would join all the chunks


def _sort_by_type(table: pa.Table, columns: list[Column]) -> list[tuple[Column, pa.ChunkedArray]]:
    """Leave out the columns whose type rules out numbers, and return those of text."""
    texts = []
    for column in columns:
        kind = table.schema.field(column.place).type
        if _is_text(kind):
            texts.append((column, table.column(column.place)))
        elif pa.types.is_temporal(kind):
            column.left_out = "dates or times"
        elif pa.types.is_boolean(kind):
            column.left_out = "true or false"
        elif not any(
            f(kind) for f in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        ):
            column.left_out = f"of the type {kind}"
    return texts


def _copy(values: pa.ChunkedArray, out: Array) -> None:
    np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in values.chunks], out=out)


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
        _copy(plain.to_arrow_table().column(0), out)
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
        more = f" (and {counted(rows.size - 1, 'other cell')})" * (rows.size > 1)
        column.fault = (
            f"Column {column.name!r} is numeric, but row {rows[0] + 1:,} has {quoted(cell)}{more}. "
            f"Correct it, or pass {shlex.quote('--missing=' + cell)} or "
            f"{shlex.quote('--exclude=' + column.name)}."
        )


def _total_rows(table: pa.Table, matrix: Array) -> list[int]:
    """Find rows near the ends that are labelled as totals, or a last row that adds up the others."""
    numbered = np.flatnonzero(~np.isnan(matrix).all(axis=1))
    edges = np.union1d(numbered[:1], numbered[-EDGE_ROWS:])
    totals: set[int] = set()
    for cells in table.columns:
        if not _is_text(cells.type):
            continue
        for row, cell in zip(edges.tolist(), _cells_at(cells, edges), strict=True):
            # A label that recurs is a category, such as "average" between "poor" and "good".
            if (
                TOTAL.fullmatch(cell.strip())
                and pc.sum(pc.equal(_as_text(cells), cell)).as_py() == 1
            ):
                totals.add(row)
    if not totals and len(numbered) > EDGE_ROWS and _adds_up(matrix, numbered[-1]):
        totals.add(int(numbered[-1]))
    return sorted(totals)


def _adds_up(matrix: Array, last: int) -> bool:
    present = [column for column in matrix.T if np.isfinite(column[last]) and column[last]]
    return len(present) > 1 and all(
        np.isclose(np.nansum(column[:last]), column[last], rtol=1e-3, atol=0) for column in present
    )
