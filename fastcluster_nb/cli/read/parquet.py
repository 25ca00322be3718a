"""From a Parquet file to its cells, a part at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from .source import Declared, Source, in_parts

#: Values in a batch, those inside lists included.
BATCH_VALUES, FEWEST_ROWS = 2**21, 2**12


def read_parquet(path: Path) -> Iterator[Source]:
    with path.open("rb") as file:
        parquet = _open(file, _int96_unit(file))
        for table in in_parts(parquet.iter_batches(_batch_rows(parquet))):
            table.validate(full=True)
            names = table.column_names
            index = (table.schema.pandas_metadata or {}).get("index_columns", [])
            declared = {place: Declared.INDEX for place, name in enumerate(names) if name in index}
            share = len(table) / max(parquet.metadata.num_rows, 1)
            yield Source(table, names, declared=declared, share=share)


def _open(file: IO[bytes], unit: str) -> ParquetFile:
    return ParquetFile(file, coerce_int96_timestamp_unit=unit, pre_buffer=False)


def _batch_rows(parquet: ParquetFile) -> int:
    if not parquet.num_row_groups:
        return FEWEST_ROWS
    group = parquet.metadata.row_group(0)
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    return int(max(BATCH_VALUES * group.num_rows // max(values, 1), FEWEST_ROWS))


def _int96_unit(file: IO[bytes]) -> str:
    """Spark and Hive store times as INT96, which holds both nanoseconds and the year 9999.

    No type of Arrow's does, so nanoseconds are kept only in a file that has some and no far dates.
    """
    coarse, fine = _open(file, "us"), _open(file, "ns")
    columns = [column.path for column in coarse.schema if column.physical_type == "INT96"]
    if not columns:
        return "us"
    needs_fine = False
    batches = (each.iter_batches(columns=columns) for each in (coarse, fine))
    for micro, nano in zip(*batches, strict=True):
        try:
            needs_fine |= not micro.cast(nano.schema).equals(nano)
        except pa.ArrowInvalid:  # beyond the range of nanoseconds
            return "us"
    return "ns" if needs_fine else "us"
