"""Each column's mean, variance and range, from one pass, in a form that merges."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import ALL_ONES, Array, ceil_div, round_up
from ...runtime.jit import kernel
from ...runtime.simd.access import element_bytes, load, prefetch, store
from ...runtime.simd.operations import splat
from ...runtime.threads import Team
from .chunks import Chunk, Chunks
from .rows import IN_FLIGHT, STRIDE, DenseRows, Rows, SparseRows, coordinates, dense_rows

#: Values in one block. Blocks are fixed, so sums do not depend on the threads.
BLOCK = 65_536
#: Rows whose columns are summed before the next rows are read.
BATCH = 32
#: The squares of a wider range could overflow, and those of one below its inverse lose digits. Such
#: a column is measured again, times or over this power of two.
WIDEST, MAGNIFIER = 1e140, 2.0**600
ORIGIN, SUM, SQUARES, LOW, HIGH = range(5)


class Moments(NamedTuple):
    """`table` has a row for each of the five figures above, and a column for each of the data's.

    Sums are of the gaps from the origin, which is one of the rows: data that lie far from zero
    then cancel nothing, and a constant column's figures are exact.
    """

    rows: int
    table: Array

    @property
    def means(self) -> Array:
        return np.asarray(self.table[ORIGIN] + self.table[SUM] / self.rows)

    @property
    def variances(self) -> Array:
        offsets = self.table[SUM] / self.rows
        return np.maximum(self.table[SQUARES] / self.rows - offsets * offsets, 0)

    @property
    def lows(self) -> Array:
        return np.asarray(self.table[LOW])

    @property
    def highs(self) -> Array:
        return np.asarray(self.table[HIGH])


def column_moments(X: DenseRows | Chunks, team: Team) -> Moments:
    if isinstance(X, Chunks):
        return X.fold(_of_chunk, _merge_chunks)
    count, width = X.shape
    step = max(BLOCK // width, 16 * BATCH)
    tables = np.empty((ceil_div(count, step), 5, round_up(width, STRIDE)))
    team.run(_measure, len(tables), 0.2 * X.size + count, X, step, tables)
    if len(tables) == 1:
        return Moments(count, tables[0, :, :width])
    return _merged(np.minimum(count - step * np.arange(len(tables)), step), tables[:, :, :width])


def column_summary(X: DenseRows | Chunks, team: Team) -> tuple[Array, Array, Array, Array]:
    """Return each column's mean, standard deviation, least value and range, whatever its size."""
    with np.errstate(over="ignore", invalid="ignore"):
        moments = column_moments(X, team)
        means, deviations = moments.means, np.sqrt(moments.variances)
        lows, ranges = moments.lows, moments.highs - moments.lows
    columns = np.flatnonzero((ranges > 0) & ((ranges < 1 / WIDEST) | (ranges > WIDEST)))
    if columns.size:
        factors = np.where(ranges[columns] < 1, MAGNIFIER, 1 / MAGNIFIER)
        if isinstance(X, Chunks):
            moments = X.fold(_magnified, _merge_chunks, columns, factors)
        else:
            moments = _magnified(Chunk(X, ALL_ONES, 0, team), columns, factors)
        means[columns] = moments.means / factors
        deviations[columns] = np.sqrt(moments.variances) / factors
    return means, deviations, lows, ranges


def _magnified(chunk: Chunk, columns: Array, factors: Array) -> Moments:
    return column_moments(dense_rows(chunk.X.values.take(columns, axis=1) * factors), chunk.team)


def mean_variance(X: Rows | Chunks, team: Team) -> float:
    """Return the mean of the columns' variances."""
    count, width = X.shape
    if not isinstance(X, SparseRows):
        return float(column_moments(X, team).variances.sum() / width)
    means = np.bincount(X.columns, X.values, width) / count
    zeros = count - np.bincount(X.columns, minlength=width)
    squares = ((X.values - means[X.columns]) ** 2).sum() + (zeros * means**2).sum()
    return float(squares / (count * width))


def _of_chunk(chunk: Chunk) -> Moments:
    return column_moments(chunk.X, chunk.team)


def _merge_chunks(parts: list[Moments]) -> Moments:
    return _merged(*map(np.array, zip(*parts, strict=True)))


def _merged(counts: Array, tables: Array) -> Moments:
    """The new origin is the mean, so that an outlier among the old ones costs no digits."""
    origins, sums, squares, lows, highs = tables.swapaxes(0, 1)
    counts, total = counts[:, None], int(counts.sum())
    origin = origins[0] + (sums + counts * (origins - origins[0])).sum(axis=0) / total
    moves = origins - origin
    squares = squares + moves * (2 * sums + counts * moves)
    sums = sums + counts * moves
    return Moments(
        total, np.array([origin, sums.sum(0), squares.sum(0), lows.min(0), highs.max(0)])
    )


@kernel
def _measure(first: int, last: int, X: DenseRows, step: int, tables: Array) -> None:
    count, width = X.values.shape
    ahead = max(IN_FLIGHT, BATCH * width * element_bytes(X.values))  # at least the next batch
    for block in range(first, last):
        table, stop = tables[block], min(count, (block + 1) * step)
        for start in range(block * step, stop, BATCH):
            for column in range(0, width, STRIDE):
                origin = lows = highs = coordinates(X, block * step, column)
                sums = squares = splat(0, np.float64, STRIDE)
                for row in range(start, min(stop, start + BATCH)):
                    prefetch(X.values, (row, column), ahead)
                    values = coordinates(X, row, column)
                    sums += values - origin
                    squares += (values - origin) * (values - origin)
                    lows, highs = min(lows, values), max(highs, values)
                if start > block * step:
                    sums += load(table, (SUM, column), STRIDE)
                    squares += load(table, (SQUARES, column), STRIDE)
                    lows = min(lows, load(table, (LOW, column), STRIDE))
                    highs = max(highs, load(table, (HIGH, column), STRIDE))
                for figure, lanes in enumerate((origin, sums, squares, lows, highs)):
                    store(table, (figure, column), lanes)
