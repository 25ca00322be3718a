"""Telling from a sample whether a column of text holds numbers, and how they are written."""

import re

from ..read.notation import Notation, Number, has_unit, is_missing, numeric_unit, parse
from ..read.source import Declared, Source
from ..request import COMMA, POINT
from ..wording import quoted
from .columns import Column, Kind

DATES, TRUTHS, VECTORS = "dates or times", "true or false", "vectors; --columns can choose them"
DATE_OR_TIME = re.compile(r"\d{1,4}[-/.:]\w{1,3}[-/.:]\d{1,4}\b.*|\d\d?:\d\d.*|\d{4}-\d\d")
#: These would pass for numbers with a unit.
DAY_OR_HOUR = re.compile(
    r"\d\d?[- ]?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|AM|PM)", re.IGNORECASE
)
#: These would pass for numbers with thousands points.
IP_ADDRESS = re.compile(r"([012]?\d?\d\.){3}[012]?\d?\d")
TRUTH_WORDS = {"true", "false", "yes", "no", "y", "n", "t", "f"}
HUNDREDS = re.compile(r"-?[1-9]\d\d")
ZERO_PADDED = re.compile(r"0\d+")
VECTOR = re.compile(r"\[\s*-?[\d.][-+\d.eE,\s]*\]")


def find_notations(
    samples: list[tuple[Column, list[str]]], mark: str | None, source: Source
) -> None:
    """Note the notation of each numeric column, and leave the others out.

    `mark` is for the columns that do not show their own.
    """
    numeric = []
    for column, sample in samples:
        cells = [cell.strip() for cell in sample if not is_missing(cell)]
        cells = [cell for cell in cells if cell not in column.markers]
        if cells and all(map(DAY_OR_HOUR.fullmatch, cells)):
            column.leave_out(Kind.OTHER, DATES)
            continue
        if cells and all(map(VECTOR.fullmatch, cells)):
            column.leave_out(Kind.VECTORS, VECTORS)
            continue
        unit = numeric_unit(cells)
        if unit is None or (cells and all(map(IP_ADDRESS.fullmatch, cells))):
            column.leave_out(*_kind_of_text(cells))
            continue
        column.zero_padded = any(map(ZERO_PADDED.fullmatch, cells))
        numbers = {cell: n for cell in cells if (n := parse(cell)) and has_unit(n, unit)}
        numeric.append((column, unit, numbers))
    shown = [_shown_mark(numbers) for _, _, numbers in numeric]
    in_file = set(filter(None, shown))
    usual = in_file.pop() if len(in_file) == 1 else None
    delimiter = source.dialect.delimiter if source.dialect else None
    for (column, unit, numbers), own in zip(numeric, shown, strict=True):
        if source.declared.get(column.place) is Declared.NUMBERS:
            own = POINT
        column.notation = Notation(own or mark or _assume(column, numbers, usual, delimiter), unit)


def _shown_mark(numbers: dict[str, Number]) -> str | None:
    """`1,5` and `1.234,5` show a decimal comma, but `1,234` shows nothing."""
    marks = [next(iter(number.values)) for number in numbers.values() if len(number.values) == 1]
    return max((POINT, COMMA), key=marks.count) if marks else None


def _assume(
    column: Column, numbers: dict[str, Number], usual: str | None, delimiter: str | None
) -> str:
    """With no cell to go by, take the file's `usual` mark, or else a point, unless in doubt."""
    mark = usual or POINT
    cell = next((cell for cell, n in numbers.items() if len(set(n.values.values())) > 1), None)
    if cell is None:
        return mark
    # 1.360 is hardly a fraction if the next row has 955.
    suggests_thousands = mark in cell and any(map(HUNDREDS.fullmatch, numbers))
    if suggests_thousands or (not usual and (COMMA in cell or delimiter == ";")):
        values = numbers[cell].values
        column.fault = (
            f"Column {column.name!r} has {quoted(cell)}, which is {values[POINT]:g} with "
            f"'--decimal {POINT}' and {values[COMMA]:g} with '--decimal {COMMA}'. Give one of them."
        )
    return mark


def _kind_of_text(cells: list[str]) -> tuple[Kind, str]:
    def mostly(count: int) -> bool:
        return 2 * count > len(cells)

    if mostly(sum(cell.lower() in TRUTH_WORDS for cell in cells)):
        return Kind.WORDS, TRUTHS
    if mostly(sum(bool(DATE_OR_TIME.fullmatch(cell)) for cell in cells)):
        return Kind.OTHER, DATES
    words = [cell for cell in cells if not parse(cell) or IP_ADDRESS.fullmatch(cell)]
    if not mostly(len(words)):
        return Kind.WORDS, f"numbers with differing units or words, such as {quoted(cells[0])}"
    if len(words) < len(cells):
        return Kind.WORDS, f"mostly text, such as {quoted(words[0])}, with some numbers"
    return Kind.WORDS, f"text, such as {quoted(words[0])}"
