"""`Source`: the input's names and cells as they were written, before anything is read as a number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

import numpy as np
import pyarrow as pa

from ...runtime.arrays import Array
from .dialect import Dialect
from .encoding import Encoding

#: A file is read in parts of about this size, which is all of it that `predict` holds.
PART_BYTES = 2**25


class Declared(Enum):
    """What a format says of a column, beyond its type."""

    #: The index of a pandas frame.
    INDEX = auto()
    #: Text in which the reader spelt the numbers, with a decimal point.
    NUMBERS = auto()
    CATEGORIES = auto()


@dataclass(frozen=True)
class Source:
    """A file's rows from `first_row` on, which make up `share` of it.

    `cells` is an Arrow table or a mapped array. `header` may hold blanks and repeats. `dialect` and
    `encoding` are those of a text file, and `declared` is by the place of a column.
    """

    cells: pa.Table | np.ndarray
    header: list[str]
    notes: tuple[str, ...] = ()
    dialect: Dialect | None = None
    encoding: Encoding | None = None
    declared: dict[int, Declared] = field(default_factory=dict)
    first_row: int = 0
    share: float = 1.0

    @cached_property
    def names(self) -> list[str]:
        """A distinct name for each column, to show and to choose it by."""
        return distinct([tidy(name) for name in self.header])

    def column(self, place: int) -> pa.ChunkedArray:
        if isinstance(self.cells, pa.Table):
            return self.cells.column(place)
        return pa.chunked_array([self.cells[:, place].astype(self.cells.dtype.newbyteorder("="))])


def in_parts(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    group: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= PART_BYTES:
            yield pa.Table.from_batches(group)
            group, size = [], 0
    if group:
        yield pa.Table.from_batches(group)


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_period(column: pa.Field) -> bool:
    """pandas stores a month or a quarter as its count since 1970, and marks the column."""
    mark = (column.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return bool(getattr(column.type, "extension_name", mark) == "pandas.period")


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells if cells.type == pa.string() else cells.cast(pa.large_string())


def cells_at(cells: pa.ChunkedArray, rows: Array) -> list[str]:
    return [cells[row].as_py() or "" for row in rows.tolist()]  # `take` would join all the chunks


def tidy(name: str) -> str:
    return " ".join(name.split())


def numbered(width: int) -> list[str]:
    return [f"column_{place + 1}" for place in range(width)]


def distinct(names: list[str]) -> list[str]:
    """Fill in blank names and number repeated ones. Those that are fine stay as they are."""
    taken = set(names)
    result: dict[str, None] = {}
    for name, stand_in in zip(names, numbered(len(names)), strict=True):
        chosen = name if name and name not in result else unused(name or stand_in, taken)
        taken.add(chosen)
        result[chosen] = None
    return list(result)


def unused(name: str, taken: set[str]) -> str:
    candidate = name
    copy = 1
    while candidate in taken:
        copy += 1
        candidate = f"{name}_{copy}"
    return candidate
