"""Finding the totals and footnotes that spreadsheets put among their data."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.arrays import Array
from ..read.source import as_text, cells_at, is_text

#: Totals are the first row that has numbers, or among this many last ones.
LAST_ROWS = 5
#: Blank rows may lie beyond them, up to about this many. The first subtotal comes within as many.
SEARCHED_ROWS = 10_000
#: The cells that a total adds up may have been rounded since.
ROUNDING = 1e-3
LABEL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\s*:?", re.IGNORECASE
)
#: Further inside, a total has this word in one of the first columns, and must add up.
SUBTOTAL, LABEL_COLUMNS = "total", 3


def total_rows(table: pa.Table, matrix: Array) -> list[int]:
    """Find the rows of totals, and blank them in `matrix`."""
    rows = _subtotals(table, matrix)
    rows += _end_totals(table, matrix)
    matrix[rows] = np.nan
    return sorted(set(rows))


def _subtotals(table: pa.Table, matrix: Array) -> list[int]:
    """Find and blank the labelled rows that add up their group, or else all the groups above."""
    if not _labelled(table.slice(0, SEARCHED_ROWS)):  # most tables are spared the search
        return []
    found: list[int] = []
    for row in _labelled(table):
        starts = (found[-1] + 1, 0) if found else (0,)
        if not any(_adds_up(matrix[start : row + 1], fewest=1) for start in starts):
            break
        found.append(row)
        matrix[row] = np.nan
    return found


def _labelled(table: pa.Table) -> list[int]:
    texts = (as_text(cells) for cells in table.columns[:LABEL_COLUMNS] if is_text(cells.type))
    marks = (
        pc.match_substring(cells, SUBTOTAL, ignore_case=True).fill_null(False) for cells in texts
    )
    return sorted({row for each in marks for row in np.flatnonzero(each).tolist()})


def _end_totals(table: pa.Table, matrix: Array) -> list[int]:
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
    if not totals and len(bottom) > LAST_ROWS and _adds_up(matrix[: bottom[-1] + 1], fewest=2):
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


def _adds_up(rows: Array, fewest: int) -> bool:
    """Whether the last row has at least `fewest` numbers, and each is the sum of those above it."""
    present = [column for column in rows.T if np.isfinite(column[-1]) and column[-1]]
    sums = (np.sum(column[:-1], where=np.isfinite(column[:-1])) for column in present)
    return len(present) >= fewest and all(
        abs(total - column[-1]) <= ROUNDING * abs(total)
        for total, column in zip(sums, present, strict=True)
    )
