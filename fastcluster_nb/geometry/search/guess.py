"""A guess at each query's k-th distance from a sample, so that a search need not begin at infinity.

Without one, a search lists about k ln(n / k) rows that it drops again. The guess is seldom too
small, and a query for which it is searches again. The sample is dealt into groups: if j groups
each have a row within some distance, then so do j rows. That needs no list, only a minimum in
each lane.
"""

import math
from typing import Any

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div
from ...runtime.jit import kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import reinterpret, splat, where
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import PerThread, Team
from ..distance.quantised import FAR, FLOOR, SLACK, header, scores_of, tile_header
from ..distance.tiles import empty_tile, fill_tile
from .visit import Side, sweep_ns

#: With this many, the nearest seldom share a group. Rows are scored in fours, and so are groups.
GROUPS_PER_RANK = 4
#: What a larger sample may cost for each neighbour that it spares the search.
SPARED_NS = 4
#: The guess allows for this many standard deviations of the sample's share of the k nearest.
DEVIATIONS = 2.5
#: A guess is found in its exponent and the first digits of its fraction; this many bits are left over.
SPARE_BITS = 13


def lower_guesses(
    queries: Side,
    asking: int,
    rows: Side,
    count: int,
    unit: float,
    k: int,
    guesses: Array,
    team: Team,
) -> None:
    """Lower the `guesses` of the first `asking` queries to what `count` rows suggest."""
    size = min(count, math.isqrt(int(SPARED_NS * count * k / sweep_ns(rows.words, 1)))) // 4 * 4
    expected = k * size / max(count, 1)
    rank = min(k, 2 + math.ceil(expected + DEVIATIONS * math.sqrt(expected)))  # one may be itself
    if size >= rank and count >= k:
        steps = (
            np.arange(size + 1) * count // size
        )  # one from each stretch, so that no period fools it
        sample = rows.places[np.random.default_rng(0).integers(steps[:-1], steps[1:])]
        minima = GROUPS_PER_RANK * rank, TILE_LANES
        scratch = PerThread(lambda: (empty_tile(rows.words), aligned_empty(minima, np.float32)))
        args = queries, asking, rows.words, sample, rank, unit, guesses
        cost = sweep_ns(rows.words, asking * size)
        team.run(_guess, ceil_div(asking, TILE_LANES), cost, *args, scratch=scratch)


@kernel
def _guess(
    first: int,
    last: int,
    queries: Side,
    asking: int,
    words: Array,
    sample: Array,
    rank: int,
    unit: float,
    guesses: Array,
    scratch: Any,
) -> None:
    tile, minima = scratch
    for base in range(first * TILE_LANES, last * TILE_LANES, TILE_LANES):
        fill_tile(tile, queries.words, 0, queries.places, base)
        for group in range(len(minima)):
            store(minima, (group, 0), splat(np.inf, np.float32, TILE_LANES))
        own, group = tile_header(tile, FLOOR) + tile_header(tile, SLACK) * 2, 0
        for at in range(0, len(sample), 4):
            scores = scores_of(tile, words, sample, at, None)
            for step in range(4):
                high = scores[step] + own + np.float32(2) * header(words, sample[at + step], SLACK)
                store(
                    minima,
                    (group + step, 0),
                    min(load(minima, (group + step, 0), TILE_LANES), high),
                )
            group = 0 if group + 4 == len(minima) else group + 4
        # Positive floats are ordered as their bits are, so a rank's value is built from the top bit down.
        below = splat(0, np.int32, TILE_LANES)
        for bit in range(30, SPARE_BITS - 1, -1):
            trial, within = below + (1 << bit), splat(0, np.int32, TILE_LANES)
            for group in range(len(minima)):
                least = reinterpret(load(minima, (group, 0), TILE_LANES), np.int32)
                within = where(least < trial, within + 1, within)
            below = where(within < rank, trial, below)
        store(minima, (0, 0), reinterpret(below + (2 << SPARE_BITS), np.float32))
        for lane in range(min(TILE_LANES, asking - base)):
            if minima[0, lane] < FAR:
                query = queries.names[base + lane]
                guesses[query] = min(guesses[query], minima[0, lane] / unit)
