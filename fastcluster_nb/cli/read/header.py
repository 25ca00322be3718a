"""Telling the header from a title above it and from the data below."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..wording import counted, quoted
from .notation import YEARS, has_unit, is_missing, numeric_unit, parse
from .source import Source, numbered

#: The header is looked for among this many rows, and compared with this many of the last of them.
TOP_ROWS, BODY_ROWS = 100, 20
#: So many evenly spaced numbers can be names, such as wavelengths, wherever they start.
LONG_SERIES = 5
#: If more than this share of the rows are such series too, they are data.
RARE = 0.1

Row = Sequence[str | None]


class Layout(NamedTuple):
    """The first row of data, and the names of its columns."""

    start: int
    header: list[str]
    notes: tuple[str, ...]

    def source(self, rows: pa.Table, above: int = 0) -> Source:
        """`rows` are of data, and `above` more came before them."""
        _refuse_long_rows(rows, len(self.header), above)
        return Source(rows.select(range(len(self.header))), self.header, self.notes)


def under_header(
    parts: Iterable[pa.Table], has_header: bool | None, spaced: bool
) -> Iterator[Source]:
    """`parts` have every line of a text file, with nulls where a line has too few cells."""
    layout = None
    above = 0
    for part in parts:
        if layout is None:
            columns = [column.to_pylist() for column in part.slice(0, TOP_ROWS).columns]
            layout = find_layout(list(zip(*columns, strict=True)), has_header, spaced)
            part = part.slice(layout.start)
        yield layout.source(part, above)
        above += len(part)


def find_layout(rows: Sequence[Row], has_header: bool | None, spaced: bool = False) -> Layout:
    """`rows` are a file's first, all of one length. In a `spaced` file, each word is a cell."""
    if spaced:
        rows = _without_sentences(rows)
    start, header = _Top(rows).find(has_header)
    notes: tuple[str, ...] = ()
    if above := start - (header is not None):
        notes += (f"Passed over {counted(above, 'line')} above the table.",)
    if header is None:
        notes += ("The file has no header, so its columns are numbered.",)
        return Layout(start, numbered(len(rows[0])), notes)
    names = [name for name in header if name is not None]
    if _has_row_names(names, rows[start:]):
        names.insert(0, "")
    return Layout(start, names, notes)


