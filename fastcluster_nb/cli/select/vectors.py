"""A column in which each cell is a vector, such as an embedding."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...runtime.arrays import Array
from ...runtime.memory import roomy_empty
from ..read.source import Source, as_text, is_text
from ..wording import listed
from ..workspace import Workspace
from .columns import Column, Kind, in_use


def choose_vectors(columns: list[Column], preferred: bool) -> Column | None:
    """Return the vectors to cluster, and leave all else out.

    They are taken if --columns names them, if they are `preferred`, or if there is nothing else.
    """
    found = [column for column in columns if column.kind is Kind.VECTORS]
    demanded = any(column.demanded for column in found)
    if not found or not (demanded or preferred or not in_use(columns)):
        return None
    if len(found) > 1 or (demanded and in_use(columns)):
        names = listed([column.name for column in (*found, *in_use(columns))])
        raise ValueError(f"Vectors are clustered alone. Choose one of {names} with --columns.")
    for column in in_use(columns):
        column.left_out = "the vectors are clustered alone"
    found[0].left_out = None
    return found[0]


def vector_matrix(
    source: Source, column: Column, work: Workspace, width: int | None = None
) -> Array:
    """Return a row for each cell, of NaN where it has no vector. Without `width`, the first tells it."""
    cells = source.column(column.place)
    if is_text(cells.type):
        cells = _parsed(cells, work)
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    filled = lengths > 0
    width = width or int(lengths[filled.argmax()])
    if (odd := np.flatnonzero(filled & (lengths != width))).size:
        raise ValueError(
            f"Column {column.name!r} should have vectors of {width:,} numbers, but that in row "
            f"{source.first_row + odd[0] + 1:,} has {lengths[odd[0]]:,}."
        )
    if not width:
        raise ValueError(f"Column {column.name!r} has no vector in any row.")
    kind = pa.float32() if cells.type.value_type.bit_width <= 32 else pa.float64()
    matrix = roomy_empty((len(cells), width), kind.to_pandas_dtype())
    matrix[~filled] = np.nan
    start = 0
    for chunk in cells.chunks:
        rows = slice(start, start := start + len(chunk))
        values = chunk.flatten().cast(kind, safe=False).to_numpy(zero_copy_only=False)
        matrix[rows][... if filled[rows].all() else filled[rows]] = values.reshape(-1, width)
    return matrix


def _parsed(cells: pa.ChunkedArray, work: Workspace) -> pa.ChunkedArray:
    """Read `[0.1, 0.2]`, and `[0.1 0.2]` as NumPy prints it."""
    listed = r"regexp_replace(cell, '([\d.])\s+([-+\d.])', '\1,\2', 'g')"
    spelt = f"if(contains(cell, ','), cell, {listed})"
    table = work.database.from_arrow(pa.table({"cell": as_text(cells)}))
    return table.project(f"try_cast({spelt} as double[])").to_arrow_table().column(0)
