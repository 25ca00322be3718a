"""Every row's mean distances to clusters, from one look at each pair of rows.

Rows are sorted by cluster and cut into blocks. A pair of blocks serves the rows of both. Taken by
the sum of their two numbers, the pairs show each row all the others in order, so it needs only one
running total; and pairs with equal sums share no block, so threads take them together.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ...geometry.data.rows import prefetch_row
from ...geometry.distance.norms import Manhattan, Norm, true_distances
from ...geometry.distance.tiles import DOUBLE_LANES, against_four
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array, aligned_empty, ceil_div, read_only, row_blocks, u64
from ...runtime.jit import by_type, helper, kernel
from ...runtime.simd.access import load, store, store_first
from ...runtime.simd.operations import (
    convert,
    lane_numbers,
    lane_sum,
    quick_sqrt,
    splat,
    where,
)
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.threads import ALONE, PerThread, Team

#: A block's tiles stay in a core's cache, and four rows' distances to it in the fastest one.
BLOCK_BYTES, MOST_BLOCK_ROWS = 2**19, 512
#: Small data are still cut into about this many blocks, for threads to share.
FEWEST_BLOCKS = 16
#: A shorter block does not repay a call from Python.
SHORTEST_BLOCK = 256
#: float32 adds up this many squares at a time, which keeps a distance within 1e-5 of itself.
SINGLE_TERMS = 256
#: Differences between float32 values of these magnitudes can be squared and added in float32.
SINGLE_RANGE = 2.0**-38, 2.0**58
#: Distances that are added to totals at a time.
LANES = 16


class Tally(NamedTuple):
    """Cluster c has positions `starts[c]:starts[c + 1]`. The other fields are by position.

    `totals` are the sums of distances to the cluster that each row has reached.
    """

    starts: Array
    clusters: Array
    totals: Array
    inner: Array
    outer: Array


def _new_tally(labels: Array) -> tuple[Array, Tally]:
    """Also return the row at each position."""
    order, starts = labels.argsort(stable=True), np.append(0, np.bincount(labels).cumsum())
    inner, outer = np.full((2, len(labels)), np.inf)
    clusters, totals = labels[order].astype(np.intp), np.zeros(len(labels) + LANES)
    return order, Tally(starts, clusters, totals, inner, outer)


def _block_size(count: int, most: int) -> int:
    size = min(most, MOST_BLOCK_ROWS, count // FEWEST_BLOCKS)
    return max(size - size % TILE_LANES, TILE_LANES)


def _visit_all(
    task: Callable[..., None], order: Array, tally: Tally, size: int, pair_ns: float, team: Team
) -> Array:
    """`task(first, last, both)` visits pairs of blocks whose numbers add up to `both`, nearest first."""
    blocks, block_ns = ceil_div(len(order), size), pair_ns * size**2
    with team.stage("Silhouettes", block_ns * blocks * (blocks + 1) / 2):
        for both in range(2 * blocks - 1):
            pairs = min(both, 2 * blocks - 2 - both) // 2 + 1
            team.run(task, pairs, pairs * block_ns, both)
    means = np.empty((2, len(order)))
    means[:, order] = tally.inner, tally.outer
    return means


def by_pairs_of_blocks(space: Space, labels: Array, team: Team) -> Array:
    """Return each row's mean distance to its own cluster and to the nearest other, in any space."""
    (order, tally), size = _new_tally(labels), _block_size(space.count, MOST_BLOCK_ROWS)
    size = max(size, SHORTEST_BLOCK)
    rooms = PerThread(np.zeros, (size, size + LANES))

    def visit(first: int, last: int, both: int) -> None:
        for block in range(both // 2 - last + 1, both // 2 - first + 1):
            top, start = block * size, (both - block) * size
            rows, columns = order[top : top + size], order[start : start + size]
            reduced = space.measure(rows, space, columns, ALONE)
            rooms.value[: len(rows), : len(columns)] = space.scale.expand(reduced)
            _add_rows(tally, rooms.value[: len(rows)], top, start, start + len(columns))

    crew = team if space.is_thread_safe else team.alone
    return _visit_all(visit, order, tally, size, 2 + space.pair_ns, crew)


def by_pairs_of_tiles(space: DenseSpace, labels: Array, team: Team) -> Array:
    """The same for dense rows, whose distances never leave the fastest cache."""
    points, norm = space.rows.values, space.norm
    if points.dtype == np.float32 and not (norm.p == 2 and _squares_fit_single(points)):
        points = read_only(points.astype(np.float64))
    (order, tally), lanes = _new_tally(labels), TILE_LANES * 4 // points.itemsize
    tiles = aligned_empty((ceil_div(space.count, lanes), space.width, lanes), points.dtype)
    team.run(_transpose, len(tiles), tiles.size, points, order, tiles)
    size = _block_size(space.count, BLOCK_BYTES // points[0].nbytes)
    strips = PerThread(aligned_empty, (4, size + LANES), np.float64)
    args = size, points, order, tiles, norm, bool(space.scale.radius), tally

    def visit(first: int, last: int, both: int) -> None:
        _visit_tiles(first, last, both, *args, strips.value)

    return _visit_all(visit, order, tally, size, 0.2 + 0.002 * points[0].nbytes, team)


def _squares_fit_single(points: Array) -> bool:
    least, most = SINGLE_RANGE
    parts = (np.abs(points[rows]) for rows in row_blocks(*points.shape))
    return all(sizes.max() <= most and not sizes[sizes < least].any() for sizes in parts)


@kernel
def _transpose(first: int, last: int, points: Array, order: Array, tiles: Array) -> None:
    """Spare lanes repeat the last row."""
    _, width, lanes = tiles.shape
    for tile in range(u64(first), u64(last)):
        for lane in range(lanes):
            row = u64(order[min(np.int64(tile) * lanes + lane, len(order) - 1)])
            for column in range(width):
                tiles[tile, column, lane] = points[row, column]


@by_type
def _measure_four(norm: Any, tile: Any, points: Any, rows: Any, strip: Any, at: Any) -> Any:
    """Write the reduced distances from four `rows` to a tile's lanes at `strip[:, at:]`."""

    def double(norm: Norm, tile: Array, points: Array, rows: Any, strip: Array, at: int) -> None:
        zero = splat(0, np.float64, DOUBLE_LANES)
        sums = against_four(norm, tile, points, rows, 0, (zero, zero, zero, zero), None)
        for row in range(4):
            store(strip, (row, at), sums[row])

    def single(norm: Norm, tile: Array, points: Array, rows: Any, strip: Array, at: int) -> None:
        zero = splat(0, np.float32, TILE_LANES)
        for first in range(0, len(tile), SINGLE_TERMS):
            part = points[:, : first + SINGLE_TERMS]
            sums = against_four(norm, tile, part, rows, first, (zero, zero, zero, zero), None)
            for row in range(4):
                lanes = convert(sums[row], np.float64)
                store(
                    strip, (row, at), lanes + load(strip, (row, at), TILE_LANES) if first else lanes
                )

    return single if points.dtype == types.float32 else double


@helper
def unreduced(norm: Norm, on_sphere: bool, reduced: Lanes) -> Lanes:
    """`true_distances`, with a quicker square root."""
    plain = norm.p == 2 and not on_sphere
    return quick_sqrt(reduced) if plain else true_distances(norm, on_sphere, reduced)


@helper
def _finish_cluster(tally: Tally, cluster: int, start: int, stop: int) -> None:
    """Turn into means the totals of some positions, which have now seen the whole of a cluster."""
    size = tally.starts[cluster + 1] - tally.starts[cluster]
    for at in range(u64(start), u64(stop)):
        total, is_own = tally.totals[at], tally.clusters[at] == cluster
        mean = total / max(size - is_own, 1)
        tally.inner[at] = mean if is_own else tally.inner[at]
        tally.outer[at] = tally.outer[at] if is_own else min(tally.outer[at], mean)
        tally.totals[at] = 0


@helper
def _add_row(
    tally: Tally, norm: Norm, on_sphere: bool, position: int, reduced: Array, start: int, stop: int
) -> None:
    """Count the distances from one position to a block: for it, and for the block if that is later."""
    starts, totals, own = tally.starts, tally.totals, tally.clusters[position]
    for cluster in range(tally.clusters[start], tally.clusters[stop - 1] + 1):
        end, sums = min(starts[cluster + 1], stop), splat(0, np.float64, LANES)
        for at in range(max(starts[cluster], start), end, LANES):
            lanes = unreduced(norm, on_sphere, load(reduced, at - start, LANES))
            if at + LANES <= end:
                sums += lanes
                if position < start:
                    store(totals, at, load(totals, at, LANES) + lanes)
            else:
                sums += where(lane_numbers(LANES) < end - at, lanes, 0)
                if position < start:
                    store_first(totals, at, load(totals, at, LANES) + lanes, end - at)
        totals[position] += lane_sum(sums)
        if end == starts[cluster + 1]:
            _finish_cluster(tally, cluster, position, position + 1)
    if position < start and position + 1 == starts[own + 1]:
        _finish_cluster(tally, own, start, stop)


@kernel
def _add_rows(tally: Tally, distances: Array, top: int, start: int, stop: int) -> None:
    for row in range(len(distances)):  # true distances, like Manhattan's, need no root
        _add_row(tally, Manhattan(1.0), False, top + row, distances[row], start, stop)


@kernel
def _visit_tiles(
    first: int,
    last: int,
    both: int,
    size: int,
    points: Array,
    order: Array,
    tiles: Array,
    norm: Norm,
    on_sphere: bool,
    tally: Tally,
    strip: Array,
) -> None:
    end, lanes = len(order) - 1, tiles.shape[2]
    for block in range(both // 2 - last + 1, both // 2 - first + 1):
        start = (both - block) * size
        stop = min(start + size, len(order))
        for four in range(block * size, min((block + 1) * size, len(order)), 4):
            for position in range(four + 4, four + 8):
                prefetch_row(points, order[min(position, end)])
            a, b, c = min(four + 1, end), min(four + 2, end), min(four + 3, end)
            rows = order[four], order[a], order[b], order[c]
            for at in range(start, stop, lanes):
                _measure_four(norm, tiles[at // lanes], points, rows, strip, at - start)
            for position in range(four, min(four + 4, len(order))):
                _add_row(tally, norm, on_sphere, position, strip[position - four], start, stop)
