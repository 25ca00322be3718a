"""From a sheet of a workbook to its cells."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ..request import Request
from ..wording import listed
from .header import TOP_ROWS, find_layout
from .source import Declared, Source, numbered

#: The kinds of cell that a column keeps its type for, if it has no other.
TYPED = ({float}, {int}, {int, float}, {bool}, {date}, {datetime}, {time}, {timedelta})


def read_workbook(request: Request) -> Source:
    try:
        with request.file.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            rows, notes = _sheet(book, request.sheet)
    except (OSError, ValueError, MemoryError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in the reader is no Exception
        raise ValueError(f"{request.file} is damaged, or no workbook: {error}") from None
    if not rows:
        raise ValueError(f"{request.file} has no cells there. See --sheet.")
    layout = find_layout([list(map(_spelt, row)) for row in rows[:TOP_ROWS]], request.header)
    columns = list(zip(*rows[layout.start :], strict=True)) or [()] * len(rows[0])
    table = pa.table(list(map(_column, columns)), numbered(len(columns)))
    declared = {
        at: Declared.NUMBERS for at, cells in enumerate(columns) if float in map(type, cells)
    }
    return replace(layout.source(table), notes=(*notes, *layout.notes), declared=declared)


def _sheet(book: CalamineWorkbook, asked: str | None) -> tuple[list[list[Any]], list[str]]:
    """Return the rows of the sheet asked for, or of the first that shows any; and what to note."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if asked is not None:
        by_key = {str(at): name for at, name in enumerate(names, 1)}
        by_key |= {name.casefold(): name for name in names}
        if asked.casefold() not in by_key:
            raise ValueError(f"--sheet: there is no sheet {asked!r}, only {listed(names)}.")
        return _rows(book, by_key[asked.casefold()]), []
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    for name in shown:
        if rows := _rows(book, name):
            others = listed([other for other in shown if other != name])
            return rows, [f"Read the sheet {name!r}; --sheet takes {others}."] * bool(others)
    return [], []


def _rows(book: CalamineWorkbook, name: str) -> list[list[Any]]:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python()


def _column(cells: tuple[Any, ...]) -> pa.Array:
    """A column of one kind keeps its type, and any other becomes text."""
    values = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {date, datetime}:  # the reader drops a time of midnight
        return pa.array([datetime.combine(v, time()) if type(v) is date else v for v in values])
    return pa.array(values) if kinds in TYPED else pa.array(map(_spelt, cells), pa.string())


def _spelt(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
