"""From a text file to its cells, a part at a time."""

import bz2
import csv
import glob
import gzip
import lzma
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

import duckdb
import pyarrow as pa

from .. import signals
from ..request import Request
from ..wording import listed, quoted
from ..workspace import Workspace
from .dialect import DELIMITERS, SPACE, TAB, Dialect, find_dialect
from .encoding import to_utf8
from .header import under_header
from .source import Source, in_parts, numbered


def _open_zip(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:  # an open member keeps the file open
        names = [name for name in archive.namelist() if not UNSEEN.search(name)]
        if len(names) != 1:
            raise ValueError(f"{path} must hold one table, but holds {listed(names) or 'nothing'}.")
        return archive.open(names[0])


#: A zip's folders, and the hidden files that macOS adds.
UNSEEN = re.compile(r"/$|(^|/)\.[^/]*$")
COMPRESSED: dict[str, Callable[..., IO[Any]]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}
#: The dialect is told from this many lines.
TOP_LINES = 1000
#: The size of a batch from DuckDB, and from Python, where each cell is an object.
BATCH_CELLS, FEWEST_ROWS, PYTHON_CELLS = 2**20, 2**11, 2**16
LONGEST_CELL = 2**31 - 1


def read_text(request: Request, work: Workspace) -> Iterator[Source]:
    path, encoding = to_utf8(_plain(request.file, work), request.encoding, work.scratch / "utf-8")
    with _open(path) as file:
        top = list(islice(file, TOP_LINES))
    if not any(map(str.strip, top)):
        raise ValueError(f"{request.file} is empty.")
    if "\0" in top[0]:
        raise ValueError(f"{request.file} is not text, or needs --encoding utf-16-le or the like.")
    csv.field_size_limit(LONGEST_CELL)
    is_tsv = ".tsv" in (ending.lower() for ending in request.file.suffixes[-2:])
    is_tsv &= any(TAB in line for line in top) or not any(each in top[0] for each in DELIMITERS)
    dialect = find_dialect(top, request.delimiter or (TAB if is_tsv else None))
    size = path.stat().st_size
    parts = in_parts(_batches(path, dialect, work))
    for part in under_header(parts, request.header, spaced=dialect.delimiter == SPACE):
        # Arrow has an offset of four bytes where the file has a delimiter.
        stored = part.cells.nbytes - 3 * len(part.header) * len(part.cells)
        yield replace(part, dialect=dialect, encoding=encoding, share=stored / size)


def _plain(path: Path, work: Workspace) -> Path:
    """Return a file that can be read many times, unlike a pipe, and is not compressed."""
    opener = COMPRESSED.get(path.suffix.lower())
    if not opener and path.is_file():
        return path
    with (opener or open)(path, "rb") as stream, (work.scratch / "plain").open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return work.scratch / "plain"


def _open(path: Path) -> IO[str]:
    return path.open(encoding="utf-8-sig", newline="")


def _batches(path: Path, dialect: Dialect, work: Workspace) -> Iterator[pa.RecordBatch]:
    """Yield every row as text, with nulls for the cells that it lacks.

    DuckDB is fast, but stops at a line break in a cell, at mixed line ends and at very long lines.
    Python's reader goes on from there, and names what is really wrong. Only it can read runs of spaces,
    and count the blank lines of a lone column.
    """
    done = 0
    if dialect.width > 1 and not dialect.aligned:
        try:
            for batch in _by_duckdb(path, dialect, work):
                yield batch
                done += len(batch)
            return
        except (duckdb.Error, OSError):
            if signals.received:
                raise
    with _open(path) as file:
        rows = islice(_checked_rows(file, dialect), done, None)
        count = max(PYTHON_CELLS // dialect.width, 1)
        while len(batch := _as_batch(islice(rows, count), dialect.width)):
            yield batch


def _by_duckdb(path: Path, dialect: Dialect, work: Workspace) -> Iterator[pa.RecordBatch]:
    with work.database.cursor() as cursor:
        rows = cursor.read_csv(
            glob.escape(str(path.absolute())),  # a name is neither a pattern nor an address
            auto_detect=False,
            header=False,
            columns=dict.fromkeys(numbered(dialect.width), "varchar"),
            sep=dialect.delimiter,
            quotechar='"',
            escapechar='"',
            null_padding=True,
            na_values="\0",  # an empty cell is not a lacking one
            compression="none",
            hive_partitioning=False,
        )
        yield from rows.to_arrow_reader(max(BATCH_CELLS // dialect.width, FEWEST_ROWS))


def _checked_rows(file: IO[str], dialect: Dialect) -> Iterator[list[str]]:
    """Blank lines are no rows, except in a lone column."""
    width = dialect.width
    line = 0
    try:
        for line, row in enumerate(dialect.rows(file), 1):
            if len(row) > width:
                row = _shortened(row, dialect, line)
            if width == 1:
                yield row if any(row) else []
            elif row:
                yield row
    except csv.Error as error:
        raise ValueError(
            f"A quote near line {line + 1:,} is misplaced or never closed ({error}). Inside a "
            "quoted cell, a quote must be doubled."
        ) from None


def _shortened(row: list[str], dialect: Dialect, line: int) -> list[str]:
    """Drop blanks that a doubled tab or a last delimiter made, or else refuse the row."""
    filled = [cell for cell in row if cell]
    if dialect.delimiter in (TAB, SPACE) and len(filled) == dialect.width:
        return filled
    if extra := "".join(row[dialect.width :]).strip():
        raise ValueError(
            f"Line {line} has more cells than the {dialect.width} of those above it, such as "
            f"{quoted(extra)}. Quote the cells that hold the delimiter, or set --delimiter."
        )
    return row[: dialect.width]


def _as_batch(rows: Iterable[list[str]], width: int) -> pa.RecordBatch:
    """The rows go into one list at once: many small ones would keep the garbage collector busy."""
    cells: list[str | None] = []
    for row in rows:
        cells += row
        cells += [None] * (width - len(row))
    columns = [pa.array(cells[place::width], pa.string()) for place in range(width)]
    return pa.record_batch(columns, numbered(width))
