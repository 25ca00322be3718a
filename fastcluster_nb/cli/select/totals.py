"""Finding the totals and footnotes that spreadsheets put above or below their data."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.arrays import Array
from ..read.source import as_text, cells_at, is_text

#: Totals are the first row that has numbers, or among this many last ones.
LAST_ROWS = 5
#: Blank rows may lie beyond them, up to about this many.
SEARCHED_ROWS = 10_000
#: The cells that a total adds up may have been rounded since.
ROUNDING = 1e-3
LABEL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\s*:?", re.IGNORECASE
)


def total_rows(table: pa.Table, matrix: Array) -> list[int]:
    """Find rows near the ends that are labelled as totals, or a last row that adds up the others."""
    top = _with_numbers(matrix, 0)
    bottom = _with_numbers(matrix, max(len(matrix) - SEARCHED_ROWS, 0))
    edges = np.union1d(top[:1], bottom[-LAST_ROWS:])
    totals = {
        row
        for cells in table.columns
        if is_text(cells.type)
        for row, cell in zip(edges.tolist(), cells_at(cells, edges), strict=True)
        if LABEL.fullmatch(cell.strip()) and not _recurs(cell, cells)
    }
    if not totals and len(bottom) > LAST_ROWS and _adds_up(matrix, bottom[-1]):
        return [int(bottom[-1])]
    return sorted(totals)


def footnotes(table: pa.Table, matrix: Array) -> list[int]:
    """Find the last rows that have no number, and nothing beyond their first cell."""
    rows = np.arange(max(len(matrix) - LAST_ROWS, 0), len(matrix))
    return [
        row
        for row in rows[np.isnan(matrix[rows]).all(axis=1)].tolist()
        if table.num_columns > 1
        and all(cells[row].as_py() in (None, "") for cells in table.columns[1:])
    ]


def _with_numbers(matrix: Array, start: int) -> Array:
    return start + np.flatnonzero(~np.isnan(matrix[start : start + SEARCHED_ROWS]).all(axis=1))


def _recurs(label: str, cells: pa.ChunkedArray) -> bool:
    """Then it is a category, such as "average" between "poor" and "good"."""
    return bool(pc.sum(pc.equal(as_text(cells), label)).as_py() > 1)


def _adds_up(matrix: Array, last: int) -> bool:
    present = [column for column in matrix.T if np.isfinite(column[last]) and column[last]]
    sums = (np.sum(column[:last], where=np.isfinite(column[:last])) for column in present)
    return len(present) > 1 and all(
        abs(total - column[last]) <= ROUNDING * abs(total)
        for total, column in zip(sums, present, strict=True)
    )
