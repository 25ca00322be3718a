"""Reading numbers like `$1,234.50` in bulk.

A cell's shape is the cell with a 1 for each digit. A column has few shapes, so `parse` reads each shape
once, and the cells' own digits are put in by arithmetic.
"""

import numpy as np
import pyarrow as pa

from ...runtime.arrays import Array
from ..read.notation import Notation, value_of

ZERO, ONE = b"01"
TO_SHAPE = bytes.maketrans(b"0123456789", b"1" * 10)
#: So many digits are exact in a float, so that one division rounds as reading the text would.
MOST_DIGITS = 15
#: Rarer shapes are read faster cell by cell.
FEWEST_CELLS = 8


def read_by_shape(cells: pa.Array, notation: Notation) -> Array:
    """Return the numbers, with NaN for the cells that must be read one by one."""
    cells = cells.cast(pa.large_binary())
    valid, offsets, text = cells.buffers()
    text = text.to_pybytes()
    buffers = [valid, offsets, pa.py_buffer(text.translate(TO_SHAPE))]
    shapes = pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
    shapes = shapes.fill_null(b"").dictionary_encode()
    codes, starts = shapes.indices.to_numpy(), np.frombuffer(offsets, np.int64)[cells.offset :]
    order, counts = codes.argsort(), np.bincount(codes)
    ends = counts.cumsum()
    values = np.full(len(cells), np.nan)
    for code in np.flatnonzero(counts >= FEWEST_CELLS):
        shape = shapes.dictionary[code].as_py()
        if divisor := _divisor(shape, notation):
            rows = order[ends[code] - counts[code] : ends[code]]
            places = np.flatnonzero(np.frombuffer(shape, np.uint8) == ONE)
            digits = np.frombuffer(text, np.uint8)[starts[rows, None] + places] - ZERO
            values[rows] = digits @ 10 ** np.arange(len(places), dtype=np.int64)[::-1] / divisor
            if value_of(shape.replace(b"1", b"0", 1).decode(), notation) is None:  # such as 0,123.5
                values[rows[digits[:, 0] == 0]] = np.nan
    return values


def _divisor(shape: bytes, notation: Notation) -> int | None:
    """Return the signed power of ten that turns the digits into the number, if there is one."""
    count = shape.count(ONE)
    if not 0 < count <= MOST_DIGITS:
        return None
    ones, value = int("1" * count), value_of(shape.decode(), notation)
    divisors = (sign * 10**power for power in range(count + 1) for sign in (1, -1))
    return next((divisor for divisor in divisors if ones / divisor == value), None)
