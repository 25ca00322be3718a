"""Writing the input's rows with their clusters, whole or not at all."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ...runtime.arrays import BLOCK_VALUES, Array, row_blocks
from ...runtime.drafts import replacing
from ..read.files import PARQUET
from ..read.source import Source, distinct, in_parts, is_period, unused
from ..request import Request
from ..select.selection import Selection
from ..workspace import Workspace
from .delimited import write_numbers, write_text

TEXT, WORKBOOK = (".csv", ".tsv"), ".xlsx"
TABLES = (*TEXT, *PARQUET, WORKBOOK)
#: What a sheet holds, below its header and beside the labels.
SHEET_ROWS, SHEET_COLUMNS = 2**20 - 1, 2**14 - 1
#: Even a very wide array is written this many rows at a time, since writers pay for each column.
FEWEST_ROWS = 1024


class Labelled(NamedTuple):
    """A file, or a part of one, and the labels of the rows that were kept."""

    source: Source
    selection: Selection
    labels: Array


def staged(
    target: Path | None, endings: tuple[str, ...] | None, original: Path, *others: Path | None
) -> AbstractContextManager[Path | None]:
    """Give a path to write to, which becomes `target` only if all goes well."""
    if target is None:
        return nullcontext()
    if _same(target, original):
        raise ValueError(f"{target} is the input, which is never replaced. Choose another name.")
    if original.resolve() in target.resolve().parents:
        raise ValueError(f"{target} would become a part of the input. Write it outside {original}.")
    if any(other and _same(target, other) for other in others):
        raise ValueError(f"{target} is named for two files. Choose another name.")
    if endings and target.suffix.lower() not in endings:
        raise ValueError(f"{target} must end in one of {', '.join(endings)}.")
    return replacing(target)


def _same(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def check_output(source: Source, request: Request, needs_text: bool) -> None:
    """Refuse, before any long step, what could not be written faithfully.

    A text output keeps the input's bytes, so only what `needs_text` decoded minds a doubtful encoding.
    """
    ending = request.output.suffix.lower() if request.output else None
    if source.encoding and source.encoding.doubt and (needs_text or ending not in (None, *TEXT)):
        raise ValueError(source.encoding.doubt)
    rows = source.first_row + len(source.cells)
    if ending == WORKBOOK and (rows > SHEET_ROWS or len(source.header) > SHEET_COLUMNS):
        raise ValueError(
            f"A workbook holds {SHEET_ROWS:,} rows of {SHEET_COLUMNS:,} columns. Write .csv or .parquet."
        )
    schema = source.cells.schema if isinstance(source.cells, pa.Table) else []
    if ending not in (None, *PARQUET) and (
        periods := [each.name for each in schema if is_period(each)]
    ):
        raise ValueError(
            f"Column {periods[0]!r} holds pandas periods, which would become bare counts. Write "
            ".parquet instead."
        )


def label_name(source: Source) -> str:
    return unused("cluster", {name.lower() for name in source.names})


def write_labelled(
    path: Path,
    parts: Iterable[Labelled],
    work: Workspace,
    advance: Callable[[float], None] = lambda share: None,
) -> None:
    """`advance` hears of each share of a part as it is written."""
    parts = iter(parts)
    first = next(parts)
    source = first.source
    header = [*source.header, label_name(source)]
    batches = (
        batch
        for part in chain([first], parts)
        for batch in _batches(part, distinct(header), advance)
    )
    if path.suffix in PARQUET:
        _write_parquet(path, in_parts(batches), source)
    elif path.suffix == WORKBOOK:
        from .workbook import write_workbook

        write_workbook(path, batches, header, first.selection.columns)
    elif isinstance(source.cells, np.ndarray):
        write_numbers(path, batches)
    else:
        write_text(path, in_parts(batches), header, source, work)


def _batches(
    part: Labelled, names: list[str], advance: Callable[[float], None]
) -> Iterator[pa.RecordBatch]:
    kept = part.selection.kept
    row = label = 0
    for columns in _columns(part.source.cells):
        has_label = kept[row : (row := row + len(columns[0]))]
        values = np.zeros(len(has_label), np.int32)
        values[has_label] = part.labels[label : (label := label + int(has_label.sum()))]
        yield pa.record_batch([*columns, pa.array(values, mask=~has_label)], names)
        advance(len(values) / len(kept))


def _columns(cells: pa.Table | Array) -> Iterator[list[pa.Array]]:
    """Yield the columns, some rows at a time."""
    if not isinstance(cells, np.ndarray):
        yield from (batch.columns for batch in cells.to_batches())
        return
    count, width = cells.shape
    native = cells.dtype.newbyteorder("=")
    for rows in row_blocks(count, width, max(BLOCK_VALUES, FEWEST_ROWS * width)):
        yield [pa.array(column) for column in np.array(cells[rows].T, native, order="C")]


def _write_parquet(path: Path, tables: Iterator[pa.Table], source: Source) -> None:
    first = next(tables)
    schema = first.schema
    is_array = isinstance(source.cells, np.ndarray)
    if isinstance(source.cells, pa.Table):
        schema = schema.with_metadata(_metadata(source.cells.schema))
    with (
        path.open("wb") as file,
        pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=not is_array) as writer,
    ):
        for table in chain([first], tables):
            writer.write_table(table)


def _metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    """pandas keeps its index and its types here."""
    metadata = dict(schema.metadata or {})
    if frame := schema.pandas_metadata:
        # It would turn every name back into the number or tuple that it was, and fail on `cluster`.
        metadata[b"pandas"] = json.dumps(frame | {"column_indexes": []}).encode()
    return metadata
