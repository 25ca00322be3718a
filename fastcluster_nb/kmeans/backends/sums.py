"""The update step: running sums of each cluster's rows, touched only by rows that move.

Sums are kept in twice the precision, so adding and removing rows leaves no drift and a mean is
right to the last bit. The rows are cut into parts by the data's shape alone; each part has sums of
its own and adds to them in row order, so threads change nothing.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import (
    IN_FLIGHT,
    STRIDE,
    DenseRows,
    Rows,
    SparseRows,
    coordinates,
    lookahead,
    prefetch_row,
)
from ...geometry.distance.exact import two_sum
from ...runtime.arrays import Array, aligned_empty, factor, i64, round_up, u32, u64
from ...runtime.jit import by_type, helper, kernel
from ...runtime.simd.access import append, load, load_first, prefetch, store, store_first
from ...runtime.simd.operations import (
    convert,
    fused,
    lane_max,
    lane_numbers,
    lane_sum,
    magnitude,
    splat,
    where,
)
from ...runtime.simd.processor import REGISTER_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.sorting import fill
from ...runtime.threads import PerThread, Team
from .clustering import row_hash

#: Rows that are searched for moves before the moves are applied.
BATCH = 4096
#: A part has two batches, or this many values.
MOST_PARTS, PART_VALUES = 16, 2**18
#: A part holds at least this many values for each value of its sums, which bounds their memory.
VALUES_PER_SUM = 48
#: A sum that shrinks to this share of its peak has used up its second precision, and is redone.
EXHAUSTED = 2.0**-40

HIGH, LOW = range(2)
#: After a cluster's columns come its weight and its number of rows of positive weight.
WEIGHT, MEMBERS = range(2)


class Ledger(NamedTuple):
    """`sums[part, cluster, HIGH or LOW]` accounts for `labels`; `touched` marks stale means."""

    labels: Array
    sums: Array
    touched: Array
    fingerprints: Array


class Moves(NamedTuple):
    rows: Array
    olds: Array
    news: Array
    total: int


class Means(NamedTuple):
    """The new centres, and their total squared shift. An empty cluster stays where it was."""

    centres: Array
    shift: float
    has_empty: bool


class ClusterSums:
    """The weighted mean of each cluster, as labels change."""

    def __init__(self, X: Rows, weights: Array, clusters: int, spherical: bool, team: Team) -> None:
        self._X, self._weights, self._spherical, self._team = X, weights, spherical, team
        count, width = X.shape
        worth = max(count // (2 * BATCH), X.size // PART_VALUES)
        parts = min(MOST_PARTS, X.size // (VALUES_PER_SUM * clusters * width), worth)
        parts = 1 << max(parts.bit_length() - 1, 0)  # a power of two shares out evenly
        self._ledger = Ledger(
            np.empty(count, np.int32),
            aligned_empty((parts, clusters, 2, round_up(width + 2, STRIDE)), np.float64),
            np.empty(clusters, np.uint8),
            np.empty(parts, np.uint64),
        )
        self.table = self._ledger.sums
        self._peaks = np.empty((2, clusters))
        self._moves = PerThread(np.empty, (3, BATCH + REGISTER_LANES), np.int32)
        self._clear()

    def _clear(self) -> None:
        for array in self.table, self._ledger.fingerprints, self._peaks:
            array.fill(0)
        fill(self._ledger.labels, -1, self._team)
        self.forget_means()
        self._update_ns = self._X.size + 5.0 * self._X.shape[0]

    def update(self, labels: Array) -> bytes:
        """Account for new labels. Return their fingerprint: the sum of each times its row's hash."""
        ledger = self._ledger
        args = self._X, self._weights, labels, ledger
        self._team.run(_apply_moves, len(ledger.sums), self._update_ns, *args, scratch=self._moves)
        self._update_ns = 0.05 * self._X.size + 0.5 * len(labels)  # from now on few rows move
        return ledger.fingerprints.tobytes()

    def forget_means(self) -> None:
        """`means` takes its last result for an unchanged cluster from `centres`, unless told this."""
        self._ledger.touched.fill(1)

    def means(self, centres: Array) -> Means:
        history = self._ledger.touched, self._peaks
        means, exhausted = _divided(self.table, centres, self._spherical, history, self._team)
        if exhausted:
            labels = self._ledger.labels.copy()
            self._clear()
            self.update(labels)
            return self.means(centres)
        return means


def means_of(table: Array, centres: Array, spherical: bool, team: Team) -> Means:
    """Divide a table of sums."""
    history = np.ones(len(centres), np.uint8), np.zeros((2, len(centres)))
    return _divided(table, centres, spherical, history, team)[0]


