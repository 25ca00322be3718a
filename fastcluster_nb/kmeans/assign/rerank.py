"""Reranking: exact distances decide the rows that screening leaves in doubt."""

import numpy as np

from ...geometry.data.rows import DenseRows, lookahead, prefetch_row
from ...geometry.distance.exact import squared_distance
from ...geometry.distance.quantised import FLOOR, scores_of, tile_header
from ...geometry.distance.tiles import fill_tile
from ...runtime.arrays import Array
from ...runtime.jit import helper
from ...runtime.simd.access import gather, load, store
from ...runtime.simd.operations import bits, lane_numbers, lowest_bit, splat, where
from ...runtime.simd.processor import TILE_LANES
from .bounds import (
    CEILING,
    UP,
    Bounds,
    above,
    below,
    list_doubtful,
)
from .screen import NEAREST, Centres, Scratch, root


@helper
def _challenge(
    X: DenseRows,
    base: int,
    row: int,
    rival: int,
    scale: float,
    centres: Centres,
    bounds: Bounds,
    exact: Array,
) -> None:
    """Give the row to the nearer of its centre and `rival`; the loser bounds its group from below."""
    loser, square = rival, squared_distance(X, base + row, centres.rows, rival)
    if square < exact[row] or (square == exact[row] and rival < bounds.labels[row]):
        bounds.upper[row] = above(square, scale)
        loser, bounds.labels[row] = bounds.labels[row], rival
        square, exact[row] = exact[row], square
    group = centres.groups.of[loser]
    bounds.lower[group, row] = min(bounds.lower[group, row], below(square, scale))


@helper
def rerank(
    X: DenseRows,
    words: Array,
    base: int,
    scale: float,
    centres: Centres,
    bounds: Bounds,
    scratch: Scratch,
) -> int:
    """Measure each doubtful row against every centre that screening cannot rule out; count how often."""
    rows, groups = scratch.rows, centres.groups
    count = list_doubtful(bounds.lower, 0, len(groups.members), bounds.upper, rows)
    if not count:
        return 0
    measured = count
    ahead = lookahead(X.values)
    for at in range(count):
        for later in range(at + ahead if at else 0, min(at + ahead + 1, count)):
            prefetch_row(X.values, base + rows[later])
        row = rows[at]
        scratch.exact[row] = squared_distance(X, base + row, centres.rows, bounds.labels[row])
        bounds.upper[row] = above(scratch.exact[row], scale)
    for group in range(len(groups.members)):
        members, lower = groups.members[group], bounds.lower[group]
        count = list_doubtful(bounds.lower, group, group + 1, bounds.upper, rows)
        store(rows, count, splat(0, np.int32, TILE_LANES))
        for at in range(0, count, TILE_LANES):
            fill_tile(scratch.tile, words, base, rows, at)
            upper = gather(bounds.upper, 0, load(rows, at, TILE_LANES))
            limit = where(lane_numbers(TILE_LANES) < count - at, upper * upper * UP, -np.inf)
            rest = splat(CEILING * CEILING, np.float32, TILE_LANES)
            for lane in range(min(TILE_LANES, count - at)):
                lower[rows[at + lane]] = CEILING
            for slot in range(0, len(members), 4):
                scores = scores_of(scratch.tile, centres.words, members, slot, None)
                for step in range(4):
                    low = scores[step] + tile_header(scratch.tile, FLOOR)
                    rest = where(low <= limit, rest, min(rest, low))
                    rival, near = members[slot + step], bits(low <= limit)
                    while near and rival < len(groups.of):
                        row, near = rows[at + lowest_bit(near)], near & (near - 1)
                        if rival != bounds.labels[row]:
                            measured += 1
                            _challenge(X, base, row, rival, scale, centres, bounds, scratch.exact)
            store(scratch.found, (NEAREST, 0), root(rest))
            for lane in range(min(TILE_LANES, count - at)):
                lower[rows[at + lane]] = min(lower[rows[at + lane]], scratch.found[NEAREST, lane])
    return measured
