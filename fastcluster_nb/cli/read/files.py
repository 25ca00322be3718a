"""From a file of any format to its `Source`."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...runtime.arrays import row_blocks
from ..request import Request
from ..stages import share_bar
from ..workspace import Workspace
from .parquet import read_folder, read_parquet
from .source import PART_BYTES, Declared, Source, numbered
from .text import read_text

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: Byte-order marks and blanks; and how a workbook, a zip archive and a web page begin.
BEFORE_TEXT, NOT_TEXT = b"\xef\xbb\xbf\xff\xfe \t\r\n", (b"\xd0\xcf", b"PK\x03", b"<")


def read(request: Request, work: Workspace) -> Source:
    """Return the whole file."""
    first, *rest = read_parts(request, work, "Reading", whole_arrays=True)
    if not rest:
        return first
    return replace(first, cells=pa.concat_tables(part.cells for part in (first, *rest)), share=1.0)


def read_parts(
    request: Request, work: Workspace, title: str, whole_arrays: bool = False
) -> Generator[Source, None, None]:
    """Yield the file's rows in order, some at a time, behind a bar with this `title`."""
    rows = 0
    with share_bar(work.team, title) as advance:
        for part in _explained(_parts(request, work, whole_arrays), request.file):
            if len(part.cells):
                yield replace(part, first_row=rows)
                rows += len(part.cells)
                advance(part.share)
    if not rows:
        raise ValueError(f"{request.file} has no rows of data.")


def _explained(parts: Iterator[Source], path: Path) -> Iterator[Source]:
    """Each library fails in its own ways, down to a panic in Rust, which is no Exception."""
    try:
        yield from parts
    except (KeyboardInterrupt, GeneratorExit, MemoryError):
        raise
    except BaseException as error:
        is_ours = type(error) is ValueError
        if is_ours or (isinstance(error, OSError) and error.errno):
            raise
        raise ValueError(f"{path} is damaged, or not what its ending says: {error}") from error


def _parts(request: Request, work: Workspace, whole_arrays: bool) -> Iterator[Source]:
    path = request.file
    ending = path.suffix.lower()
    if request.sheet is not None and ending not in WORKBOOKS:
        raise ValueError(f"--sheet is for workbooks, and {path} is none.")
    if path.is_dir():
        yield from read_folder(path)
    elif ending in WORKBOOKS and not _is_tabbed_text(path):
        from .workbook import read_workbook

        yield read_workbook(request)
    elif ending in PARQUET:
        yield from read_parquet(path)
    elif ending == ".npy":
        yield from _read_array(path, whole_arrays)
    elif ending == ".arff":
        yield _read_arff(path, request.encoding)
    else:
        yield from read_text(request, work)


def _is_tabbed_text(path: Path) -> bool:
    """Many programs "export to Excel" by naming such a file .xls."""
    if path.suffix.lower() != ".xls":
        return False
    with path.open("rb") as file:
        start = file.read(2**12)
    return b"\t" in start and not start.lstrip(BEFORE_TEXT).startswith(NOT_TEXT)


def _read_array(path: Path, whole: bool) -> Iterator[Source]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a .npy array of numbers: {error}") from None
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{path} holds {array.dtype} in the shape {array.shape}, not rows of real numbers."
        )
    matrix = array if array.ndim == 2 else array[:, None]
    count, width = matrix.shape
    for rows in row_blocks(count, width, matrix.size if whole else PART_BYTES // matrix.itemsize):
        yield Source(matrix[rows], numbered(width), share=(rows.stop - rows.start) / count)


def _read_arff(path: Path, encoding: str | None) -> Source:
    from scipy.io.arff import loadarff

    with path.open(encoding=encoding or "utf-8-sig") as file:
        try:
            records, about = loadarff(file)
        except Exception as error:  # of many kinds
            raise ValueError(f"Cannot read {path} as ARFF; save it as CSV. {error}") from None
    names = about.names()
    nominal = [at for at, kind in enumerate(about.types()) if kind == "nominal"]
    columns = [
        pa.array(
            records[name].astype(str if at in nominal else records[name].dtype), from_pandas=True
        )
        for at, name in enumerate(names)
    ]
    return Source(
        pa.table(columns, names), names, declared=dict.fromkeys(nominal, Declared.CATEGORIES)
    )
