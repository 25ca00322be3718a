"""The register-blocked loop under every "these rows against those rows".

A tile holds one row in each lane and one column in each of its own rows. `against_four` runs it
past four rows of an ordinary table, with all sums in registers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numpy.typing import DTypeLike

from ...runtime.arrays import CACHE_LINE, Array, aligned_empty, ceil_div, read_only, round_up, u64
from ...runtime.jit import by_type, helper, kernel
from ...runtime.simd.access import (
    element_bytes,
    load,
    load_starts,
    load_transposed,
    prefetch,
    store,
)
from ...runtime.simd.dots import byte_dot, short_dot
from ...runtime.simd.operations import convert, fma, lanes_in, magnitude, splat, transposed, where
from ...runtime.simd.processor import REGISTER_LANES, TILE_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team
from ..data.rows import IN_FLIGHT, STRIDE, DenseRows, coordinate
from .norms import Euclidean, Norm, add_gaps

#: Lanes in a tile of float64.
DOUBLE_LANES = TILE_LANES // 2
#: A table's dtype tells what its 32-bit words hold: four int8, or two int16.
BYTE_WORDS, SHORT_WORDS = np.dtype(np.int32), np.dtype(np.uint32)
#: More columns than any table has.
ALL_COLUMNS = 2**40


class Product(NamedTuple):
    """Sum the products of float64 values, or of the integers that are packed in 32-bit words."""


class Unequal(NamedTuple):
    """Count the columns that differ."""


class Canberra(NamedTuple):
    """Sum each gap's share of the two values' sizes."""


@by_type
def _add_term(term: Any, sums: Any, lanes: Any, value: Any) -> Callable[..., Lanes]:
    if term.instance_class is Unequal:
        return lambda term, sums, lanes, value: where(lanes == value, sums, sums + 1)
    if term.instance_class is Canberra:
        return lambda term, sums, lanes, value: (
            sums + magnitude(lanes - value) / max(magnitude(lanes) + abs(value), 5e-324)
        )
    if term.instance_class is Euclidean:  # fused, so within `TILE_ERROR` of the deciding distance
        return lambda term, sums, lanes, value: fma(lanes - value, lanes - value, sums)
    if term.instance_class is not Product:
        return lambda term, sums, lanes, value: add_gaps(term, sums, lanes - value)
    if value == types.float64:
        return lambda term, sums, lanes, value: fma(lanes, value, sums)
    if value == from_dtype(BYTE_WORDS):
        return lambda term, sums, lanes, value: byte_dot(sums, lanes, value)
    return lambda term, sums, lanes, value: short_dot(sums, lanes, value)


@by_type
def _stream(tile: Any, column: Any, ahead: Any) -> Callable[..., None]:
    def fetch(tile: Array, column: int, ahead: int) -> None:
        for skip in range(0, 4 * TILE_LANES, CACHE_LINE):
            prefetch(tile, (column, 0), ahead + skip)

    return (lambda tile, column, ahead: None) if ahead == types.none else fetch


@helper
def against_four(
    term: Any,
    tile: Array,
    table: Array,
    rows: Any,
    first: int,
    starts: Any,
    ahead: int | None,
    last: int = ALL_COLUMNS,
) -> Any:
    """Add to four `starts` the terms, from column `first` to `last`, between each lane and four `rows`.

    Where tiles follow one another in memory, `ahead` says how many bytes ahead to fetch.
    """
    a, b, c, d = u64(rows[0]), u64(rows[1]), u64(rows[2]), u64(rows[3])
    with_a, with_b, with_c, with_d = starts
    for column in range(u64(first), u64(min(last, table.shape[1]))):
        lanes = load(tile, (column, 0), lanes_in(with_a))
        _stream(tile, column, ahead)
        with_a = _add_term(term, with_a, lanes, table[a, column])
        with_b = _add_term(term, with_b, lanes, table[b, column])
        with_c = _add_term(term, with_c, lanes, table[c, column])
        with_d = _add_term(term, with_d, lanes, table[d, column])
    return with_a, with_b, with_c, with_d


@helper
def reduced_to_four(norm: Norm, tile: Array, table: Array, at: int) -> Any:
    """Reduced distances from a float64 tile to four rows from `at` on; the last row may repeat."""
    zero, end = splat(0, np.float64, DOUBLE_LANES), len(table) - 1
    rows = at, min(at + 1, end), min(at + 2, end), min(at + 3, end)
    return against_four(norm, tile, table, rows, 0, (zero, zero, zero, zero), None)


@helper
def squares_to_four(tile: Array, table: Array, at: int) -> Any:
    return reduced_to_four(Euclidean(2.0), tile, table, at)


def empty_tile(table: Array) -> Array:
    """Return room for `fill_tile`."""
    return aligned_empty((round_up(table.shape[1], 4), TILE_LANES), table.dtype)


@helper
def fill_tile(tile: Array, table: Array, base: int, rows: Array, at: int) -> None:
    """Transpose rows `base + rows[at:at + TILE_LANES]` of a table of 32-bit words into `tile`.

    Words are read in fours, so the table must have a spare row after the last one named.
    """
    width = table.shape[1]
    for lane in range(0, TILE_LANES, REGISTER_LANES):
        starts = load_starts(rows, at + lane, width)
        for column in range(0, width, 4):
            a, b, c, d = load_transposed(table, (base, column), starts)
            store(tile, (column, lane), a)
            store(tile, (column + 1, lane), b)
            store(tile, (column + 2, lane), c)
            store(tile, (column + 3, lane), d)


def empty_double_tile(width: int) -> Array:
    """Return room for `fill_double_tile`."""
    return aligned_empty((round_up(width, STRIDE), DOUBLE_LANES), np.float64)


@helper
def fill_double_tile(tile: Array, X: DenseRows, start: int) -> None:
    """Transpose the rows from `start` on into `tile`. Spare lanes repeat the last row."""
    values, (count, width) = X.values, X.values.shape
    if start + DOUBLE_LANES + STRIDE > count:  # vectors would read past the array's end
        for lane in range(DOUBLE_LANES):
            for column in range(width):
                tile[column, lane] = coordinate(X, min(start + lane, count - 1), column)
        return
    for lane in range(0, DOUBLE_LANES, STRIDE):
        at = start + lane
        scales = load(X.scales, at, STRIDE) if X.scales.size else splat(1, np.float64, STRIDE)
        for column in range(0, width, STRIDE):
            for line in range(element_bytes(values)):  # as many lines as are read
                prefetch(values, (at + STRIDE, STRIDE * column), IN_FLIGHT // 2 + CACHE_LINE * line)
            columns = transposed((
                load(values, (at, column), STRIDE), load(values, (at + 1, column), STRIDE),
                load(values, (at + 2, column), STRIDE), load(values, (at + 3, column), STRIDE),
                load(values, (at + 4, column), STRIDE), load(values, (at + 5, column), STRIDE),
                load(values, (at + 6, column), STRIDE), load(values, (at + 7, column), STRIDE),
            ))  # fmt: skip
            for step in range(STRIDE):
                store(tile, (column + step, lane), convert(columns[step], np.float64) * scales)


def as_tiles(points: Array, lanes: int, team: Team, dtype: DTypeLike = np.float64) -> Array:
    """Return all `points` as tiles. Spare lanes repeat the last point."""
    tiles = aligned_empty((ceil_div(len(points), lanes), points.shape[1], lanes), dtype)
    team.run(_transpose, len(tiles), tiles.size, read_only(points), tiles)
    return tiles


@kernel
def _transpose(first: int, last: int, points: Array, tiles: Array) -> None:
    _, width, lanes = tiles.shape
    for tile in range(first, last):
        for column in range(width):
            for lane in range(lanes):
                tiles[tile, column, lane] = points[
                    min(tile * lanes + lane, len(points) - 1), column
                ]
