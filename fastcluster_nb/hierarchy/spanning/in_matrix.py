"""Single linkage of a condensed matrix, by Borůvka's rounds: each reads it once, in order."""

import numpy as np

from ...geometry.distance.condensed import row_offsets
from ...geometry.graph.union_find import find, new_forest, union
from ...runtime.arrays import Array, read_only
from ...runtime.jit import kernel
from ...runtime.simd.access import load, load_first, store
from ...runtime.simd.operations import bits, convert, lane_min, lane_numbers, splat, where
from ...runtime.threads import ALONE
from ..tree.merges import Merges, new_merges, record

LANES = 16


def spanning_edges_of(
    values: Array, count: int, cores: Array | None = None, offsets: Array | None = None
) -> tuple[Array, Array]:
    """Return the edges of a minimum spanning tree, and their lengths, which must be finite.

    No edge is shorter than either of its ends' `cores`. Rows i < j are `values[offsets[i] + j]` apart;
    by default the matrix is condensed.
    """
    floors = np.full(count + LANES, np.inf)  # which also rules out the lanes past the end
    floors[:count] = -np.inf if cores is None else cores
    offsets = row_offsets(count) if offsets is None else offsets
    values, tree = read_only(values), new_merges(count)
    parts = new_forest(np.ones(count, np.bool_))
    while tree.made[0] < count - 1:
        lengths, others = np.full(count + LANES, np.inf), np.zeros(count + LANES, np.int32)
        args = values, offsets, floors, parts, lengths, others
        ALONE.run(_find_nearest, count - 1, len(values), *args)
        _join_parts(parts, lengths, others, np.full(count, -1), tree)
    return tree.ends, tree.heights


@kernel
def _find_nearest(
    first: int,
    last: int,
    values: Array,
    offsets: Array,
    floors: Array,
    parts: Array,
    lengths: Array,
    others: Array,
) -> None:
    """Find each row's nearest in another part. A pair is offered to both of its ends."""
    count = len(offsets)
    for row in range(first, last):
        least, names = splat(lengths[row], np.float64, LANES), splat(others[row], np.int32, LANES)
        for at in range(row + 1, count, LANES):
            columns = lane_numbers(LANES) + at
            lanes = convert(load_first(values, offsets[row] + at, LANES, count - at), np.float64)
            lanes = max(lanes, max(load(floors, at, LANES), floors[row]))
            lanes = where(load(parts, at, LANES) != parts[row], lanes, np.inf)
            least, names = min(least, lanes), where(lanes < least, columns, names)
            known = load(lengths, at, LANES)
            if bits(lanes < known):
                store(lengths, at, min(known, lanes))
                store(others, at, where(lanes < known, row, load(others, at, LANES)))
        lengths[row] = lane_min(least)
        others[row] = lane_min(where(least == lengths[row], names, count))


@kernel
def _join_parts(parts: Array, lengths: Array, others: Array, exits: Array, tree: Merges) -> None:
    """Take each part's shortest way out, and leave every row pointing at its root."""
    for row in range(len(exits)):
        if exits[parts[row]] < 0 or lengths[row] < lengths[exits[parts[row]]]:
            exits[parts[row]] = row
    for row in exits:
        if row >= 0 and find(parts, row) != find(parts, others[row]):
            union(parts, row, others[row])
            record(tree, row, others[row], lengths[row])
    for row in range(len(exits)):
        find(parts, row)
