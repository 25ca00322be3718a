"""Writing rows as text."""

import csv
import io
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from ..read.dialect import SPACE, TAB
from ..read.encoding import BLOCK, UTF_8, Encoding
from ..read.source import Source, numbered
from ..request import COMMA
from ..workspace import Workspace

WRITE = """
    copy (select {cells} from part) to $path (
        format csv, header false, delimiter $delimiter, compression 'none', use_tmp_file false)
"""


def write_text(
    path: Path, tables: Iterable[pa.Table], header: list[str], source: Source, work: Workspace
) -> None:
    """Keep the input's delimiter and encoding, so that what opened it opens this too."""
    delimiter = _delimiter(path, source.dialect.delimiter if source.dialect else COMMA)
    encoding = source.encoding or Encoding(UTF_8)
    line = io.StringIO()
    csv.writer(line, delimiter=delimiter).writerow(header)
    written = work.scratch / "part"
    with path.open("w", encoding=encoding.name, newline="") as out:
        out.write(
            "\N{BYTE ORDER MARK}" * encoding.has_bom + line.getvalue().removesuffix("\r\n") + "\n"
        )
        for table in tables:
            _write_part(written, table, delimiter, work)
            with written.open(encoding=UTF_8, newline="") as text:
                shutil.copyfileobj(text, out, BLOCK)


def _delimiter(path: Path, own: str) -> str:
    return TAB if path.suffix == ".tsv" else COMMA if own in (TAB, SPACE) else own


def _write_part(path: Path, table: pa.Table, delimiter: str, work: Workspace) -> None:
    names = numbered(table.num_columns)  # users' names stay out of the query
    kinds = list(map(writable, table.schema.types))
    # DuckDB would put an empty string in quotes, but writes nothing for a null.
    cells = [
        f"nullif({name}, '')" if kind == pa.string() else name
        for name, kind in zip(names, kinds, strict=True)
    ]
    with work.database.cursor() as cursor:
        cursor.register(
            "part", table.rename_columns(names).cast(pa.schema(zip(names, kinds, strict=True)))
        )
        cursor.execute(
            WRITE.format(cells=", ".join(cells)), {"path": str(path), "delimiter": delimiter}
        )


def writable(kind: pa.DataType) -> pa.DataType:
    """DuckDB and workbooks lack some types, and neither keeps a time in its own zone."""
    if pa.types.is_float16(kind):
        return pa.float32()
    if pa.types.is_nested(kind) and getattr(kind, "value_type", None) == pa.float16():
        return pa.large_list(pa.float32())
    has_zone = pa.types.is_timestamp(kind) and kind.tz
    return pa.string() if has_zone or pa.types.is_decimal256(kind) else kind


def write_numbers(path: Path, batches: Iterator[pa.RecordBatch]) -> None:
    """Arrow's writer is the faster on a wide array, but would quote all text."""
    first = next(batches)
    options = pyarrow.csv.WriteOptions(delimiter=_delimiter(path, COMMA), quoting_header="none")
    with (
        path.open("wb") as file,
        pyarrow.csv.CSVWriter(file, first.schema, write_options=options) as writer,
    ):
        for batch in chain([first], batches):
            writer.write_batch(batch)
