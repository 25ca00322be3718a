"""Reading records whose quotes may not follow the standard.

Most programs double a quote inside a quoted cell. Spark and R put a backslash before it, and to
some it is a letter like any other. So quotes count where they are well formed, and never swallow rows.
"""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..wording import quoted
from .notation import is_missing, parse

TAB = "\t"
ESCAPED = re.compile(r'(\\+)"')


class Records:
    """Each record's cells. With `strict`, a quote that no reading explains is a `csv.Error`."""

    def __init__(self, lines: Iterable[str], delimiter: str, padded: bool, strict: bool) -> None:
        self._lines, self._delimiter = iter(lines), delimiter
        self._padded, self._strict = padded, strict
        mark, spaces = re.escape(delimiter), " *" * padded
        self._cell = re.compile(rf'{mark}{spaces}(?:"((?:[^"]|"")*+)" *(?={mark}|$)|([^{mark}]*))')
        #: The lines of the current record, and those that were given back.
        self._taken: list[str] = []
        self._unread: deque[str] = deque()
        #: The cells in the record above.
        self._above: list[str] = []
        self._warned = False

    def __iter__(self) -> Iterator[list[str]]:
        taken, reader = self._taken, self._reader(self._following())
        while True:
            try:
                cells = next(reader)
                if len(taken) > 1 or len(cells) > len(self._above):
                    cells = self._reconsidered(cells)
            except StopIteration:
                return
            except csv.Error as error:
                cells, reader = self._mended(error), self._reader(self._following())
            if self._unread:  # the reader may have met the end of the file
                reader = self._reader(self._following())
            taken.clear()
            self._above = cells or self._above
            yield cells

    def _reader(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        return csv.reader(
            lines, delimiter=self._delimiter, skipinitialspace=self._padded, strict=strict
        )

    def _following(self) -> Iterator[str]:
        taken, unread = self._taken, self._unread
        while (line := unread.popleft() if unread else next(self._lines, None)) is not None:
            taken.append(line)
            yield line

    def _give_back(self, kept: int) -> None:
        self._unread.extendleft(reversed(self._taken[kept:]))
        del self._taken[kept:]

    def _reconsidered(self, cells: list[str]) -> list[str]:
        """Check a well-formed record that is wider than the one above, or has several lines."""
        if len(self._taken) > 1:
            return self._with_stray_quote() if self._are_rows(self._taken) else cells
        with suppress(csv.Error):
            if len(other := next(self._reader(map(_doubled, self._taken)))) == len(self._above):
                return other
        return cells

    def _mended(self, error: csv.Error) -> list[str]:
        lines = self._taken.copy()
        if any('\\"' in line for line in lines):
            self._give_back(0)
            with suppress(csv.Error):
                cells = next(self._reader(map(_doubled, self._following())))
                if len(self._taken) == 1 or not self._are_rows(self._taken):
                    return cells
        if self._delimiter == TAB or (self._strict and self._are_as_wide(lines[:2])):
            return self._with_stray_quote()
        if self._strict:
            raise error
        return next(self._reader(lines, strict=False))

    def _with_stray_quote(self) -> list[str]:
        self._give_back(1)
        cells = self._split(self._taken[0])
        if self._strict and self._delimiter != TAB and not self._warned:
            stray = next((cell for cell in cells if cell.startswith('"')), cells[0])
            warnings.warn(
                f"The cell {quoted(stray)} has a stray quote. Such quotes are read as text.",
                stacklevel=1,
            )
            self._warned = True
        return cells

    def _split(self, line: str) -> list[str]:
        """Read a line on its own."""
        found = self._cell.findall(self._delimiter + line.rstrip("\r\n"))
        return [plain or inner.replace('""', '"') for inner, plain in found]

    def _are_as_wide(self, lines: list[str]) -> bool:
        width = len(self._above or self._split(lines[0]))
        return width > 1 and all(len(self._split(line)) == width for line in lines if line.strip())

    def _are_rows(self, lines: list[str]) -> bool:
        """Prose has commas too, so between those the columns of numbers must run through the lines."""
        if not self._are_as_wide(lines):
            return False
        if self._delimiter == TAB:
            return True
        columns = zip(*(self._split(line) for line in lines if line.strip()), strict=True)
        filled = [[cell for cell in cells if not is_missing(cell)] for cells in columns]
        expected = [
            cells for cells, above in zip(filled, self._above, strict=False) if parse(above)
        ]
        runs_through = any(len(cells) > 1 and all(map(parse, cells)) for cells in filled)
        return runs_through and all(parse(cell) for cells in expected for cell in cells)


def _doubled(line: str) -> str:
    """Respell the quotes that a backslash escapes, as the standard would."""

    def respelt(match: re.Match[str]) -> str:
        pairs, odd = divmod(len(match[1]), 2)
        return "\\" * pairs + '"' * (1 + odd)

    return ESCAPED.sub(respelt, line)
