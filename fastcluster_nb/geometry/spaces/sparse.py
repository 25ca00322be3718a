"""Sparse rows under a norm, at a cost that follows the stored values and not the columns.

A reduced distance is the two rows' own `sizes`, corrected in the columns that they share. Where
that cancels, the pair is measured again by direct differences.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, load_first, store, store_first
from ...runtime.simd.operations import bits, fma, lane_max, lowest_bit, splat
from ...runtime.simd.vector import Lanes
from ...runtime.threads import PerThread, Team
from ..data.rows import SparseRows, subset
from ..distance.norms import Norm, add_gaps, reduced
from .scale import Scale
from .space import LANES, Space, as_names, is_flat

#: Below this share of the two sizes, too many digits have cancelled.
CANCELLED = 2.0**-12
#: A table with an entry for every column is used while it is at most this many times the values.
TABLE_GROWTH = 8


class Coded(NamedTuple):
    """Rows whose stored values have `codes`, the places of their columns among those in use."""

    rows: SparseRows
    codes: Array
    sizes: Array


class SparseSpace(Space):
    """`used` lists the columns that have codes, ascending. Any other has the next code."""

    def __init__(self, coded: Coded, used: Array, norm: Norm, scale: Scale) -> None:
        self.coded, self.used, self.norm, self.scale = coded, used, norm, scale
        self.rows, self.count = coded.rows, len(coded.sizes)
        self.zeros = np.flatnonzero((np.diff(self.rows.starts) == 0) & (coded.sizes > 0))
        per_value = 2.0 if norm.p == np.inf else 0.03 if norm.p == 2 else 0.1
        self.pair_ns = 1 + per_value * self.rows.size / max(self.count, 1)

    def subset(self, rows: Array, team: Team) -> "SparseSpace":
        codes = subset(self.rows._replace(columns=self.coded.codes), rows, team).columns.copy()
        coded = Coded(subset(self.rows, rows, team), codes, self.coded.sizes[rows])
        return SparseSpace(coded, self.used, self.norm, self.scale)

    def measure(self, rows: Array, others: "SparseSpace", columns: Array, team: Team) -> Array:
        if is_flat(rows, columns):
            return np.ascontiguousarray(others.measure(columns, self, rows, team).T)
        out, starts = np.empty((len(rows), len(columns))), others.rows.starts
        lengths = starts[columns + 1] - starts[columns]
        fullest = np.add.reduceat(lengths, np.arange(0, len(columns), LANES)).max(initial=0)
        scratch = PerThread(_new_scratch, len(self.used) + 1, int(fullest))
        args = (
            self.norm,
            self.coded,
            as_names(rows),
            others.coded,
            as_names(columns),
            others is self,
        )
        tiles = ceil_div(len(columns), LANES)
        team.run(_measure, tiles, self.pair_ns * out.size, *args, out, scratch=scratch)
        return out

    def measure_pairs(self, pairs: Array, team: Team) -> Array:
        values, cost = np.empty(len(pairs)), 100 * self.pair_ns * len(pairs)
        team.run(_measure_pairs, len(pairs), cost, self.norm, self.coded, as_names(pairs), values)
        return values


def sparse_space(
    rows: SparseRows, norm: Norm, scale: Scale, are_units: bool, like: SparseSpace | None
) -> SparseSpace:
    """If the rows `are_units`, zero rows too have size one, and so are at right angles to all others."""
    used, codes = _code_columns(rows, None if like is None else like.used)
    sizes = np.ones(rows.shape[0]) if are_units else np.zeros(rows.shape[0])
    if not are_units and (filled := np.flatnonzero(np.diff(rows.starts))).size:
        terms = reduced(norm, np.abs(rows.values, dtype=np.float64))
        join = np.maximum if norm.p == np.inf else np.add
        sizes[filled] = join.reduceat(terms, rows.starts[filled])
    return SparseSpace(Coded(rows, codes.astype(np.int32), sizes), used, norm, scale)


def _code_columns(rows: SparseRows, used: Array | None) -> tuple[Array, Array]:
    if used is not None:
        places = used.searchsorted(rows.columns)
        known = np.append(used, -1)[places] == rows.columns
        return used, np.where(known, places, len(used))
    if rows.width > TABLE_GROWTH * rows.size:
        return np.unique(rows.columns, return_inverse=True)
    is_used = np.zeros(rows.width, np.bool_)
    is_used[rows.columns] = True
    return np.flatnonzero(is_used), (is_used.cumsum(dtype=np.int32) - 1)[rows.columns]


def _new_scratch(codes: int, values: int) -> tuple[Array, Array, Array]:
    """A tile has a line for each code that its rows use. `lines` finds it, and zero means none."""
    tile = aligned_empty((min(codes, values) + 1, LANES), np.float64)
    return tile, np.zeros(codes, np.int32), np.zeros(LANES)


@helper
def _directly(norm: Norm, X: Coded, row: int, Y: Coded, other: int) -> float:
    """Walk along both rows, in order of column."""
    x, y, total = X.rows, Y.rows, splat(0, np.float64, 1)
    i, j, i_stop, j_stop = x.starts[row], y.starts[other], x.starts[row + 1], y.starts[other + 1]
    while i < i_stop or j < j_stop:
        in_x = i64(x.columns[u64(i)]) if i < i_stop else x.width
        in_y = i64(y.columns[u64(j)]) if j < j_stop else x.width
        one = np.float64(x.values[u64(i)]) if in_x <= in_y else 0.0
        two = np.float64(y.values[u64(j)]) if in_y <= in_x else 0.0
        total = add_gaps(norm, total, splat(one - two, np.float64, 1))
        i, j = i + (in_x <= in_y), j + (in_y <= in_x)
    return float(lane_max(total))


@helper
def _add_shared(norm: Norm, sums: Lanes, lanes: Lanes, value: float) -> Lanes:
    if norm.p == 2:
        return fma(lanes, -2 * value, sums)
    zero = splat(0, np.float64, LANES)
    apart = add_gaps(norm, add_gaps(norm, zero, lanes), zero + value)
    return sums + (add_gaps(norm, zero, lanes - value) - apart)


@kernel
def _measure(
    first: int,
    last: int,
    norm: Norm,
    X: Coded,
    rows: Array,
    Y: Coded,
    columns: Array,
    same: bool,
    out: Array,
    scratch: Any,
) -> None:
    tile, lines, sizes = scratch
    zero = splat(0, np.float64, LANES)
    store(tile, (0, 0), zero)
    for at in range(first * LANES, last * LANES, LANES):
        real, filled = min(LANES, len(columns) - at), 0
        for lane in range(real):
            other = columns[at + lane]
            sizes[lane] = Y.sizes[other]
            for place in range(u64(Y.rows.starts[other]), u64(Y.rows.starts[other + 1])):
                code = u32(Y.codes[place])
                if not lines[code]:
                    lines[code] = filled = filled + 1
                    store(tile, (filled, 0), zero)
                tile[u32(lines[code]), lane] = Y.rows.values[place]
        for slot in range(len(rows)):
            row, sums = rows[slot], zero
            for place in range(u64(X.rows.starts[row]), u64(X.rows.starts[row + 1])):
                lanes = load(tile, (u32(lines[u32(X.codes[place])]), 0), LANES)
                sums = _add_shared(norm, sums, lanes, np.float64(X.rows.values[place]))
            both = load(sizes, 0, LANES) + X.sizes[row]
            store_first(out, (slot, at), both + sums, real)
            doubts = -1 if norm.p == np.inf else bits(both + sums < both * CANCELLED)
            doubts |= bits(load_first(columns, at, LANES, real) == row) if same else 0
            doubts &= (1 << real) - 1
            while doubts:
                lane, doubts = lowest_bit(doubts), doubts & (doubts - 1)
                out[slot, at + lane] = _directly(norm, X, row, Y, columns[at + lane])
        for other in columns[at : at + real]:
            for place in range(u64(Y.rows.starts[other]), u64(Y.rows.starts[other + 1])):
                lines[u32(Y.codes[place])] = 0


@kernel
def _measure_pairs(first: int, last: int, norm: Norm, X: Coded, pairs: Array, out: Array) -> None:
    for pair in range(first, last):
        row, other, starts = pairs[pair, 0], pairs[pair, 1], X.rows.starts
        has_empty = starts[row] == starts[row + 1] or starts[other] == starts[other + 1]
        if has_empty and row != other:
            out[pair] = X.sizes[row] + X.sizes[other]
        else:
            out[pair] = _directly(norm, X, row, X, other)