def _divided(
    table: Array, centres: Array, spherical: bool, history: tuple[Array, Array], team: Team
) -> tuple[Means, bool]:
    """Also tell whether a sum is exhausted. `history` marks the changed clusters, and holds peaks."""
    means, shifts, flags = np.empty_like(centres), np.empty(len(centres)), np.zeros(2, np.bool_)
    args = table, *history, spherical, centres, means, shifts, flags
    team.run(_divide, len(centres), 0.3 * table.size, *args)
    has_empty, exhausted = flags.tolist()
    return Means(means, float(np.add.reduce(shifts)), has_empty), exhausted


def masses_of(table: Array, width: int) -> Array:
    """Return each cluster's weight; exactly zero if it has no row of positive weight."""
    totals = table[..., width : width + 2].sum(axis=(0, 2))
    return np.where(totals[:, MEMBERS] > 0, np.maximum(totals[:, WEIGHT], math.ulp(0)), 0)


def merge_sums(tables: list[Array]) -> Array:
    """Add up all the parts of some tables into a table of one part."""
    parts = np.concatenate(tables)
    merged = np.empty((1, *parts.shape[1:]))
    _merge_parts(parts, merged)
    return merged


@helper
def _total(table: Array, cluster: int, column: int) -> tuple[Lanes, Lanes]:
    high = low = splat(0, np.float64, STRIDE)
    for part in range(len(table)):
        high, lost = two_sum(high, load(table, (part, cluster, HIGH, column), STRIDE))
        low += lost + load(table, (part, cluster, LOW, column), STRIDE)
    return two_sum(high, low)


@kernel
def _merge_parts(table: Array, merged: Array) -> None:
    for cluster in range(table.shape[1]):
        for column in range(0, table.shape[3], STRIDE):
            high, low = _total(table, cluster, column)
            store(merged, (0, cluster, HIGH, column), high)
            store(merged, (0, cluster, LOW, column), low)


@by_type
def _transfer(X: Any, weights: Any, moves: Any, sums: Any) -> Callable[..., None]:
    """For each of `moves`, take the row out of its old cluster's sums, if any, and add it to the new."""

    def dense(X: DenseRows, weights: Array, moves: Moves, sums: Array) -> None:
        width, ahead = X.values.shape[1], u64(lookahead(X.values))
        for move in range(min(ahead, u64(moves.total))):
            prefetch_row(X.values, moves.rows[move])
        for move in range(u64(moves.total)):
            if move + ahead < u64(moves.total):
                prefetch_row(X.values, moves.rows[move + ahead])
            row, old, new = u32(moves.rows[move]), moves.olds[move], moves.news[move]
            weight, column = factor(weights, row), 0
            while column + STRIDE <= width and not X.scales.size:  # the same, with nothing to mask
                terms = convert(load(X.values, (row, column), STRIDE), np.float64) * weight
                _move_terms(sums, old, new, column, terms)
                column += STRIDE
            while column < sums.shape[2]:
                past = lane_numbers(STRIDE) + (column - width)
                terms = coordinates(X, row, min(column, width)) * weight
                terms = where(
                    past == WEIGHT, weight, where(past == MEMBERS, np.float64(weight > 0), terms)
                )
                _move_terms(sums, old, new, column, terms)
                column += STRIDE

    def sparse(X: SparseRows, weights: Array, moves: Moves, sums: Array) -> None:
        for move in range(moves.total):
            row = moves.rows[move]
            for sign, cluster in (-1, moves.olds[move]), (1, moves.news[move]):
                if cluster >= 0:
                    weight = factor(weights, row)
                    for at in range(X.starts[row], X.starts[row + 1]):
                        _add_term(sums[cluster], X.columns[at], sign * weight * X.values[at])
                    _add_term(sums[cluster], X.width + WEIGHT, sign * weight)
                    _add_term(sums[cluster], X.width + MEMBERS, sign * np.float64(weight > 0))

    return dense if X.instance_class is DenseRows else sparse


@helper
def _move_terms(sums: Array, old: int, new: int, column: int, terms: Lanes) -> None:
    if old >= 0:
        _add_terms(sums, old, column, 0 - terms)
    _add_terms(sums, new, column, terms)


@helper
def _add_terms(sums: Array, cluster: int, column: int, terms: Lanes) -> None:
    high, lost = two_sum(load(sums, (cluster, HIGH, column), STRIDE), terms)
    store(sums, (cluster, HIGH, column), high)
    store(sums, (cluster, LOW, column), load(sums, (cluster, LOW, column), STRIDE) + lost)


