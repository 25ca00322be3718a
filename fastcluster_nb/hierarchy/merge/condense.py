"""The matrix of complete or average linkage between all clusters, from one look at each pair."""

import numpy as np

from ...geometry.distance.condensed import empty_condensed, row_offsets
from ...geometry.distance.norms import Point, narrow_distances, true_distances
from ...geometry.search.kdtree import RUN
from ...runtime.arrays import Array, aligned_empty, ceil_div, u64
from ...runtime.jit import kernel
from ...runtime.simd.access import store
from ...runtime.simd.operations import splat
from ...runtime.threads import PerThread, Team
from .members import Members
from .methods import COMPLETE

#: Clusters whose rows are filled together, so that the others' points are read once for them all.
BAND = 16
#: Points that all bands pass before any goes on. They stay in the cache, and even a band with a
#: huge cluster is done with them soon enough for Ctrl-C.
STRETCH = 128 * RUN


def condensed_from_members(members: Members, team: Team) -> Array:
    """The members must lie one cluster after another, as `regrouped` leaves them."""
    count, points = len(members.sizes), int(members.used[0])
    values, sums = empty_condensed(count), PerThread(aligned_empty, (1, RUN), np.float64)
    owners = np.repeat(np.arange(count), members.sizes)
    pair_ns = 0.2 + 0.03 * len(members.columns)
    args = members, owners, row_offsets(count), values
    with team.stage("Distances", pair_ns * points * (points + STRETCH) / 2):
        for start in range(0, points, STRETCH):
            stop = min(start + STRETCH, points)
            bands, cost = ceil_div(int(owners[stop - 1]) + 1, BAND), pair_ns * stop * (stop - start)
            team.run(_fill, bands, cost, start, stop, *args, scratch=sums)
    return values


@kernel
def _fill(
    first: int,
    last: int,
    start: int,
    stop: int,
    members: Members,
    owners: Array,
    offsets: Array,
    values: Array,
    sums: Array,
) -> None:
    count, zero = len(offsets), splat(0, np.float64, RUN)
    complete = members.search.centroids.method == COMPLETE
    norm, columns = members.search.norm, members.columns
    for band in range(first * BAND, last * BAND, BAND):
        for at in range(max(members.starts[band] // RUN * RUN, start), stop, RUN):
            for slot in range(band, min(count, band + BAND)):
                total, end = zero, members.starts[slot] + members.sizes[slot]
                if end >= at + RUN:  # its own points, or those of earlier clusters
                    break
                for point in range(members.starts[slot], end):
                    reduced = narrow_distances(norm, columns, at, Point(columns.T, point), zero)
                    if complete:
                        total = max(total, reduced)
                    else:
                        distances = true_distances(norm, members.on_sphere, reduced)
                        total = total + distances * members.shares[u64(point)]
                store(sums, (0, 0), total)
                for position in range(max(at, end), min(at + RUN, stop)):
                    other, value = owners[u64(position)], sums[0, u64(position - at)]
                    entry = u64(offsets[slot] + other)
                    so_far = 0.0 if position == members.starts[u64(other)] else values[entry]
                    if complete:
                        values[entry] = max(so_far, value)
                    else:
                        values[entry] = so_far + value * members.shares[u64(position)]
