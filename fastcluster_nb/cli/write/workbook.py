"""Writing rows to a workbook, in which text stays text and never becomes a formula."""

import math
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter

from ..read.notation import Notation, parse
from ..read.workbook import LONG_NUMBER
from ..select.columns import Column, in_use
from .delimited import writable

LONGEST_TEXT = 2**15 - 1
#: A spreadsheet has no dates before this year.
FIRST_YEAR = 1900
FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def write_workbook(
    path: Path, batches: Iterable[pa.RecordBatch], header: list[str], columns: list[Column]
) -> None:
    """Of a text file's cells, only the numbers that were clustered become numbers."""
    notations = {column.place: column.notation for column in in_use(columns)}
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = _Sheet(book)
        sheet.append(header)
        for batch in batches:
            values = (_values(cells, notations.get(at)) for at, cells in enumerate(batch.columns))
            for row in zip(*values, strict=True):
                sheet.append(row)


def _values(cells: pa.Array, notation: Notation | None) -> list[Any]:
    kind = writable(cells.type)
    if pa.types.is_timestamp(kind):
        kind = pa.timestamp("ms")  # as fine as a spreadsheet's
    elif pa.types.is_float32(kind):  # by way of text, 0.1 does not become 0.10000000149
        cells, kind = cells.cast(kind).cast(pa.string()), pa.float64()
    values: list[Any] = cells.cast(kind, safe=False).to_pylist()
    return [_number(cell, notation) for cell in values] if notation else values


def _number(cell: str | None, notation: Notation) -> float | str | None:
    number = parse(cell) if cell else None
    return number.values.get(notation.mark, cell) if number and not number.unit else cell


class _Sheet:
    def __init__(self, book: Any) -> None:
        self._sheet = book.add_worksheet()
        self._sheet.freeze_panes(1, 0)
        self._formats = {
            kind: book.add_format({"num_format": code}) for kind, code in FORMATS.items()
        }
        self._row = 0

    def append(self, values: Iterable[Any]) -> None:
        for place, value in enumerate(values):
            if value is not None and value != "":
                self._write(self._row, place, value)
        self._row += 1

    def _write(self, row: int, place: int, value: Any) -> None:
        sheet, kind = self._sheet, type(value)
        if kind is bool:
            sheet.write_boolean(row, place, value)
        elif (kind is float and math.isfinite(value)) or (
            kind in (int, Decimal) and abs(value) < LONG_NUMBER
        ):
            sheet.write_number(row, place, value)
        elif kind in FORMATS and getattr(value, "year", FIRST_YEAR) >= FIRST_YEAR:
            sheet.write_datetime(row, place, value, self._formats[kind])
        elif len(text := str(value)) > LONGEST_TEXT:
            raise ValueError(
                f"A cell of row {row:,} has {len(text):,} characters, and a workbook's hold "
                f"{LONGEST_TEXT:,}. Write .csv or .parquet."
            )
        elif text.startswith("<r>"):  # in one piece, XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        elif value == value:  # NaN is a blank
            sheet.write_string(row, place, text)
