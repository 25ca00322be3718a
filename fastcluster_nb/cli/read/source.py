"""The input, as it was written."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from ...runtime.arrays import Array
from ..blocks import blocks


@dataclass(frozen=True)
class Dialect:
    delimiter: str = ","
    encoding: str = "utf_8"
    has_bom: bool = False


@dataclass(frozen=True)
class Source:
    """`cells` is an Arrow table or a mapped array. `header` may hold blanks and repeats."""

    cells: pa.Table | np.ndarray
    header: list[str]
    dialect: Dialect = field(default_factory=Dialect)
    notes: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """A distinct name for each column, to show and to choose it by."""
        tidy = [" ".join(name.split()) for name in self.header]
        return distinct(tidy)

    def batches(self) -> Iterator[list[pa.Array]]:
        """Yield the columns, some rows at a time."""
        if isinstance(self.cells, pa.Table):
            yield from (batch.columns for batch in self.cells.to_batches())
            return
        native = self.cells.dtype.newbyteorder("=")
        for rows in blocks(*self.cells.shape):
            yield [pa.array(column) for column in np.array(self.cells[rows].T, native, order="C")]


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
