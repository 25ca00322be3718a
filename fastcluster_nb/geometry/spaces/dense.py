"""Dense rows under a norm."""

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, row_blocks, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import store_first
from ...runtime.simd.operations import splat
from ...runtime.threads import PerThread, Team
from ..data.rows import DenseRows, coordinate, subset
from ..distance.norms import Norm, Point, lane_distances, reduced
from .scale import Scale
from .space import LANES, Space, as_names, is_flat

#: The reduced distance between unit vectors at right angles.
RIGHT_ANGLE = 2.0


class DenseSpace(Space):
    def __init__(self, rows: DenseRows, norm: Norm, scale: Scale) -> None:
        self.rows, self.norm, self.scale = rows, norm, scale
        self.count, self.width = rows.shape
        self.pair_ns = 0.3 + 0.04 * self.width

    def subset(self, rows: Array, team: Team) -> "DenseSpace":
        return DenseSpace(subset(self.rows, rows, team), self.norm, self.scale)

    def measure(self, rows: Array, others: Space, columns: Array, team: Team) -> Array:
        if not isinstance(others, DenseSpace) or is_flat(rows, columns):
            return np.ascontiguousarray(others.measure(columns, self, rows, team).T)
        out = np.empty((len(rows), len(columns)))
        tile = PerThread(aligned_empty, (self.width, LANES), np.float64)
        for some in row_blocks(len(rows), self.width):
            args = self.norm, self.rows.take(rows[some]), others.rows, as_names(columns), out[some]
            cost = self.pair_ns * out[some].size
            team.run(_measure, ceil_div(len(columns), LANES), cost, *args, scratch=tile)
        return out

    def measure_least(
        self, rows: Array, others: Space, columns: Array, starts: Array, team: Team
    ) -> Array:
        if not isinstance(others, DenseSpace) or len(rows) < LANES // 4:
            return super().measure_least(rows, others, columns, starts, team)
        out = np.empty((len(starts) - 1, len(rows)))
        tile = PerThread(aligned_empty, (self.width, LANES), np.float64)
        args = self.norm, others.rows.take(columns), starts, self.rows, as_names(rows), out
        cost = self.pair_ns * len(rows) * len(columns)
        team.run(_measure_least, ceil_div(len(rows), LANES), cost, *args, scratch=tile)
        return out.T

    def measure_pairs(self, pairs: Array, team: Team) -> Array:
        values = np.empty(len(pairs))
        join = np.max if self.norm.p == np.inf else np.sum
        for some in row_blocks(len(pairs), self.width):
            gaps = self.rows.take(pairs[some, 0]) - self.rows.take(pairs[some, 1])
            values[some] = join(reduced(self.norm, np.abs(gaps)), axis=1)
        return values


@helper
def _fill_lanes(tile: Array, X: DenseRows, columns: Array, at: int) -> None:
    for lane in range(u64(LANES)):
        row = u32(columns[min(at + i64(lane), len(columns) - 1)])
        for column in range(u64(len(tile))):
            tile[column, lane] = coordinate(X, row, column)


@kernel
def _measure(
    first: int,
    last: int,
    norm: Norm,
    points: Array,
    X: DenseRows,
    columns: Array,
    out: Array,
    tile: Array,
) -> None:
    zero = splat(0, np.float64, LANES)
    for at in range(first * LANES, last * LANES, LANES):
        _fill_lanes(tile, X, columns, at)
        for point in range(len(points)):
            lanes = lane_distances(norm, tile, 0, Point(points, point), zero)
            store_first(out, (point, at), lanes, len(columns) - at)


@kernel
def _measure_least(
    first: int,
    last: int,
    norm: Norm,
    points: Array,
    starts: Array,
    X: DenseRows,
    columns: Array,
    out: Array,
    tile: Array,
) -> None:
    zero = splat(0, np.float64, LANES)
    for at in range(first * LANES, last * LANES, LANES):
        _fill_lanes(tile, X, columns, at)
        for group in range(len(out)):
            least = splat(np.inf, np.float64, LANES)
            for point in range(starts[group], starts[group + 1]):
                least = min(least, lane_distances(norm, tile, 0, Point(points, point), zero))
            store_first(out, (group, at), least, len(columns) - at)


class SpaceWithZeros(Space):
    """Dense rows under cosine distance, of which some are zero.

    A zero row has no direction, and counts as at right angles to every other row. No point in space
    is like that, so fast methods take the `directed()` rows and then add the `zeros`.
    """

    def __init__(self, whole: DenseSpace) -> None:
        self.whole, self.count, self.scale = whole, whole.count, whole.scale
        self.pair_ns, self.is_zero = whole.pair_ns, whole.rows.scales == 0
        self.zeros = np.flatnonzero(self.is_zero)

    def subset(self, rows: Array, team: Team) -> Space:
        return with_zeros(self.whole.subset(rows, team))

    def measure(self, rows: Array, others: Space, columns: Array, team: Team) -> Array:
        if isinstance(others, SpaceWithZeros):
            block = self.whole.measure(rows, others.whole, columns, team)
            block[:, others.is_zero[columns]] = RIGHT_ANGLE
        else:
            block = self.whole.measure(rows, others, columns, team)
        block[self.is_zero[rows]] = RIGHT_ANGLE
        if others is self:
            block[rows[:, None] == columns] = 0
        return block

    def measure_pairs(self, pairs: Array, team: Team) -> Array:
        apart = self.is_zero[pairs].any(axis=1) & (pairs[:, 0] != pairs[:, 1])
        return np.where(apart, RIGHT_ANGLE, self.whole.measure_pairs(pairs, team))


def with_zeros(directions: DenseSpace) -> Space:
    """Return the space of unit rows, among which those of scale zero are zero rows."""
    return directions if directions.rows.scales.all() else SpaceWithZeros(directions)
