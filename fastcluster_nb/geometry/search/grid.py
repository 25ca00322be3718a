"""A grid for one radius, in up to three dimensions: any two points in a cell are within it.

Only occupied cells exist, sorted by a key that packs their coordinates. The cells that could hold a
cell's neighbours lie in a few *rows* along the last axis, and each row is one range of keys, of
cells, and of points.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, ceil_div, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, prefetch
from ...runtime.simd.operations import bits, count_bits, splat
from ...runtime.sorting import sort_in_place
from ...runtime.threads import Team
from ..data.moments import column_moments
from ..data.rows import DenseRows, coordinate
from ..distance.norms import Norm, Point, expanded, narrow_distances

GRID_WIDTH = 3
#: Points that are measured at a time, and cells that are looked at.
POINT_LANES, CELL_LANES = 16, 8
#: Cells are this share smaller than they could be, which covers the rounding of their coordinates
#: while there are at most `MOST_CELLS` along an axis.
MARGIN, MOST_CELLS = 2.0**-18, 2**31
#: A row of `2 * reach + 1` cells must fit one vector.
MOST_REACH = 3
#: Points whose cells are counted together, so that threads know where to write.
BLOCK = 16_384
#: Scattered rows that are fetched ahead, to cover memory's latency.
LOOKAHEAD = 48


class Grid(NamedTuple):
    """Cell c has key `keys[c]` and holds positions `starts[c]:starts[c + 1]`, in order of row.

    Position p is row `order[p]` of the data. Adding `spans[r]` to a key gives the first and last
    key of its row r; nearer rows come first. `keys` and `columns` are padded for vectors.
    """

    columns: Array
    order: Array
    keys: Array
    starts: Array
    spans: Array


def build_grid(X: DenseRows, norm: Norm, radius: float, team: Team) -> Grid | None:
    """Return None if the cells are too many to pack beside the row numbers, or reach too far."""
    count, width = X.shape
    cells_across = width ** (1 / norm.p) * (1 + MARGIN)
    reach, side = int(cells_across) + 1, float(expanded(norm, np.array(radius))) / cells_across
    moments = column_moments(X, team)
    lows, highs = np.array([moments.lows, moments.highs])
    if reach > MOST_REACH or not (highs - lows < MOST_CELLS * side).all():
        return None
    sizes = [int(extent / side) + 2 * reach + 3 for extent in highs - lows]  # rows never wrap round
    shift = count.bit_length()
    if math.prod(sizes) << shift >= 2**63:
        return None
    strides = np.array([math.prod(sizes[axis + 1 :]) for axis in range(width)])
    packed, blocks = np.empty(count, np.int64), ceil_div(count, BLOCK)
    team.run(_pack_keys, count, 2 * X.size, X, lows, 1 / side, strides, shift, packed)
    sort_in_place(packed, team)
    firsts = np.zeros(blocks + 1, np.int64)
    team.run(_count_cells, blocks, 0.5 * count, packed, shift, firsts)
    cells = int(np.cumsum(firsts, out=firsts)[-1])
    grid = _empty_grid(width, count, cells, _spans(norm, cells_across, reach, strides))
    team.run(_fill, blocks, 8 * count, X, packed, shift, firsts, grid)
    return grid


def _empty_grid(width: int, count: int, cells: int, spans: Array) -> Grid:
    """Only the padding is set: no point is near it, and no key is above it."""
    columns, order = np.empty((width, count + POINT_LANES)), np.empty(count, np.int32)
    keys, starts = np.empty(cells + 2 * CELL_LANES, np.int64), np.empty(cells + 1, np.int32)
    columns[:, count:], keys[cells:], starts[cells] = np.nan, np.iinfo(np.int64).max, count
    return Grid(columns, order, keys, starts, spans)


def _spans(norm: Norm, cells_across: float, reach: int, strides: Array) -> Array:
    steps = np.array(list(itertools.product(range(-reach, reach + 1), repeat=len(strides))))
    gaps = np.maximum(abs(steps) - 1, 0)
    steps = steps[np.linalg.norm(gaps, norm.p, axis=1) <= cells_across * (1 + MARGIN)]
    lasts = {tuple(step[:-1]): step for step in steps}  # each row's last cell
    rows = sorted(lasts.values(), key=lambda step: (step[:-1] ** 2).sum())
    return np.array([(step @ strides - 2 * step[-1], step @ strides) for step in rows])


@kernel
def _pack_keys(
    first: int,
    last: int,
    X: DenseRows,
    lows: Array,
    density: float,
    strides: Array,
    shift: int,
    packed: Array,
) -> None:
    for row in range(first, last):
        key = 0
        for axis in range(len(strides)):
            key += int((coordinate(X, row, axis) - lows[axis]) * density) * strides[axis]
        packed[u64(row)] = key << shift | row


@kernel
def _count_cells(first: int, last: int, packed: Array, shift: int, firsts: Array) -> None:
    for block in range(first, last):
        cells = int(block == 0)
        for at in range(u64(max(1, block * BLOCK)), u64(min(len(packed), (block + 1) * BLOCK))):
            cells += packed[at] >> shift != packed[at - u64(1)] >> shift
        firsts[block + 1] = cells


@kernel
def _fill(
    first: int, last: int, X: DenseRows, packed: Array, shift: int, firsts: Array, grid: Grid
) -> None:
    count, row_bits = len(packed), (1 << shift) - 1
    for block in range(first, last):
        start, stop = block * BLOCK, min(count, (block + 1) * BLOCK)
        for at in range(start, stop):
            ahead = packed[u64(min(at + LOOKAHEAD, count - 1))] & row_bits
            row = packed[u64(at)] & row_bits
            prefetch(X.values, (ahead, 0), 0)
            prefetch(X.values, (ahead, len(grid.columns) - 1), 0)
            grid.order[u64(at)] = row
            for axis in range(len(grid.columns)):
                grid.columns[axis, u64(at)] = coordinate(X, row, axis)
        # Every point writes the next cell's entry, and only a new key moves on: there is no branch.
        cell, at, previous = firsts[block], start, packed[start - 1] >> shift if start else -1
        while cell < firsts[block + 1]:
            key = packed[u64(at)] >> shift
            grid.keys[u64(cell)], grid.starts[u64(cell)] = key, at
            cell, at, previous = cell + (key != previous), at + 1, key


@helper
def place_cursors(grid: Grid, cell: int, cursors: Array) -> None:
    """Start a sweep over the cells from `cell` on."""
    for row in range(len(grid.spans)):
        low, high = 0, len(grid.starts) - 1
        while low < high:
            middle = (low + high) // 2
            before = grid.keys[middle] < grid.keys[cell] + grid.spans[row, 0]
            low, high = (middle + 1, high) if before else (low, middle)
        cursors[row] = low


@helper
def cells_in_row(grid: Grid, cell: int, row: int, cursors: Array) -> tuple[int, int]:
    """Return the range of cells in one of a cell's rows. Cells must be asked for in order."""
    key, row = grid.keys[u64(cell)], u64(row)
    first, passed = cursors[row], CELL_LANES
    while passed == CELL_LANES:
        passed = count_bits(bits(load(grid.keys, first, CELL_LANES) < key + grid.spans[row, 0]))
        first += passed
    cursors[row] = first
    inside = bits(load(grid.keys, first, CELL_LANES) <= key + grid.spans[row, 1])
    return first, first + count_bits(inside)


@helper
def hits(grid: Grid, norm: Norm, radius: float, point: int, at: int, stop: int) -> int:
    """Return a bit for each position from `at`, short of `stop`, that is within reach of `point`."""
    target, zero = Point(grid.columns.T, point), splat(0, np.float64, POINT_LANES)
    near = bits(narrow_distances(norm, grid.columns, at, target, zero) <= radius)
    return near & ((1 << min(stop - at, POINT_LANES)) - 1)
