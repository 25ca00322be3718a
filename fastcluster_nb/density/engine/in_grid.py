"""Neighbourhoods in a grid. A cell's points are all neighbours, so cells are what is joined."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...geometry.distance.norms import Box, Norm, narrow_distances
from ...geometry.graph.union_find import ABSENT, PADDING, find, union
from ...geometry.search.grid import (
    CELL_LANES,
    GRID_WIDTH,
    POINT_LANES,
    Grid,
    cells_in_row,
    hits,
    place_cursors,
)
from ...runtime.arrays import Array, i64, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load
from ...runtime.simd.operations import bits, highest_bit, lowest_bit, splat
from ...runtime.threads import PerThread, Team
from .dbscan import NOISE, UNCLAIMED, Quorum, weight_of

#: From this many pairs on, two cells first drop the points that are far from the other's box.
CROWDED = 2048
#: Two cells may measure this many pairs for each of their points before the grid gives up.
PAIRS_PER_POINT = 256


class CrowdedCells(Exception):
    """Two crowded cells come close without touching. The k-d tree can tell that in linear time."""


class Scratch(NamedTuple):
    """For each of a cell's rows, its cursor and its range of positions; and room for a box."""

    cursors: Array
    begins: Array
    ends: Array
    box: Array


def _new_scratch(rows: int) -> Scratch:
    cursors, begins, ends = np.empty((3, rows), np.int64)
    return Scratch(cursors, begins, ends, np.empty((2, 1, GRID_WIDTH)))


class GridNeighbourhoods:
    def __init__(self, grid: Grid, norm: Norm, radius: float, team: Team) -> None:
        self._grid, self._norm, self._radius, self._team = grid, norm, radius, team
        self.order = grid.order
        self._cells = len(grid.starts) - 1

    def _sweep(self, title: str, task: Callable[..., None], *args: Any) -> None:
        grid = self._grid
        cost = 5.0 * len(grid.spans) * self._cells + 10 * len(self.order)
        scratch = PerThread(_new_scratch, len(grid.spans))
        args = grid, self._norm, self._radius, *args
        with self._team.stage(title, cost):
            self._team.run(task, self._cells, cost, *args, scratch=scratch)

    def find_cores(self, quorum: Quorum) -> Array:
        core = np.zeros(len(self.order) + PADDING, np.uint8)
        self._forest = np.full(self._cells + PADDING, ABSENT, np.int32)
        self._first_rows = np.empty(self._cells, np.int32)
        self._sweep("Finding cores", _find_cores, quorum, core, self._forest, self._first_rows)
        return core.view(np.bool_)

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        gave_up = np.zeros(1, np.bool_)
        self._sweep("Joining cores", _join_cells, core.view(np.uint8), self._forest, gave_up)
        if gave_up[0]:
            raise CrowdedCells
        return self._forest, self._first_rows

    def label(self, core: Array, clusters: Array) -> Array:
        labels = np.empty(len(self.order), np.int32)
        self._sweep("Labelling borders", _label, core.view(np.uint8), clusters, labels)
        return labels


@kernel
def _find_cores(
    first: int,
    last: int,
    grid: Grid,
    norm: Norm,
    radius: float,
    quorum: Quorum,
    core: Array,
    forest: Array,
    first_rows: Array,
    scratch: Scratch,
) -> None:
    place_cursors(grid, first, scratch.cursors)
    for cell in range(u64(first), u64(last)):
        start, stop = i64(grid.starts[cell]), i64(grid.starts[cell + u64(1)])
        own, rows_known, first_core = stop - start, 0, -1
        if quorum.weights.size:
            own = 0
            for at in range(start, stop):
                own += quorum.weights[at]
        for point in range(stop - 1, start - 1, -1):
            total, row = own if own >= quorum.enough else 0, 0
            while total < quorum.enough and row < len(grid.spans):
                if row == rows_known:  # most points need only the nearest rows
                    low, high = cells_in_row(grid, i64(cell), row, scratch.cursors)
                    scratch.begins[u64(row)] = grid.starts[u64(low)]
                    scratch.ends[u64(row)] = grid.starts[u64(high)]
                    rows_known += 1
                at, end = scratch.begins[u64(row)], scratch.ends[u64(row)]
                while True:  # measuring an empty range is cheaper than guessing wrong that it is
                    total += weight_of(quorum, at, hits(grid, norm, radius, point, at, end))
                    at += POINT_LANES
                    if at >= end or total >= quorum.enough:
                        break
                row += 1
            core[u64(point)] = total >= quorum.needed
            first_core = point if total >= quorum.needed else first_core
        if first_core >= 0:
            forest[cell], first_rows[cell] = cell, grid.order[u64(first_core)]


