"""Assignment of wide rows to two centres, with one bound for each row (after Hamerly, 2010).

A row keeps its centre until the centres' drift has used up its *lead*: its distance to the farther,
less that to the nearer. A *clock* adds up the drift, and each row holds the time at which its lead
expires, so a pass reads only that number of most rows. Nothing is copied or quantised.
"""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows, lookahead, prefetch_row
from ...geometry.distance.exact import nearest_exactly, squared_distance
from ...runtime.arrays import Array, aligned_empty, ceil_div, factor, round_up, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, load, load_first
from ...runtime.simd.operations import fma, lane_numbers, lane_sum, splat
from ...runtime.simd.processor import REGISTER_LANES
from ...runtime.threads import PerThread, Team

#: Rows whose bounds are read before the expired ones are measured.
BLOCK = 512
#: Columns that are summed side by side: a register of float32.
LANES = 16
#: Covers the rounding of a time, and a distance whose square underflows.
ROUNDING, SPECK = 2.0**-50, 1e-150


class Leads(NamedTuple):
    """Each row's centre and expiry, and how many rows of each block the last pass measured."""

    labels: Array
    expiries: Array
    measured: Array


class Pair(NamedTuple):
    """The centres, and copies in the rows' own type, padded with zeros.

    A lead that is measured to those errs by at most `share` of both distances, and `slack`.
    """

    exact: DenseRows
    rounded: Array
    share: float
    slack: float


class HamerlyAssigner:
    def __init__(self, X: DenseRows, centres: Array, team: Team) -> None:
        self._X, self._team, (count, width) = X, team, X.shape
        self._centres, self._clock = dense_rows(centres), 0.0
        expiries = np.zeros(round_up(count, BLOCK))
        expiries[count:] = np.inf
        measured = np.full(ceil_div(count, BLOCK), BLOCK)
        self._leads = Leads(np.empty(count, np.int32), expiries, measured)
        self._rows = PerThread(np.empty, BLOCK + REGISTER_LANES, np.int32)
        self._rounded = aligned_empty((2, round_up(width, LANES)), X.values.dtype)
        self._rounded.fill(0)
        limits = np.finfo(X.values.dtype)
        self._share = float(limits.eps) * (width + 8)
        # Squares may underflow. A unit row is rounded as it is scaled, and its scale may be subnormal.
        self._slack = math.sqrt(float(limits.tiny) * width) + 8 * self._share * bool(X.scales.size)

    def __call__(self, centres: Array) -> Array:
        old, new, leads = self._centres, dense_rows(centres), self._leads
        self._centres = new
        self._clock, miss = _advance(self._clock, old, new, self._rounded, self._share)
        pair = Pair(new, self._rounded, self._share, self._slack + miss)
        expected = int(np.add.reduce(leads.measured))
        cost = 0.3 * len(leads.labels) + (5 + 0.07 * centres.shape[1]) * expected
        args = self._X, pair, self._clock, leads
        self._team.run(_assign, len(leads.measured), cost, *args, scratch=self._rows)
        return leads.labels


@kernel
def _advance(
    clock: float, old: DenseRows, new: DenseRows, rounded: Array, share: float
) -> tuple[float, float]:
    """Round the new centres. Return the time, and how far the rounding moves both."""
    drift = miss = SPECK
    for centre in range(2):
        missed = 0.0
        for column in range(new.values.shape[1]):
            rounded[centre, column] = new.values[centre, column]
            missed += (rounded[centre, column] - new.values[centre, column]) ** 2
        drift += math.sqrt(squared_distance(old, centre, new, centre))
        miss += math.sqrt(missed)
    return (clock + drift * (1 + share)) * (1 + ROUNDING), miss * (1 + share)


@helper
def _distances(X: DenseRows, row: int, centres: Array) -> tuple[float, float]:
    """To both centres, in one reading of the row."""
    scale, width, column = factor(X.scales, row), X.values.shape[1], 0
    to_a = to_b = splat(0, X.values.dtype, LANES)
    while column < width:
        if column + LANES <= width:
            values = load(X.values, (row, column), LANES) * scale
        else:
            values = load_first(X.values, (row, column), LANES, width - column) * scale
        a = values - load(centres, (0, column), LANES)
        b = values - load(centres, (1, column), LANES)
        to_a, to_b, column = fma(a, a, to_a), fma(b, b, to_b), column + LANES
    return math.sqrt(lane_sum(to_a)), math.sqrt(lane_sum(to_b))


@kernel
def _assign(
    first: int, last: int, X: DenseRows, pair: Pair, clock: float, leads: Leads, rows: Array
) -> None:
    ahead = lookahead(X.values)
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
            a, b = _distances(X, row, pair.rounded)
            lead = abs(a - b) - (a + b) * pair.share - pair.slack
            if lead > 0:
                leads.labels[row], leads.expiries[row] = b < a, (clock + lead) * (1 - ROUNDING)
            else:  # too close to call, or an overflow; the row stays expired
                leads.labels[row] = nearest_exactly(X, row, pair.exact)
        leads.measured[block] = count
