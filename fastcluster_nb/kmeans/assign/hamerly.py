"""Assignment of wide rows to two centres, with one bound for each row (after Hamerly, 2010).

A row keeps its centre until the centres' drift has used up its *lead*: its distance to the farther,
less that to the nearer. A *clock* adds up the drift, and each row holds the time at which its lead
expires, so a pass reads only that number of most rows. Nothing is copied or quantised.
"""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows, lookahead, prefetch_row
from ...geometry.distance.exact import TILE_ERROR, nearest_exactly, squared_distance
from ...runtime.arrays import Array, ceil_div, factor, round_up, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, load, load_first
from ...runtime.simd.operations import convert, fma, lane_numbers, lane_sum, splat
from ...runtime.simd.processor import REGISTER_LANES
from ...runtime.threads import PerThread, Team

#: Rows whose bounds are read before the expired ones are measured.
BLOCK = 512
#: Columns that are summed side by side: enough that no addition waits for the last.
LANES = 16
#: Covers the rounding of a time, and a distance whose square underflows.
ROUNDING, SPECK = 2.0**-50, 1e-150


class Leads(NamedTuple):
    """Each row's centre and expiry, and how many rows of each block the last pass measured."""

    labels: Array
    expiries: Array
    measured: Array


class HamerlyAssigner:
    def __init__(self, X: DenseRows, centres: Array, team: Team) -> None:
        self._X, self._team, count = X, team, X.shape[0]
        self._centres, self._clock = dense_rows(centres), 0.0
        expiries = np.zeros(round_up(count, BLOCK))
        expiries[count:] = np.inf
        measured = np.full(ceil_div(count, BLOCK), BLOCK)
        self._leads = Leads(np.empty(count, np.int32), expiries, measured)
        self._rows = PerThread(np.empty, BLOCK + REGISTER_LANES, np.int32)

    def __call__(self, centres: Array) -> Array:
        old, new, leads = self._centres, dense_rows(centres), self._leads
        self._centres, self._clock = new, _advanced(self._clock, old, new)
        expected = int(np.add.reduce(leads.measured))
        cost = 0.3 * len(leads.labels) + (8 + 0.08 * centres.shape[1]) * expected
        args = self._X, new, self._clock, leads
        self._team.run(_assign, len(leads.measured), cost, *args, scratch=self._rows)
        return leads.labels


@helper
def _margin(centres: DenseRows) -> float:
    return TILE_ERROR * (centres.values.shape[1] + 8)


@kernel
def _advanced(clock: float, old: DenseRows, new: DenseRows) -> float:
    drift = SPECK
    for centre in range(len(new.values)):
        drift += math.sqrt(squared_distance(old, centre, new, centre))
    return (clock + drift * (1 + _margin(new))) * (1 + ROUNDING)


@helper
def _distances(X: DenseRows, row: int, centres: Array) -> tuple[float, float]:
    """To both centres in one reading of the row, and within the margin of the deciding ones."""
    scale, width, column = factor(X.scales, row), X.values.shape[1], 0
    to_a = to_b = splat(0, np.float64, LANES)
    while column + LANES <= width:
        values = convert(load(X.values, (row, column), LANES), np.float64) * scale
        a, b = (
            values - load(centres, (0, column), LANES),
            values - load(centres, (1, column), LANES),
        )
        to_a, to_b, column = fma(a, a, to_a), fma(b, b, to_b), column + LANES
    if column < width:
        left = width - column
        values = convert(load_first(X.values, (row, column), LANES, left), np.float64) * scale
        a = values - load_first(centres, (0, column), LANES, left)
        b = values - load_first(centres, (1, column), LANES, left)
        to_a, to_b = fma(a, a, to_a), fma(b, b, to_b)
    return math.sqrt(lane_sum(to_a)), math.sqrt(lane_sum(to_b))


@kernel
def _assign(
    first: int, last: int, X: DenseRows, centres: DenseRows, clock: float, leads: Leads, rows: Array
) -> None:
    margin, ahead = _margin(centres), lookahead(X.values)
    for block in range(first, last):
        count = 0
        for at in range(block * BLOCK, (block + 1) * BLOCK, REGISTER_LANES):
            expired = load(leads.expiries, at, REGISTER_LANES) <= clock
            count += append(rows, count, lane_numbers(REGISTER_LANES) + at, expired)
        for at in range(min(ahead, count)):
            prefetch_row(X.values, rows[u64(at)])
        for at in range(count):
            prefetch_row(X.values, rows[u64(min(at + ahead, count - 1))])
            row = u32(rows[u64(at)])
            a, b = _distances(X, row, centres.values)
            lead = abs(a - b) - (a + b) * margin - SPECK
            leads.labels[row] = int(b < a) if lead > 0 else nearest_exactly(X, row, centres)
            leads.expiries[row] = (clock + lead) * (1 - ROUNDING)
        leads.measured[block] = count
