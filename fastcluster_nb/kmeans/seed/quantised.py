"""Seeding in many dimensions: quantised rows bound every candidate's gain, and the best is measured.

One pass over them marks the rows that each candidate could bring closer. Candidates are
then measured exactly, on their marked rows alone, until no other's bound could beat the best.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import IN_FLIGHT, DenseRows, lookahead, prefetch_row
from ...geometry.distance.exact import squared_distance
from ...geometry.distance.quantised import FLOOR, OFFSET, TINY, scores_of, tile_header
from ...geometry.distance.tiles import as_tiles
from ...runtime.arrays import CACHE_LINE, Array, ceil_div, factor, round_up, u64
from ...runtime.jit import kernel
from ...runtime.simd.access import append, load, load_first, prefetch, store
from ...runtime.simd.operations import bits, convert, fma, lane_numbers, lane_sum, mask_of, splat
from ...runtime.simd.processor import REGISTER_LANES, TILE_LANES
from ...runtime.threads import PerThread, Team
from ..assign.clamped import Codes
from .potential import STRETCH, Potential, Seeder, bring_closer, new_potential

#: Rows in a block: whole stretches, so that blocks write different tallies.
BLOCK = 4 * STRETCH
#: Covers the rounding of a block's float32 sums.
SUM_MARGIN = 1 + 2.0**-16


class Offers(NamedTuple):
    """For each block, the rows that one candidate brings closer, their distances, and the gain."""

    rows: Array
    squares: Array
    counts: Array
    gains: Array


class Scratch(NamedTuple):
    """The quantised candidates, their numbers among those, and their gains in each lane."""

    words: Array
    slots: Array
    sums: Array


def _new_scratch(words: Array, slots: int) -> Scratch:
    candidates = np.empty((slots, words.shape[1]), words.dtype)
    sums = np.empty((slots, TILE_LANES), np.float32)
    return Scratch(candidates, np.arange(slots, dtype=np.int32), sums)


class QuantisedSeeder(Seeder):
    """Every pass reads all rows, so it keeps them as tiles, with one spare row."""

    def __init__(self, X: DenseRows, codes: Codes, weights: Array, trials: int, team: Team) -> None:
        self._X, self._codes, self._team, self._seeds = X, codes, team, 0
        count, slots = X.shape[0], round_up(trials, 4)
        blocks = ceil_div(count, BLOCK)
        self.potential = new_potential(count, weights)
        self._heaviest = float(weights.max()) if weights.size else 1.0
        self._candidates = np.empty(slots, np.int32)
        self._marks = np.empty((slots, ceil_div(count, TILE_LANES)), np.int64)
        self._ceilings = np.empty((blocks, slots))
        rows = np.empty((blocks, BLOCK + REGISTER_LANES), np.int32)
        squares = np.empty((blocks, BLOCK))
        self._offers = Offers(rows, squares, np.empty(blocks, np.int64), np.empty(blocks))
        self._scratch = PerThread(_new_scratch, codes.words, slots)
        self._tiles = as_tiles(codes.words[: count + 1], TILE_LANES, team, codes.words.dtype)

    def add_best(self, candidates: Array) -> int:
        self._seeds += 1
        ceilings = self._bound_gains(candidates)
        trials = sorted(range(len(candidates)), key=ceilings.__getitem__, reverse=True)
        best = measured = trials[0]
        record = self._measure(best)
        for trial in trials[1:]:
            if ceilings[trial] >= record:
                measured, gain = trial, self._measure(trial)
                if (gain, -trial) > (record, -best):
                    best, record = trial, gain
        if measured != best:
            self._measure(best)
        cost = 10 * int(self._offers.counts.sum())
        self._team.run(_accept, len(self._ceilings), cost, self._offers, self.potential)
        return int(candidates[best])

    def _bound_gains(self, candidates: Array) -> list[float]:
        tiles, unit = self._tiles, self._codes.frame.scale**2
        self._candidates[len(candidates) :] = self.potential.rows  # a spare row
        self._candidates[: len(candidates)] = candidates
        marks, ceilings = self._marks, self._ceilings
        args = tiles, unit, self._heaviest, self.potential, self._candidates, marks, ceilings
        self._team.run(_bound, len(ceilings), 0.1 * tiles.size, *args, scratch=self._scratch)
        return list(ceilings.sum(axis=0).tolist())

    def _measure(self, trial: int) -> float:
        cost = (self._X.size + 20 * self.potential.rows) / self._seeds
        candidate = int(self._candidates[trial])
        args = self._X, candidate, self._marks[trial], self.potential, self._offers
        self._team.run(_make_offers, len(self._ceilings), cost, *args)
        return float(self._offers.gains.sum())


@kernel
def _bound(
    first: int,
    last: int,
    tiles: Array,
    unit: float,
    heaviest: float,
    potential: Potential,
    candidates: Array,
    marks: Array,
    ceilings: Array,
    scratch: Scratch,
) -> None:
    count, sums = potential.rows, scratch.sums
    for slot, row in enumerate(candidates):
        for word in range(tiles.shape[1]):
            scratch.words[slot, word] = tiles[row // TILE_LANES, word, row % TILE_LANES]
    for block in range(first, last):
        for trial in range(len(candidates)):
            store(sums, (trial, 0), splat(0, np.float32, TILE_LANES))
        for at in range(block * BLOCK, min(count, (block + 1) * BLOCK), TILE_LANES):
            number = u64(at) // u64(TILE_LANES)
            tile = tiles[number]
            for line in range(0, 4 * TILE_LANES * (OFFSET + 1), CACHE_LINE):
                prefetch(tile, (0, 0), IN_FLIGHT + line)
            closest = load(potential.closest, at, TILE_LANES)
            reach = convert(closest * (unit * SUM_MARGIN), np.float32)
            for line in range(0, 8 * TILE_LANES, CACHE_LINE):
                prefetch(potential.closest, at + 4 * TILE_LANES, line)
            limit = reach - tile_header(tile, FLOOR)
            weights = splat(1, np.float32, TILE_LANES)
            if potential.weights.size:
                shares = load_first(potential.weights, at, TILE_LANES, count - at) * (1 / heaviest)
                weights = convert(max(shares, TINY), np.float32)
            for slot in range(0, len(candidates), 4):
                scores = scores_of(tile, scratch.words, scratch.slots, slot, IN_FLIGHT)
                for step in range(4):
                    trial = slot + step
                    marks[trial, number] = bits(scores[step] < limit)
                    gains = max(limit - scores[step], 0)
                    store(sums, (trial, 0), fma(gains, weights, load(sums, (trial, 0), TILE_LANES)))
        for trial in range(len(candidates)):
            total = np.float64(lane_sum(load(sums, (trial, 0), TILE_LANES)))
            ceilings[block, trial] = (total * SUM_MARGIN + TINY) * heaviest / unit


@kernel
def _make_offers(
    first: int,
    last: int,
    X: DenseRows,
    candidate: int,
    marks: Array,
    potential: Potential,
    offers: Offers,
) -> None:
    distance = lookahead(X.values)
    for block in range(first, last):
        rows, base, marked = offers.rows[block], block * BLOCK, 0
        for at in range(0, min(BLOCK, potential.rows - base), REGISTER_LANES):
            mask = mask_of(marks[(base + at) // TILE_LANES] >> (at % TILE_LANES), REGISTER_LANES)
            marked += append(rows, marked, lane_numbers(REGISTER_LANES) + at, mask)
        kept, gain = 0, 0.0
        for at in range(-distance, marked):
            if at + distance < marked:
                prefetch_row(X.values, base + rows[at + distance])
                prefetch(potential.closest, base + rows[at + distance], 0)
            if at < 0:
                continue
            row = base + rows[at]
            square, closest = squared_distance(X, row, X, candidate), potential.closest[u64(row)]
            if square < closest:
                rows[kept], offers.squares[block, kept] = rows[at], square
                kept, gain = kept + 1, gain + (closest - square) * factor(potential.weights, row)
        offers.counts[block], offers.gains[block] = kept, gain


@kernel
def _accept(first: int, last: int, offers: Offers, potential: Potential) -> None:
    for block in range(first, last):
        for at in range(offers.counts[block]):
            row = block * BLOCK + offers.rows[block, at]
            bring_closer(potential, 0, row, row, offers.squares[block, at])
