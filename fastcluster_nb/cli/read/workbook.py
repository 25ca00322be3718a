"""From a sheet of a workbook to its cells."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..request import POINT, Request
from ..wording import listed
from .header import TOP_ROWS, find_layout
from .notation import Number, parse
from .source import Declared, Source, numbered

#: A sheet with numbers in fewer rows is a cover.
FEWEST_ROWS = 4
SAMPLED_TEXTS = 1000
#: A spreadsheet rounds whole numbers from here on.
LONG_NUMBER = 10**15
#: The kinds of cell that a column keeps its type for, if it has no other.
TYPED = ({float}, {int}, {int, float}, {bool}, {date}, {datetime}, {time}, {timedelta})


def read_workbook(request: Request) -> Source:
    with request.file.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        rows, notes = _sheet(book, request.sheet)
    if not rows:
        raise ValueError(f"{request.file} has no cells there. See --sheet.")
    layout = find_layout([list(map(_spelt, row)) for row in rows[:TOP_ROWS]], request.header)
    columns = list(zip(*rows[layout.start :], strict=True)) or [()] * len(rows[0])
    arrays = [_column(cells, request.decimal) for cells in columns]
    declared = {
        place: Declared.NUMBERS
        for place, cells in enumerate(columns)
        if arrays[place].type == pa.string() and not (request.decimal or _typed_in(cells))
    }
    source = layout.source(pa.table(arrays, numbered(len(arrays))))
    return replace(source, notes=(*notes, *source.notes), declared=declared)


def _sheet(book: CalamineWorkbook, asked: str | None) -> tuple[list[list[Any]], list[str]]:
    """Return the rows of the sheet asked for, or of the first that shows a table; and a note."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if asked is not None:
        by_key = {str(at): name for at, name in enumerate(names, 1)}
        by_key |= {name.casefold(): name for name in names}
        if asked.casefold() not in by_key:
            raise ValueError(f"--sheet: there is no sheet {asked!r}, only {listed(names)}.")
        return _rows(book, by_key[asked.casefold()]), []
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    chosen = ""
    rows: list[list[Any]] = []
    for name in shown:
        found = _rows(book, name)
        is_table = (
            sum(any(parse(_spelt(cell)) for cell in row) for row in found[:TOP_ROWS]) >= FEWEST_ROWS
        )
        if is_table or not rows:
            chosen, rows = name, found
        if is_table:
            break
    others = listed([name for name in shown if name != chosen])
    return rows, [f"Read the sheet {chosen!r}; --sheet takes {others}."] * bool(others)


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python()


def _column(cells: tuple[Any, ...], mark: str | None) -> pa.Array:
    """A column of one kind keeps its type, and any other becomes text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {date, datetime}:  # the reader drops a time of midnight
        return pa.array([datetime.combine(v, time()) if type(v) is date else v for v in values])
    if kinds and kinds <= {int, float} and all(map(_is_whole, filter(None, values))):
        return pa.array(values).cast(pa.int64())  # or else 1001 would be written as 1001.0
    if kinds in TYPED:
        return pa.array(values)
    if shown := [number for number in _typed_in(cells) if len(number.values) == 1]:
        mark = next(iter(shown[0].values))
    return pa.array([_spelt(cell, mark or POINT) for cell in cells], pa.string())


def _is_whole(number: float) -> bool:
    return number % 1 == 0 and abs(number) < LONG_NUMBER


def _typed_in(cells: tuple[Any, ...]) -> list[Number]:
    """Return the numbers that are stored as text. The column's others must take their decimal mark."""
    texts = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
    return list(filter(None, map(parse, islice(texts, SAMPLED_TEXTS))))


def _spelt(cell: Any, mark: str = POINT) -> str:
    return (
        repr(cell).removesuffix(".0").replace(POINT, mark) if isinstance(cell, float) else str(cell)
    )
