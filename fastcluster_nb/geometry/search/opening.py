"""A bound on each query's k-th distance from sketches alone, so that a search need not begin at infinity.

Without it, a search measures and lists about k ln(n / k) rows that it drops again. A sample is dealt
into groups; if k groups each have a row within some distance, then so do k rows.
"""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import helper
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import reinterpret, splat, where
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from ..distance.quantised import FAR, FLOOR, SLACK, header, scores_of, tile_header

#: With this many, the k nearest seldom share a group. Rows are scored in fours, so it is a multiple of four.
GROUPS_PER_NEIGHBOUR = 4
#: Scoring this many rows costs about what measuring and listing one does.
ROWS_PER_NEIGHBOUR = 64
#: The bound is found in its exponent and the first digits of its fraction; this many bits are left over.
SPARE_BITS = 13


def spread_sample(count: int, k: int) -> Array:
    """Return distinct rows from all over the data, in fours."""
    size = min(count, ROWS_PER_NEIGHBOUR * k) // 4 * 4
    return (np.arange(size) * count // max(size, 1)).astype(np.int32)


def new_minima(k: int) -> Array:
    """Return room for each group's least distance to each lane."""
    return np.empty((GROUPS_PER_NEIGHBOUR * k, TILE_LANES), np.float32)


@helper
def kth_bound(tile: Array, words: Array, sample: Array, k: int, minima: Array) -> Lanes:
    """Return a square, in the sketches' unit, that each lane's k-th nearest is well within."""
    for group in range(len(minima)):
        store(minima, (group, 0), splat(np.inf, np.float32, TILE_LANES))
    own = tile_header(tile, FLOOR) + tile_header(tile, SLACK) * 2
    for at in range(0, len(sample), 4):
        scores = scores_of(tile, words, sample, at, None)
        for step in range(4):
            high = scores[step] + own + np.float32(2) * header(words, sample[at + step], SLACK)
            place = at % len(minima) + step, 0
            store(minima, place, min(load(minima, place, TILE_LANES), high))
    # Positive floats are ordered as their bits are, so the k-th least is built from the top bit down.
    below, bit = splat(0, np.int32, TILE_LANES), 30
    while bit >= SPARE_BITS:
        trial, within = below + (1 << bit), splat(0, np.int32, TILE_LANES)
        for group in range(len(minima)):
            least = reinterpret(load(minima, (group, 0), TILE_LANES), np.int32)
            within = where(least < trial, within + 1, within)
        below, bit = where(within < k, trial, below), bit - 1
    bound = reinterpret(below + (2 << SPARE_BITS), np.float32)
    return where(bound < FAR, bound, np.inf)
