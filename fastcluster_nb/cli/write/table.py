"""Writing the input's rows with their clusters, whole or not at all."""

import csv
import io
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from ...runtime.arrays import Array
from ..read.files import PARQUET
from ..read.source import Source, distinct, is_period, numbered, unused

TABLES = (".csv", ".tsv", *PARQUET)
#: A Parquet row group is closed at this size.
GROUP_BYTES = 2**24
WRITE = """
    copy (select {cells} from labelled) to $path (
        format csv, header false, delimiter $delimiter, prefix $header, suffix e'\\n',
        compression 'none', use_tmp_file false)
"""


@contextmanager
def staged(target: Path | None, endings: tuple[str, ...], original: Path) -> Iterator[Path | None]:
    """Yield a path to write to, which becomes `target` only if all goes well."""
    if target is None:
        yield None
        return
    ending = target.suffix.lower()
    if target.exists() and target.samefile(original):
        raise ValueError(f"{target} is the input, which is never replaced. Choose another name.")
    if ending not in endings:
        raise ValueError(f"{target} must end in one of {', '.join(endings)}.")
    final = target.resolve()
    if final.exists() and not (final.is_file() and os.access(final, os.W_OK)):
        raise ValueError(f"{target} is read-only, or not a file.")
    try:
        folder = tempfile.TemporaryDirectory(prefix=".fastcluster-nb-", dir=final.parent)
    except OSError as error:
        raise ValueError(f"Cannot write {target}: {error.strerror}.") from None
    with folder:
        draft = Path(folder.name).absolute() / f"draft{ending}"
        yield draft
        with suppress(FileNotFoundError):
            shutil.copymode(final, draft)
        draft.replace(final)


def label_name(source: Source) -> str:
    return unused("cluster", {name.lower() for name in source.names})


def write_labelled(
    path: Path,
    source: Source,
    labels: Array,
    kept: Array | None,
    database: duckdb.DuckDBPyConnection,
) -> None:
    header = [*source.header, label_name(source)]
    batches = _labelled(source, labels, kept, distinct(header))
    first = next(batches)
    reader = pa.RecordBatchReader.from_batches(first.schema, itertools.chain([first], batches))
    if path.suffix in PARQUET:
        _write_parquet(path, reader, source)
    elif isinstance(source.cells, np.ndarray):
        _write_numbers(path, reader)
    else:
        _refuse_periods(source.cells.schema)
        _write_text(path, reader, header, source, database)


def _labelled(
    source: Source, labels: Array, kept: Array | None, names: list[str]
) -> Iterator[pa.RecordBatch]:
    row = 0
    label = 0
    for columns in source.batches():
        size = len(columns[0])
        has_label = np.ones(size, bool) if kept is None else np.array(kept[row : row + size])
        count = int(np.count_nonzero(has_label))
        values = np.zeros(size, np.int32)
        values[has_label] = labels[label : label + count]
        yield pa.record_batch([*columns, pa.array(values, mask=~has_label)], names)
        row += size
        label += count


def _write_parquet(path: Path, batches: pa.RecordBatchReader, source: Source) -> None:
    schema = batches.schema
    if isinstance(source.cells, pa.Table):
        schema = schema.with_metadata(_metadata(source.cells.schema))
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        group: list[pa.RecordBatch] = []
        size = 0
        for batch in batches:
            if size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
                size = 0
            group.append(batch)
            size += batch.nbytes
        writer.write_table(pa.Table.from_batches(group))


def _metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    """pandas keeps its index and its types here."""
    metadata = dict(schema.metadata or {})
    if frame := schema.pandas_metadata:
        # It would turn every name back into the number or tuple that it was, and fail on `cluster`.
        metadata[b"pandas"] = json.dumps(frame | {"column_indexes": []}).encode()
    return metadata


def _write_numbers(path: Path, batches: pa.RecordBatchReader) -> None:
    """Arrow's writer holds one batch at a time, unlike DuckDB's, but would quote all text."""
    delimiter = "\t" if path.suffix == ".tsv" else ","
    options = pyarrow.csv.WriteOptions(delimiter=delimiter, quoting_header="none")
    with (
        path.open("wb") as file,
        pyarrow.csv.CSVWriter(file, batches.schema, write_options=options) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)


def _refuse_periods(schema: pa.Schema) -> None:
    if periods := [column.name for column in schema if is_period(column)]:
        raise ValueError(
            f"Column {periods[0]!r} holds pandas periods, which would become bare counts in text. "
            "Write .parquet instead."
        )


def _writable(kind: pa.DataType) -> pa.DataType:
    """DuckDB lacks some types, and would move every time into this computer's zone."""
    if pa.types.is_float16(kind):
        return pa.float32()
    has_zone = pa.types.is_timestamp(kind) and kind.tz
    return pa.string() if has_zone or pa.types.is_decimal256(kind) else kind


def _write_text(
    path: Path,
    batches: pa.RecordBatchReader,
    header: list[str],
    source: Source,
    database: duckdb.DuckDBPyConnection,
) -> None:
    """Keep the input's delimiter and encoding, so that what opened it opens this too."""
    dialect = source.dialect
    delimiter = "\t" if path.suffix == ".tsv" else dialect.delimiter.replace("\t", ",")
    is_utf8 = dialect.encoding == "utf_8"
    line = io.StringIO()
    if is_utf8 and dialect.has_bom:
        line.write("\N{BYTE ORDER MARK}")
    csv.writer(line, delimiter=delimiter).writerow(header)
    # DuckDB would put an empty string in quotes, but writes nothing for a null.
    names = numbered(len(header))  # users' names stay out of the query
    cells = [
        f"nullif({name}, '')" if kind == pa.string() else name
        for name, kind in zip(names, batches.schema.types, strict=True)
    ]
    schema = pa.schema(zip(names, map(_writable, batches.schema.types), strict=True))
    renamed = (batch.rename_columns(names).cast(schema) for batch in batches)
    written = path if is_utf8 else path.with_name("utf8")
    settings = {
        "path": str(written),
        "delimiter": delimiter,
        "header": line.getvalue().removesuffix("\r\n") + "\n",
    }
    database.register("labelled", pa.RecordBatchReader.from_batches(schema, renamed))
    database.execute(WRITE.format(cells=", ".join(cells)), settings)
    if not is_utf8:
        with (
            written.open(encoding="utf_8", newline="") as text,
            path.open("w", encoding=dialect.encoding, newline="") as out,
        ):
            shutil.copyfileobj(text, out)