def _without_sentences(rows: Sequence[Row]) -> list[Row]:
    """Cut the rows to the table's width. Lines above it with another count of words are no header."""
    words = [[cell for cell in row if cell is not None] for row in rows]
    width = statistics.mode(len(row) for row in words[len(rows) // 2 :])
    cut: list[Row] = []
    for row in words:
        if row[:1] in (["#"], ["%"]):  # as NumPy and Octave mark a header, or a comment
            row = row[1:] if len(row) == width + 1 else []
        elif len(row) > width and not all(map(parse, row)):
            row = []
        cut.append([*row, *[None] * width][:width])
    return cut


class _Top:
    """The first rows of a file, and which of their columns hold numbers."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        filled = [row for row in rows if _filled(row)]
        body = filled[len(filled) // 2 :][-BODY_ROWS:]
        self.usual = np.median([len(_filled(row)) for row in body] or [0])
        self.units = {}
        for place, column in enumerate(zip(*body, strict=True)):
            cells = [cell for cell in column if cell and not is_missing(cell)]
            if cells and (unit := numeric_unit(cells)) is not None:
                self.units[place] = unit

    def find(self, has_header: bool | None) -> tuple[int, Row | None]:
        """Return the first row of data, and the header if there is one."""
        if has_header is False:
            return 0, None
        first = next((at for at, row in enumerate(self.rows) if self._is_data(row)), None)
        if first is None:
            first = next((at for at, row in enumerate(self.rows) if _filled(row)), 0)
            return first + 1, self.rows[first]
        above = [at for at in range(first) if self._is_wordy(self.rows[at])]
        best = max(above, key=lambda at: self._rank(self.rows[at]), default=None)
        fills_table = best is not None and 2 * len(_filled(self.rows[best])) > self.usual
        has_numbers_for_names = self._is_series_of_names(first) or self._has_blank_corner(first)
        if not fills_table and (has_numbers_for_names or (has_header and not above)):
            best = first
        if best is not None:
            return best + 1, self.rows[best]
        # Only a lone word is a title: anything else above the first full row is a row with gaps.
        titles = [at for at in range(first) if _filled(self.rows[at]) and not self._numbers(at)]
        return max(titles, default=-1) + 1, None

    def _split(self, row: Row) -> tuple[list[float], int]:
        """Return the numbers that a row has in the numeric columns, and the count of words there."""
        cells = [(row[place] or "", unit) for place, unit in self.units.items()]
        present = [(parse(cell), unit) for cell, unit in cells if not is_missing(cell)]
        numbers = [max(n.values.values()) for n, unit in present if n and has_unit(n, unit)]
        return numbers, len(present) - len(numbers)

    def _numbers(self, at: int) -> list[float]:
        return self._split(self.rows[at])[0]

    def _is_data(self, row: Row) -> bool:
        numbers, words = self._split(row)
        is_detail = (row[0] or "").strip().endswith(":")  # such as "Rows:,200"
        return bool(numbers) and not words and not is_detail and 2 * len(_filled(row)) > self.usual

    def _is_wordy(self, row: Row) -> bool:
        words = self._split(row)[1]
        return words > 0 and (2 * words >= len(self.units) or 2 * len(_filled(row)) > self.usual)

    def _rank(self, row: Row) -> float:
        """A title or a row of group names has fewer names than the header, as has a row with a typo.

        A row of units may have as many, but comes later.
        """
        return _different_names(row) - len(self._split(row)[0])

    def _has_blank_corner(self, at: int) -> bool:
        """Whether a row alone lacks a first cell, above row names, as in a pivot table."""
        corner, *names = [(row[0] or "").strip() for row in self.rows[at:] if _filled(row)]
        all_differ = len(set(names)) == len(names) > 1
        return not corner and 0 not in self.units and all(names) and all_differ

    def _is_series_of_names(self, at: int) -> bool:
        """Whether a row counts 0, 1, 2 or runs through years, and the rows below it do not."""
        numbers = self._numbers(at)
        if not _is_series(numbers):
            return False
        below = [self._numbers(later) for later in range(at + 1, len(self.rows))]
        could_be_counts = numbers in ([0, 1], [1, 2, 3], [1, 2, 3, 4])
        if could_be_counts and all(value.is_integer() for row in below for value in row):
            return False
        return sum(map(_is_series, below)) <= RARE * len(below)


def _is_series(numbers: list[float]) -> bool:
    steps = np.diff(numbers)
    if not steps.size or not (all(steps > 0) or all(steps < 0)):
        return False
    if all(number in YEARS for number in numbers):
        return True
    if all(steps == 1) and (numbers[0] == 0 or numbers[:3] == [1, 2, 3]):
        return True
    return len(numbers) >= LONG_SERIES and np.allclose(steps, steps[0])


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _different_names(row: Row) -> float:
    """Repeats count for a little, and comments for less than anything else."""
    cells = _filled(row)
    if cells[0].endswith(":") or cells[0].startswith("# "):
        return len(set(cells)) - 0.5
    return len(set(cells)) + (len(cells) - len(set(cells))) / 2


def _has_row_names(names: list[str], rows: Sequence[Row]) -> bool:
    """R writes no name above its row names, so that every row is one cell longer than the header."""
    width = len(names)
    if width < 2 or not rows or len(rows[0]) != width + 1:
        return False
    longer = all(row[width] is not None for row in rows) and any(row[width] for row in rows)
    return longer and len({row[0] for row in rows}) == len(rows)


def _refuse_long_rows(cells: pa.Table, width: int, above: int) -> None:
    """An unquoted delimiter in a cell has moved the cells after it into the wrong columns."""
    for column in cells.columns[width:]:
        row = pc.index(pc.not_equal(pc.utf8_trim_whitespace(column), ""), True).as_py()
        if row >= 0:
            raise ValueError(
                f"Row {above + row + 1:,} has more cells than the header's {width}, such as "
                f"{quoted(column[row].as_py())}. Quote the cells that hold the delimiter, or set "
                "--delimiter."
            )
