"""From a Parquet file, or a folder of them, to its cells, a part at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from .source import Declared, Source, in_parts

#: Values in a batch, those inside lists included.
BATCH_VALUES, FEWEST_ROWS = 2**21, 2**12
VALUE_BYTES = 4
HIDDEN = (".", "_")
#: In a folder's name: a gap, and a value that is the same as a number.
NO_KEY, WHOLE = "__HIVE_DEFAULT_PARTITION__", re.compile("0|-?[1-9][0-9]{0,17}")


def read_parquet(path: Path) -> Iterator[Source]:
    with path.open("rb") as file:
        parquet = _open(file, _int96_unit([path]))
        yield from _sources(_batches(parquet), parquet.metadata.num_rows)


def read_folder(folder: Path) -> Iterator[Source]:
    """Read the files of one table, as Spark or Dask writes them. Folders like `year=2024` are columns."""
    paths = sorted(filter(Path.is_file, _visible(folder)), key=_in_counting_order)
    if not paths:
        raise ValueError(f"{folder} is a folder without Parquet files.")
    unit, schemas, count = _int96_unit(paths), [], 0
    for path in paths:
        with path.open("rb") as file:
            parquet = _open(file, unit)
            schemas.append(parquet.schema_arrow)
            count += parquet.metadata.num_rows
    keys = [_keys(path.relative_to(folder)) for path in paths]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    schema = pa.schema([each.with_nullable(True) for each in schema], schema.metadata)
    for name in dict.fromkeys(name for each in keys for name in each if name not in schema.names):
        values = [value for each in keys if (value := each.get(name))]
        kind = pa.int64() if all(map(WHOLE.fullmatch, values)) else pa.string()
        schema = schema.append(pa.field(name, kind))

    def batches() -> Iterator[pa.RecordBatch]:
        for path, own in zip(paths, keys, strict=True):
            with path.open("rb") as file:
                yield from (_filled(batch, schema, own) for batch in _batches(_open(file, unit)))

    yield from _sources(batches(), count)


def _visible(folder: Path) -> Iterator[Path]:
    """Leave out the writers' own files, such as `_SUCCESS` and checksums."""
    for path in folder.iterdir():
        if path.name == "_delta_log" or path.name.endswith(".metadata.json"):
            raise ValueError(
                f"{folder} is part of a Delta or Iceberg table, whose files hold deleted rows too. "
                "Export the table as plain Parquet."
            )
        if path.is_dir() and ("=" in path.name or not path.name.startswith(HIDDEN)):
            yield from _visible(path)
        elif not path.name.startswith(HIDDEN):
            yield path


def _in_counting_order(path: Path) -> list[str | int]:
    """`part.2` comes before `part.10`."""
    pieces = re.split(r"(\d+)", str(path))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)]


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (map(unquote, part.split("=", 1)) for part in path.parent.parts if "=" in part)
    return {name: None if value == NO_KEY else value for name, value in pairs}


def _filled(batch: pa.RecordBatch, schema: pa.Schema, keys: dict[str, Any]) -> pa.RecordBatch:
    """Give a file's rows the table's columns, with nulls in those that it lacks."""
    own = set(batch.schema.names)
    columns = [
        batch[name] if name in own else pa.repeat(keys.get(name) or None, len(batch))
        for name in schema.names
    ]
    kinds = zip(columns, schema.types, strict=True)
    return pa.record_batch([cells.cast(kind) for cells, kind in kinds], schema=schema)


def _batches(parquet: ParquetFile) -> Iterator[pa.RecordBatch]:
    yield from parquet.iter_batches(_batch_rows(parquet))


def _sources(batches: Iterator[pa.RecordBatch], count: int) -> Iterator[Source]:
    for table in in_parts(batches):
        table.validate(full=True)
        names = table.column_names
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        declared = {place: Declared.INDEX for place, name in enumerate(names) if name in index}
        yield Source(table, names, declared=declared, share=len(table) / max(count, 1))


def _open(file: IO[bytes], unit: str) -> ParquetFile:
    return ParquetFile(file, coerce_int96_timestamp_unit=unit, pre_buffer=False)


def _batch_rows(parquet: ParquetFile) -> int:
    """Go by the size of a group. Asked about a damaged column, Arrow would end the process."""
    if not parquet.num_row_groups:
        return FEWEST_ROWS
    group = parquet.metadata.row_group(0)
    values = max(group.num_rows * group.num_columns, group.total_byte_size // VALUE_BYTES)
    return int(max(BATCH_VALUES * group.num_rows // max(values, 1), FEWEST_ROWS))


def _int96_unit(paths: list[Path]) -> str:
    """Spark and Hive store times as INT96, which holds both nanoseconds and the year 9999.

    No type of Arrow's does, so nanoseconds are kept only in a table that has some and no far dates.
    """
    needs_fine = False
    for path in paths:
        with path.open("rb") as file:
            try:
                coarse, fine = _open(file, "us"), _open(file, "ns")
            except pa.ArrowInvalid as error:
                raise ValueError(f"{path} is damaged, or is not Parquet: {error}") from None
            columns = [column.path for column in coarse.schema if column.physical_type == "INT96"]
            if not columns:
                continue
            batches = (each.iter_batches(columns=columns) for each in (coarse, fine))
            for micro, nano in zip(*batches, strict=True):
                try:
                    needs_fine |= not micro.cast(nano.schema).equals(nano)
                except pa.ArrowInvalid:  # beyond the range of nanoseconds
                    return "us"
    return "ns" if needs_fine else "us"