@helper
def _add_term(sums: Array, column: int, term: float) -> None:
    sums[HIGH, column], lost = two_sum(sums[HIGH, column], term)
    sums[LOW, column] += lost


@kernel
def _apply_moves(
    first: int, last: int, X: Rows, weights: Array, labels: Array, ledger: Ledger, lists: Array
) -> None:
    count, parts = len(ledger.labels), len(ledger.sums)
    rows, olds, news = lists[0], lists[1], lists[2]
    for part in range(first, last):
        stop, fingerprint = count * (part + 1) // parts, ledger.fingerprints[part]
        for start in range(count * part // parts, stop, BATCH):
            moved, end = 0, min(stop, start + BATCH)
            for at in range(start, end, REGISTER_LANES):
                prefetch(labels, at, IN_FLIGHT // 2)
                prefetch(ledger.labels, at, IN_FLIGHT // 2)
                old = load_first(ledger.labels, at, REGISTER_LANES, end - at)
                new = load_first(labels, at, REGISTER_LANES, end - at)
                moved += append(rows, moved, lane_numbers(REGISTER_LANES) + at, old != new)
            for move in range(u64(moved)):
                row = u32(rows[move])
                old, new = ledger.labels[row], labels[row]
                olds[move], news[move], ledger.labels[row] = old, new, new
                fingerprint += row_hash(i64(row)) * u64(i64(new) - old)
                for cluster in u32(max(old, 0)), u32(new):
                    if not ledger.touched[cluster]:  # shared by threads, so seldom written
                        ledger.touched[cluster] = 1
            _transfer(X, weights, Moves(rows, olds, news, moved), ledger.sums[part])
        ledger.fingerprints[part] = fingerprint


@helper
def _write_mean(table: Array, cluster: int, weight: float, means: Array) -> tuple[float, float]:
    """Return the mean's squared length and its largest magnitude."""
    width = means.shape[1]
    squares = peaks = splat(0, np.float64, STRIDE)
    for column in range(0, width, STRIDE):
        high, low = _total(table, cluster, column)
        mean = high / weight
        mean += (fused(mean, -weight, high) + low) / weight
        mean = where(lane_numbers(STRIDE) < width - column, mean, 0)
        store_first(means, (cluster, column), mean, width - column)
        squares, peaks = squares + mean * mean, max(peaks, magnitude(mean))
    return lane_sum(squares), lane_max(peaks)


@kernel
def _divide(
    first: int,
    last: int,
    table: Array,
    touched: Array,
    peaks: Array,
    spherical: bool,
    centres: Array,
    means: Array,
    shifts: Array,
    flags: Array,
) -> None:
    """Write each cluster's mean and squared shift. Flag any empty cluster, and any exhausted sum."""
    width = centres.shape[1]
    for cluster in range(first, last):
        source, length, exhausted = centres, 1.0, False
        weight = remainder = members = 0.0
        for part in range(len(table) if touched[cluster] else 0):
            sums = table[part, cluster]
            weight, lost = two_sum(weight, sums[HIGH, width + WEIGHT])
            remainder += lost + sums[LOW, width + WEIGHT]
            members += sums[HIGH, width + MEMBERS]
        empty = touched[cluster] and not members
        touched[cluster] = empty
        if members:
            weight += remainder
            square, largest = _write_mean(table, cluster, weight, means)
            for kind, size in enumerate((weight, largest * weight)):
                peaks[kind, cluster] = max(peaks[kind, cluster], size)
                exhausted |= size < EXHAUSTED * peaks[kind, cluster]
            if not spherical or square > 0:  # rows that cancel out give no direction
                source, length = means, math.sqrt(square) if spherical else 1.0
        squares = splat(0, np.float64, STRIDE)
        for column in range(0, width, STRIDE):
            mean = load_first(source, (cluster, column), STRIDE, width - column) / length
            store_first(means, (cluster, column), mean, width - column)
            gaps = mean - load_first(centres, (cluster, column), STRIDE, width - column)
            squares += gaps * gaps
        shifts[cluster] = lane_sum(squares)
        if empty:
            flags[0] = True
        if exhausted:
            flags[1] = True


def cluster_means(X: Rows, weights: Array, labels: Array, clusters: int, team: Team) -> Array:
    """Return the means for one labelling. An empty cluster's is zero."""
    sums = ClusterSums(X, weights, clusters, False, team)
    sums.update(labels)
    return sums.means(np.zeros((clusters, X.shape[1]))).centres