@helper
def _cores_at(core: Array, at: int) -> int:
    return bits(load(core, at, POINT_LANES) != 0)


@helper
def _reaches_core(
    grid: Grid, norm: Norm, radius: float, point: int, cell: int, core: Array
) -> bool:
    at, stop = i64(grid.starts[u64(cell)]), i64(grid.starts[u64(cell + 1)])
    while at < stop:
        if hits(grid, norm, radius, point, at, stop) & _cores_at(core, at):
            return True
        at += POINT_LANES
    return False


@helper
def _fit_box(grid: Grid, begin: int, end: int, box: Array) -> None:
    for axis in range(len(grid.columns)):
        low, high = np.inf, -np.inf
        for position in range(begin, end):
            value = grid.columns[axis, position]
            low, high = min(low, value), max(high, value)
        box[0, 0, axis], box[1, 0, axis] = low, high


@helper
def _cores_touch(
    grid: Grid,
    norm: Norm,
    radius: float,
    cell: int,
    other: int,
    core: Array,
    box: Array,
    gave_up: Array,
) -> bool:
    start, stop = i64(grid.starts[u64(cell)]), i64(grid.starts[u64(cell + 1)])
    begin, end = grid.starts[u64(other)], grid.starts[u64(other + 1)]
    boxed, pairs = False, 0
    for at in range(start, stop, POINT_LANES):
        points = _cores_at(core, at) & ((1 << min(stop - at, POINT_LANES)) - 1)
        if pairs >= CROWDED and not boxed:
            boxed = True
            _fit_box(grid, begin, end, box)
        if boxed:
            zero = splat(0, np.float64, POINT_LANES)
            to_box = narrow_distances(norm, grid.columns, at, Box(box[0], box[1], 0), zero)
            points &= bits(to_box <= radius)
        while points:
            if _reaches_core(grid, norm, radius, at + lowest_bit(points), other, core):
                return True
            points, pairs = points & (points - 1), pairs + end - begin
        if pairs > PAIRS_PER_POINT * (stop - start + end - begin):
            gave_up[0] = True
            break
    return False


@kernel
def _join_cells(
    first: int,
    last: int,
    grid: Grid,
    norm: Norm,
    radius: float,
    core: Array,
    forest: Array,
    gave_up: Array,
    scratch: Scratch,
) -> None:
    """Each cell looks back at earlier ones, which are mostly joined already: one test does for all."""
    place_cursors(grid, first, scratch.cursors)
    for cell in range(first, last):
        if forest[u64(cell)] == ABSENT or gave_up[0]:
            continue
        root = find(forest, cell)
        for row in range(len(grid.spans)):
            if grid.spans[row, 0] > 0:
                continue
            low, high = cells_in_row(grid, cell, row, scratch.cursors)
            parents = load(forest, low, CELL_LANES)
            earlier = (1 << min(high, cell) - low) - 1
            others = bits((parents != ABSENT) & (parents != root)) & earlier
            while others:
                other = low + highest_bit(others)
                others ^= 1 << other - low
                apart = find(forest, other) != root
                if apart and _cores_touch(
                    grid, norm, radius, cell, other, core, scratch.box, gave_up
                ):
                    root = union(forest, root, other)
                    others &= bits(parents != root)
        find(forest, cell)  # later cells then see the root at once


@kernel
def _label(
    first: int,
    last: int,
    grid: Grid,
    norm: Norm,
    radius: float,
    core: Array,
    clusters: Array,
    labels: Array,
    scratch: Scratch,
) -> None:
    place_cursors(grid, first, scratch.cursors)
    for cell in range(first, last):
        start, stop = u64(grid.starts[u64(cell)]), u64(grid.starts[u64(cell + 1)])
        own, all_core = clusters[u64(cell)], True
        for point in range(start, stop):
            labels[point], all_core = own, all_core & (core[point] != 0)
        for row in range(0 if all_core else len(grid.spans)):
            low, high = cells_in_row(grid, cell, row, scratch.cursors)
            near = load(clusters, low, CELL_LANES)
            to_beat, in_row = UNCLAIMED if own == ABSENT else own, (1 << high - low) - 1
            others = bits((near != ABSENT) & (near < to_beat)) & in_row
            while others:
                other, others = low + lowest_bit(others), others & (others - 1)
                cluster = clusters[u64(other)]
                for point in range(start, stop):
                    if core[point] or (labels[point] != NOISE and labels[point] <= cluster):
                        continue
                    if _reaches_core(grid, norm, radius, i64(point), other, core):
                        labels[point] = cluster
