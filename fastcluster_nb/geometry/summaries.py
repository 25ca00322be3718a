"""Summaries of the data: its largest value, its moments and its box."""

import numpy as np

from ..runtime.arrays import CACHE_LINE, Array, ceil_div, read_only
from ..runtime.jit import kernel
from ..runtime.memory import element_bytes, load_first, prefetch, store, store_first
from ..runtime.simd import lane_max, lane_sum, magnitude, splat, where
from ..runtime.threads import Team
from .rows import IN_FLIGHT, STRIDE, DenseRows, Rows, SparseRows, coordinates

#: Values in one block of a reduction. Blocks are fixed, so sums do not depend on the threads.
BLOCK = 65_536
#: Rows whose columns are summed before the next rows are read.
BATCH = 32
LANES = 32


def largest_magnitude(values: Array, team: Team) -> float:
    """Return the largest absolute value of a C-ordered array; NaN counts as infinite."""
    peaks = np.zeros(ceil_div(values.size, BLOCK) or 1)
    team.run(_find_peaks, len(peaks), 0.2 * values.size, read_only(values.reshape(-1)), peaks)
    return float(peaks.max())


@kernel
def _find_peaks(first: int, last: int, values: Array, peaks: Array) -> None:
    for block in range(first, last):
        stop, peak = min(len(values), (block + 1) * BLOCK), splat(0, values.dtype, LANES)
        for at in range(block * BLOCK, stop, LANES):
            for line in range(0, LANES * element_bytes(values), CACHE_LINE):
                prefetch(values, at, IN_FLIGHT + line)
            sizes = magnitude(load_first(values, at, LANES, stop - at))
            peak = max(peak, where(sizes >= 0, sizes, np.inf))
        peaks[block] = lane_max(peak)


def mean_variance(X: Rows, team: Team) -> float:
    """Return the mean of the columns' variances."""
    count, width = X.shape
    if isinstance(X, SparseRows):
        means = np.bincount(X.columns, X.values, width) / count
        zeros = count - np.bincount(X.columns, minlength=width)
        return float(
            (((X.values - means[X.columns]) ** 2).sum() + (zeros * means**2).sum())
            / (count * width)
        )
    rows = max(BLOCK // width, 16 * BATCH)
    sums, squares = np.zeros((ceil_div(count, rows), width)), np.empty(ceil_div(count, rows))
    team.run(_sum_moments, len(sums), 0.3 * X.size, X, rows, sums, squares)
    means = sums.sum(axis=0) / count
    return max(float(squares.sum() / count - (means * means).sum()), 0.0) / width


@kernel
def _sum_moments(
    first: int, last: int, X: DenseRows, rows: int, sums: Array, squares: Array
) -> None:
    """Sum the gaps from the first row, and their squares: a far origin then cancels nothing."""
    count, width = X.values.shape
    for block in range(first, last):
        stop, second = min(count, (block + 1) * rows), splat(0, np.float64, STRIDE)
        for start in range(block * rows, stop, BATCH):
            for column in range(0, width, STRIDE):
                origin = coordinates(X, 0, column)
                total = load_first(sums, (block, column), STRIDE, width - column)
                for row in range(start, min(stop, start + BATCH)):
                    gaps = coordinates(X, row, column) - origin
                    total, second = total + gaps, second + gaps * gaps
                store_first(sums, (block, column), total, width - column)
        squares[block] = lane_sum(second)


def bounding_box(X: DenseRows, team: Team) -> tuple[Array, Array]:
    """Return the least and the greatest value in each of at most `STRIDE` columns."""
    corners = np.empty((2, ceil_div(X.shape[0], BLOCK), STRIDE))
    team.run(_find_corners, corners.shape[1], X.shape[0], X, corners)
    return corners[0, :, : X.shape[1]].min(axis=0), corners[1, :, : X.shape[1]].max(axis=0)


@kernel
def _find_corners(first: int, last: int, X: DenseRows, corners: Array) -> None:
    for block in range(first, last):
        lows = highs = coordinates(X, block * BLOCK, 0)
        for row in range(block * BLOCK, min(len(X.values), (block + 1) * BLOCK)):
            prefetch(X.values, (row, 0), IN_FLIGHT)
            values = coordinates(X, row, 0)
            lows, highs = min(lows, values), max(highs, values)
        store(corners, (0, block, 0), lows)
        store(corners, (1, block, 0), highs)


def column_moments(X: Array) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation; a constant column's are exact."""
    step, centre = 1 + BLOCK // X.shape[1], X[0].astype(np.float64)
    blocks = [X[at : at + step] for at in range(0, len(X), step)]
    centre += sum(np.einsum("ij->j", block - centre) for block in blocks) / len(X)
    offsets = (block - centre for block in blocks)
    return centre, np.sqrt(sum(np.einsum("ij,ij->j", gaps, gaps) for gaps in offsets) / len(X))
