"""Brute force: sharing out all pairs of rows, so that a visitor meets those within its reach.

`task(first, last, pairs, visitor, scratch)` is the visitor's kernel, which calls `visit`. No two
threads work on one query at a time, nor in a mutual sweep on one row, and each meets its pairs in
an order that threads do not change. So visitors need no atomic operations.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...runtime.arrays import Array, ceil_div, round_up
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import ALONE, PerThread, Team
from ..spaces.dense import DenseSpace
from ..spaces.space import Space, as_names
from .crowds import Level, Reaches, mark_interiors, quantise_levels
from .guess import lower_guesses
from .visit import Block, Judge, Side, Tiles, block_scratch, sweep_ns, tile_scratch

#: A mutual sweep cuts its rows into bands of at most this many, which stay in a core's cache; but
#: for the threads' sake into `LEAST_BANDS`, if those are not too short to repay their tiles.
BAND_ROWS, LEAST_BANDS, SHORTEST_BAND = 1024, 16, 256
#: Bands are cut at multiples of this on every processor.
BAND_STEP = 64
#: Rows that all the queries pass before any goes on: they stay in the shared cache.
SPAN_ROWS = 16_384
#: The distances in one block, and the queries that take them together.
BLOCK_DISTANCES, BLOCK_QUERIES = 2**18, 256
NO_GROUPS = np.empty(0, np.int32)


class Visit(NamedTuple):
    """A visitor with its kernel, the title of its progress bar, and the `spare` room that it needs.

    A pair of rows with equal entries in `groups` may be left out. A visitor that gives its
    `reaches` is spared the interiors of crowds.
    """

    task: Callable[..., None]
    visitor: Any
    title: str
    spare: int = 0
    groups: Array = NO_GROUPS
    reaches: Reaches | None = None


def _mutual_rounds(count: int) -> Iterator[Array]:
    """Yield jobs that cover each pair once. In round r, band b meets band b XOR r, and no other."""
    wanted = max(ceil_div(count, BAND_ROWS), min(LEAST_BANDS, count // SHORTEST_BAND), 1)
    bands = np.arange(2 ** (wanted - 1).bit_length())
    steps = np.arange(len(bands) + 1) * ceil_div(count, BAND_STEP) // len(bands)
    edges = np.minimum(steps * BAND_STEP, count)
    for turn in bands:
        late = bands[bands >= bands ^ turn]
        early = late ^ turn
        yield np.column_stack([edges[late], edges[late + 1], edges[early], edges[early + 1]])


def _one_way_rounds(queries: int, rows: int, together: int) -> Iterator[Array]:
    jobs = np.empty((ceil_div(queries, together), 4), np.int64)
    jobs[:, 0] = np.arange(0, queries, together)
    jobs[:, 1] = np.minimum(jobs[:, 0] + together, queries)
    for begin in range(0, rows if queries else 0, SPAN_ROWS):
        jobs[:, 2:] = begin, min(begin + SPAN_ROWS, rows)
        yield jobs


def _pairs_in(jobs: Array, mutual: bool) -> float:
    sizes = (jobs[:, 1] - jobs[:, 0]) @ (jobs[:, 3] - jobs[:, 2])
    return float(sizes / 2 if mutual and jobs[0, 0] == jobs[0, 2] else sizes)


class Sweep(ABC):
    """The rows of a space, ready to be swept."""

    space: Space
    #: About how long one pair takes.
    pair_ns: float

    @abstractmethod
    def judge(self, asking: Any) -> Judge | None:
        """Return what `exactly` needs for queries from the space `asking`."""

    @abstractmethod
    def each_pair(self, visit: Visit, rows: Array, team: Team, in_order: bool = False) -> None:
        """Sweep every two of `rows` once. Unless `in_order`, they may be rearranged."""

    @abstractmethod
    def against(self, visit: Visit, asking: Any, queries: Array, rows: Array, team: Team) -> None:
        """Sweep the `queries` rows of the space `asking` against `rows`."""

    def guess_kth(self, asking: Any, queries: Array, rows: Array, k: int, team: Team) -> Array:
        """Return for each row of `asking` a reduced distance that its k-th nearest is likely within."""
        return np.full(asking.count, np.inf)


class TileSweep(Sweep):
    """Euclidean distance, bounded by products of quantised rows."""

    space: DenseSpace

    def __init__(self, space: DenseSpace, team: Team) -> None:
        self.space = space
        self._asked: WeakKeyDictionary[Space, Level] = WeakKeyDictionary()
        self._top = quantise_levels(space.rows, np.arange(space.count, dtype=np.int32), team)
        self.levels, self.pair_ns = self._top.flattened(), sweep_ns(self._top.quantised.words, 1)

    def judge(self, asking: DenseSpace) -> Judge:
        return Judge(asking.rows, self.space.rows)

    def each_pair(self, visit: Visit, rows: Array, team: Team, in_order: bool = False) -> None:
        sides = list(_sides(self._top, rows, in_order))
        for level, side in zip(self.levels, sides, strict=True):
            if visit.reaches and level.inner:
                mark_interiors(self.space.rows, level, *side, visit.reaches, team)
        self._run(visit, self.judge(self.space), sides, sides, team)

    def against(
        self,
        visit: Visit,
        asking: DenseSpace,
        queries: Array,
        rows: Array,
        team: Team,
        in_order: bool = False,
    ) -> None:
        """With `in_order`, each job meets its `rows` in the order given."""
        sides = self._query_sides(asking, queries, team), list(_sides(self._top, rows, in_order))
        self._run(visit, self.judge(asking), *sides, team)

    def guess_kth(
        self, asking: DenseSpace, queries: Array, rows: Array, k: int, team: Team
    ) -> Array:
        guesses, sides = np.full(asking.count, np.inf), _sides(self._top, rows, False)
        if len(queries) >= TILE_LANES:
            asked = self._query_sides(asking, queries, team)
            for level, near, far in zip(self.levels, asked, sides, strict=True):
                lower_guesses(*near, *far, level.quantised.frame.scale**2, k, guesses, team)
        return guesses

    def _query_sides(
        self, asking: DenseSpace, queries: Array, team: Team
    ) -> list[tuple[Side, int]]:
        top = self._top if asking is self.space else self._asked.get(asking)
        if top is None:
            names = np.arange(asking.count, dtype=np.int32)
            top = self._asked[asking] = quantise_levels(asking.rows, names, team, self._top)
        return list(_sides(top, queries, False))

    def _run(
        self,
        visit: Visit,
        judge: Judge,
        queries: list[tuple[Side, int]],
        rows: list[tuple[Side, int]],
        team: Team,
    ) -> None:
        mutual = queries is rows
        levels = list(zip(self.levels, queries, rows, strict=True))
        cost = sum(sweep_ns(side.words, m * n) for _, (side, m), (_, n) in levels) / (1 + mutual)
        with team.stage(visit.title, cost):
            for level, (asking, m), (asked, n) in levels[::-1]:  # crowds hold the nearest pairs
                scratch = PerThread(tile_scratch, asked.words, visit.spare)
                unit = level.quantised.frame.scale**2
                for jobs in _mutual_rounds(n) if mutual else _one_way_rounds(m, n, TILE_LANES):
                    tiles = Tiles(asking, asked, judge, unit, mutual, visit.groups, jobs)
                    cost = sweep_ns(asked.words, _pairs_in(jobs, mutual))
                    team.run(visit.task, len(jobs), cost, tiles, visit.visitor, scratch=scratch)


def _sides(level: Level, places: Array, in_order: bool) -> Iterator[tuple[Side, int]]:
    """For a level and all inside it, yield the slots of the rows at `places`, and their number."""
    crowds = level.crowds[places] if level.inner else NO_GROUPS
    if level.inner and not in_order:  # whole tiles of one crowd are then skipped
        order = crowds.argsort(stable=True)
        places, crowds = places[order], crowds[order]
    count, padded = len(places), round_up(len(places) + 1, TILE_LANES)
    slots = np.zeros((3, padded), np.int32)
    slots[0], slots[0, :count], slots[1, :count] = len(level.names), places, level.names[places]
    slots[1, count:], slots[2, : len(crowds)] = slots[1, count - 1], crowds
    yield (
        Side(level.quantised.words, slots[0], slots[1], slots[2] if level.inner else crowds),
        count,
    )
    for crowd, inner in enumerate(level.inner):
        yield from _sides(
            inner, inner.names.searchsorted(slots[1, :count][crowds == crowd]), in_order
        )


class BlockSweep(Sweep):
    """Any distance, measured a block at a time."""

    def __init__(self, space: Space) -> None:
        self.space, self.pair_ns = space, space.pair_ns

    def judge(self, asking: Space) -> None:
        return None

    def each_pair(self, visit: Visit, rows: Array, team: Team, in_order: bool = False) -> None:
        names = as_names(rows)
        self._run(visit, self.space, names, names, _mutual_rounds(len(rows)), team)

    def against(self, visit: Visit, asking: Space, queries: Array, rows: Array, team: Team) -> None:
        rounds = _one_way_rounds(len(queries), len(rows), BLOCK_QUERIES)
        self._run(visit, asking, as_names(queries), as_names(rows), rounds, team)

    def _run(
        self,
        visit: Visit,
        asking: Space,
        queries: Array,
        rows: Array,
        rounds: Iterator[Array],
        team: Team,
    ) -> None:
        mutual, pair_ns = queries is rows, self.space.pair_ns
        scratch = PerThread(block_scratch, min(len(rows), SPAN_ROWS), visit.spare)

        def do_jobs(first: int, last: int, jobs: Array) -> None:
            for start, stop, begin, end in jobs[first:last].tolist():
                step = BLOCK_DISTANCES // max(stop - start, 1)
                for at in range(begin, end if stop > start else begin, step):
                    top = max(start, at) if mutual else start
                    some, others = queries[top:stop], rows[at : min(at + step, end)]
                    distances = asking.measure(some, self.space, others, ALONE)
                    block = Block(
                        distances, some, others, mutual, top - at if mutual else len(rows)
                    )
                    visit.task(0, len(some), block, visit.visitor, scratch.value)

        with team.stage(visit.title, pair_ns * len(queries) * len(rows) / (1 + mutual)):
            crew = team if self.space.is_thread_safe else team.alone
            for jobs in rounds:
                crew.run(do_jobs, len(jobs), pair_ns * _pairs_in(jobs, mutual), jobs)
