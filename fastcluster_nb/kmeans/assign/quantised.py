"""Assignment in many dimensions, in three ever dearer steps, each for the rows that the last left.

Bounds carried over from the last pass clear most rows. Screening the doubtful ones, in quantised
form, gives them a label and new bounds. The few that are doubtful still are reranked exactly.
"""

from functools import cached_property

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.quantised import empty_words
from ...geometry.search.visit import sweep_ns
from ...runtime.arrays import Array, round_up, u32
from ...runtime.jit import kernel
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import LONGEST_PIECE_NS, SHORTEST_PIECE_NS, PerThread, Team
from .bounds import (
    Bounds,
    Drift,
    group_centres,
    list_doubtful,
    loosen,
    measure_drift,
    unknown_bounds,
)
from .clamped import Codes
from .direct import DirectAssigner, direct_ns
from .rerank import rerank
from .screen import Centres, Scratch, new_scratch, screen

#: Rows in a block: enough to fill tiles from one group's doubters. Not a power of two, which would
#: put all of a row's lower bounds in one cache set.
BLOCK = 95 * 64
#: Screening a group must outweigh gathering its rows: it has this many centres and words at least.
GROUP_CENTRES, GROUP_WORDS = 32, 512
#: While groups are this few, or one to so many words of a row, their bounds cost so little that half
#: as many centres will do.
FEW_GROUPS, WORDS_PER_BOUND = 16, 3
#: Nanoseconds for one exact distance, before its columns.
EXACT_NS = 12


def _group_count(X: DenseRows, words: Array, clusters: int) -> int:
    """As many groups as pay, within 1.25 float32 copies of the data and 64 bytes a row."""
    room = (5 * X.shape[1] + 64 - 4 * words.shape[1]) // 4
    few = max(FEW_GROUPS, words.shape[1] // WORDS_PER_BOUND)
    sized = max(clusters // GROUP_CENTRES, min(2 * clusters // GROUP_CENTRES, few))
    return max(1, min(room, sized, clusters * words.shape[1] // GROUP_WORDS))


class QuantisedAssigner:
    """Quantised rows are `too_coarse` once reranking costs more than all distances would."""

    def __init__(self, X: DenseRows, codes: Codes, centres: Array, once: bool, team: Team) -> None:
        self._X, self._codes, self._team = X, codes, team
        count, clusters, words = X.shape[0], len(centres), codes.words
        groups = group_centres(centres, 1 if once else _group_count(X, words, clusters))
        group_count = len(groups.members)
        drift = Drift(np.empty(clusters, np.float32), np.empty(group_count, np.float32))
        self._centres = Centres(
            dense_rows(centres), empty_words(clusters, words.shape[1], words.dtype), groups, drift
        )
        row_ns = 3 + sweep_ns(words, clusters)
        pieces = min(8, 1 + count * row_ns // (2 * SHORTEST_PIECE_NS))
        block = round_up(
            int(min(BLOCK, 1 + count // pieces, 1 + LONGEST_PIECE_NS / row_ns)), TILE_LANES
        )
        self._bounds = unknown_bounds(count, block, group_count)
        self._labels = self._bounds.labels.reshape(-1)[:count]
        self._scratch = PerThread(new_scratch, words, block, group_count)
        self._cost = count * row_ns
        self._measured = np.zeros(len(self._bounds.upper), np.int64)
        self._most_measured = direct_ns(X, clusters) / (EXACT_NS + 0.1 * X.shape[1])
        self.too_coarse = False

    @cached_property
    def _direct(self) -> DirectAssigner:
        return DirectAssigner(self._X, self._team)

    def __call__(self, centres: Array) -> Array:
        if self.too_coarse:
            return self._direct(centres)
        old, frame = self._centres, self._codes.frame
        new = self._centres = Centres(dense_rows(centres), *old[1:])
        measure_drift(old.rows, new.rows, frame.scale, new.groups, new.drift)
        self._codes.fill(new.words, new.rows, self._team)
        many, blocks = max(1, len(new.drift.groups) // 2), len(self._measured)
        args = self._X, self._codes.words, frame.scale, new, self._bounds, many, self._measured
        self._team.run(_assign, blocks, self._cost, *args, scratch=self._scratch)
        self.too_coarse = bool(self._measured.sum() > self._most_measured)
        return self._labels


@kernel
def _assign(
    first: int,
    last: int,
    X: DenseRows,
    words: Array,
    scale: float,
    centres: Centres,
    everyone: Bounds,
    many: int,
    measured: Array,
    scratch: Scratch,
) -> None:
    group_of, group_count, size = centres.groups.of, len(centres.groups.members), len(scratch.reach)
    for block in range(first, last):
        bounds, base = (
            Bounds(everyone.labels[block], everyone.upper[block], everyone.lower[block]),
            block * size,
        )
        count, narrow = loosen(
            bounds, centres.drift, many, scratch.rows, scratch.doubters, scratch.reach
        )
        for at in range(narrow):  # screening forgets a row's centre, so it must meet it again
            row = u32(scratch.doubters[at])
            bounds.lower[u32(group_of[u32(bounds.labels[row])]), row] = 0
            scratch.nearest[row] = np.inf
        # A row with many doubtful groups meets all groups in one tile (group -1). The others
        # join a tile for each of their doubtful groups.
        for group in range(-1, group_count if narrow else 0):
            start, stop = (0, group_count) if group < 0 else (group, group + 1)
            if group >= 0:
                count = list_doubtful(bounds.lower, start, stop, scratch.reach, scratch.rows)
            screen(words, base, count, centres, start, stop, bounds, scratch)
        for at in range(narrow):
            row = u32(scratch.doubters[at])
            bounds.lower[u32(group_of[u32(bounds.labels[row])]), row] = scratch.runner_up[row]
        measured[block] = rerank(X, words, base, scale, centres, bounds, scratch)
