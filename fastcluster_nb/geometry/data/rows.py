"""The two forms in which kernels see data, and reading from them in float64."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba import from_dtype

from ...runtime.arrays import ALL_ONES, CACHE_LINE, Array, factor, read_only, u64
from ...runtime.jit import by_type, helper
from ...runtime.simd.access import element_bytes, load_first, prefetch
from ...runtime.simd.operations import convert, lane_sum, splat
from ...runtime.simd.vector import Lanes
from ...runtime.sorting import take_rows
from ...runtime.threads import Team

#: Columns that are read at a time. Fixed, so that sums round alike on every processor.
STRIDE = 8
#: Bytes that a core can usefully have on their way from memory.
IN_FLIGHT = 6144
#: The small types in which embeddings are stored.
COMPACT = np.dtype(np.float16), np.dtype(np.int8), np.dtype(np.uint8)


class DenseRows(NamedTuple):
    """Row i is `values[i] * scales[i]`, so that unit vectors need no copy.

    For searches, values may also be `COMPACT`. Kernels then see float16 as its bits, in uint16.
    """

    values: Array
    scales: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def size(self) -> int:
        return self.values.size

    def take(self, rows: Array | slice) -> Array:
        """Copy some rows out, in float64."""
        values = self.values[rows]
        values = (values.view(np.float16) if values.dtype == np.uint16 else values).astype(
            np.float64
        )
        return values * self.scales[rows, None] if self.scales.size else values

    def between(self, start: int, stop: int) -> "DenseRows":
        return DenseRows(self.values[start:stop], self.scales[start:stop])


class SparseRows(NamedTuple):
    """Compressed sparse rows, with no column twice in a row."""

    values: Array
    columns: Array
    starts: Array
    width: int

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.starts) - 1, self.width

    @property
    def size(self) -> int:
        return self.values.size

    def take(self, rows: Array) -> Array:
        """Copy some rows out, dense and in float64."""
        dense = np.zeros((len(rows), self.width))
        for out, start, stop in zip(dense, self.starts[rows], self.starts[rows + 1], strict=True):
            out[self.columns[start:stop]] = self.values[start:stop]
        return dense


Rows: TypeAlias = DenseRows | SparseRows


def dense_rows(values: Array) -> DenseRows:
    return DenseRows(
        read_only(values.view(np.uint16) if values.dtype == np.float16 else values), ALL_ONES
    )


def subset(X: Rows, rows: Array, team: Team, room: Array | None = None) -> Any:
    """Copy some rows out, in the form that they have. Dense ones go into `room`, if given."""
    if isinstance(X, DenseRows):
        return DenseRows(
            read_only(take_rows(X.values, rows, team, room)),
            read_only(X.scales[rows]) if X.scales.size else X.scales,
        )
    sizes = X.starts[rows + 1] - X.starts[rows]
    starts = np.concatenate([[0], sizes.cumsum()])
    places = np.repeat(X.starts[rows] - starts[:-1], sizes) + np.arange(starts[-1])
    return SparseRows(
        read_only(X.values[places]),
        read_only(X.columns[places]),
        read_only(starts.astype(X.starts.dtype)),
        X.width,
    )


@by_type
def _as_double(value: Any) -> Callable[..., float]:
    if value == from_dtype(np.dtype(np.uint16)):
        return lambda value: lane_sum(convert(splat(value, np.uint16, 1), np.float64))
    return lambda value: np.float64(value)


@helper
def coordinate(X: DenseRows, row: int, column: int) -> float:
    return _as_double(X.values[u64(row), u64(column)]) * factor(X.scales, row)


@helper
def coordinates(X: DenseRows, row: int, column: int) -> Lanes:
    """`STRIDE` columns of a row, with zeros past its end."""
    lanes = load_first(X.values, (row, column), STRIDE, X.values.shape[1] - column)
    return convert(lanes, np.float64) * factor(X.scales, row)


@helper
def prefetch_row(table: Array, row: int) -> None:
    """Start fetching a row, and the little after it that vectors read too."""
    skip, end = 0, table.shape[1] * element_bytes(table) + CACHE_LINE // 2
    while True:
        prefetch(table, (row, 0), min(skip, end))
        if skip >= end:
            return
        skip += CACHE_LINE


@helper
def lookahead(table: Array) -> int:
    """How many scattered rows ahead to fetch, for memory's latency to be covered."""
    return 1 + IN_FLIGHT // (table.shape[1] * element_bytes(table) + 2 * CACHE_LINE)
