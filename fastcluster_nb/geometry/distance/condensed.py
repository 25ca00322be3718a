"""The condensed matrix: slots i < j have `values[offsets[i] + j]`."""

import numpy as np

from ...runtime.arrays import Array, ceil_div, u64
from ...runtime.jit import kernel
from ...runtime.memory import available_bytes, fits
from ...runtime.simd.access import store, store_first
from ...runtime.threads import PerThread, Team
from ..spaces.space import Space
from .norms import Norm, true_distances
from .pairwise import BATCH
from .tiles import DOUBLE_LANES, as_tiles, reduced_to_four

#: Blocks come in this many bands of rows, so that little of the lower triangle is computed. Bands
#: of fewer rows would not repay a call.
BANDS, LEAST_BAND = 16, 64


def row_offsets(count: int) -> Array:
    slots = np.arange(count)
    return np.asarray(slots * (2 * count - slots - 3) // 2 - 1)


def matrix_bytes(count: int) -> int:
    return 4 * count * (count - 1)


def check_matrix_fits(count: int) -> None:
    if not fits(matrix_bytes(count)):
        raise MemoryError(
            f"The distance matrix of {count:,} rows needs {matrix_bytes(count) / 1e9:,.1f} GB, and "
            f"{available_bytes() / 1e9:,.1f} GB is available. Single linkage needs no such matrix, nor on "
            "dense rows do Ward, centroid and median, or average linkage under cosine."
        )


def empty_condensed(count: int) -> Array:
    check_matrix_fits(count)
    return np.empty(count * (count - 1) // 2)


def condensed_from_blocks(space: Space, team: Team) -> Array:
    """Return the true distances of any space."""
    count = space.count
    values, offsets, rows = empty_condensed(count), row_offsets(count), np.arange(count)
    step = max(LEAST_BAND, count // BANDS)
    with team.stage("Distances", space.pair_ns * len(values)):
        for first in range(0, count, step):
            for some, block in space.blocks(rows[first : first + step], rows[first:], team):
                for row, distances in zip(some, block, strict=True):
                    start = offsets[row] + row + 1
                    values[start : offsets[row] + count] = distances[row + 1 - first :]
    return values


def condensed_from_points(
    points: Array, norm: Norm, team: Team, rooted: bool = False, on_sphere: bool = False
) -> Array:
    """Measure float64 points: reduced distances, or if `rooted` true ones."""
    count, values = len(points), empty_condensed(len(points))
    args = points, as_tiles(points, DOUBLE_LANES, team), norm, rooted, on_sphere, row_offsets(count)
    cost, spill = count**2 * (0.5 + 0.03 * points.shape[1]), PerThread(np.empty, DOUBLE_LANES)
    with team.stage("Distances", cost):
        team.run(_measure, ceil_div(count, BATCH), cost, *args, values, scratch=spill)
    return values


@kernel
def _measure(
    first: int,
    last: int,
    points: Array,
    tiles: Array,
    norm: Norm,
    rooted: bool,
    on_sphere: bool,
    offsets: Array,
    values: Array,
    spill: Array,
) -> None:
    count = len(points)
    for band in range(first * BATCH, last * BATCH, BATCH):
        for at in range(band, count, DOUBLE_LANES):
            for four in range(band, min(band + BATCH, at + DOUBLE_LANES, count), 4):
                reduced = reduced_to_four(norm, tiles[at // DOUBLE_LANES], points, four)
                for row in range(four, min(four + 4, count)):
                    lanes = reduced[row - four]
                    lanes = true_distances(norm, on_sphere, lanes) if rooted else lanes
                    if row < at:
                        store_first(values, offsets[row] + at, lanes, count - at)
                        continue
                    store(spill, 0, lanes)
                    for other in range(row + 1, min(at + DOUBLE_LANES, count)):
                        values[u64(offsets[row] + other)] = spill[u64(other - at)]
