"""Each query's nearest rows so far, ranked by the distance between their quantised copies.

Nothing here is exact until `measure_listed`. An entry is a float32 distance above a row's number in
one int64, so entries have a total order, and a list does not depend on the order of the offers.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, round_up, u32, u64
from ...runtime.grouping import Groups
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, prefetch, store
from ...runtime.simd.atomic import acquire, atomic_load, release
from ...runtime.simd.operations import (
    bits,
    convert,
    count_bits,
    fma,
    lane_max,
    lane_min,
    lane_numbers,
    lowest_bit,
    reinterpret,
    shifted_in,
    splat,
)
from ...runtime.simd.processor import TILE_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.threads import SCATTERED_NS, PerThread, Team
from ..data.rows import DenseRows, prefetch_row
from ..distance.exact import squared_distance
from ..distance.quantised import (
    STEP,
    Frame,
    empty_words,
    fill_words,
    header,
    products_of,
    quantise,
    tile_header,
)
from ..distance.tiles import empty_tile, fill_tile
from .found import Neighbours
from .visit import sweep_ns

#: Entries of a list that are shifted at a time.
SLOTS = 8
#: The bits of float32's infinity, and a place that holds no row: it reads as row -1.
INFINITY = 0x7F800000
EMPTY = INFINITY << 32 | 0xFFFFFFFF
#: Filling a tile costs about as much as running this many queries past it.
FILL_QUERIES = 64
#: A tile that offers this many more rows than a list holds is first thinned, in this many steps.
SPARE_LANES, BISECTIONS = 6, 5
ONE_WAY = np.empty(0, np.int32)


class Codes(NamedTuple):
    """Quantised rows, with the squared lengths of the quantised rows themselves.

    Distances between those err in proportion to the distance, and not to the rows' lengths.
    """

    words: Array
    norms: Array
    frame: Frame


class Shortlists(NamedTuple):
    """List i is for query `asking[i]`. Its first `length` entries count, and `limits` ends them."""

    asking: Array
    entries: Array
    length: int
    #: For each list, the bits of its last distance, and a lock.
    limits: Array

    @property
    def rows(self) -> Array:
        """The rows listed, nearest first, or -1."""
        return self.entries[:, : self.length].astype(np.int32)


class Filled(NamedTuple):
    """A tile of rows, what is known of each lane, and room for one query's distances to them."""

    tile: Array
    names: Array
    norms: Array
    limits: Array
    squares: Array


def codes_of(X: DenseRows, may_be_bytes: bool, team: Team) -> Codes:
    return _with_norms(*quantise(X, team, may_be_bytes), X.shape[0], team)


def codes_like(X: DenseRows, other: Codes, team: Team) -> Codes:
    """Quantise `X` so that it can be compared with other rows."""
    words = empty_words(X.shape[0], other.words.shape[1], other.words.dtype)
    fill_words(words, X, other.frame, team)
    return _with_norms(words, other.frame, X.shape[0], team)


def _with_norms(words: Array, frame: Frame, count: int, team: Team) -> Codes:
    norms, scratch = np.empty(count, np.float32), PerThread(_new_scratch, words)
    cost = 2 * sweep_ns(words, count * 2 * TILE_LANES)
    team.run(_find_norms, ceil_div(count, TILE_LANES), cost, words, norms, scratch=scratch)
    return Codes(words, norms, frame)


def new_shortlists(asking: Array, length: int, team: Team) -> Shortlists:
    entries = aligned_empty((len(asking), round_up(length, SLOTS)), np.int64)
    limits = np.zeros((len(asking), 2), np.int32)
    limits[:, 0] = INFINITY
    team.run(lambda first, last: entries[first:last].fill(EMPTY), len(entries), entries.size)
    return Shortlists(asking, entries, length, limits)


def offer(
    data: Codes,
    buckets: Groups,
    queries: Codes,
    visitors: Groups,
    lists: Shortlists,
    owners: Array,
    team: Team,
) -> None:
    """Offer the rows of each bucket to the lists that visit it.

    Unless `owners` is `ONE_WAY`, it gives each of those rows a list, which is offered the visitors.
    """
    visits = np.diff(visitors.starts)
    tiles = ceil_div(np.diff(buckets.starts), TILE_LANES) * (visits > 0)  # type: ignore[arg-type]
    bucket_of = np.arange(len(tiles)).repeat(tiles)
    within = np.arange(len(bucket_of)) - (tiles.cumsum() - tiles)[bucket_of]
    firsts = buckets.starts[bucket_of] + TILE_LANES * within
    cost = 2 * sweep_ns(data.words, TILE_LANES * float(tiles @ (visits + FILL_QUERIES)))
    args = bucket_of, firsts, data, buckets, queries, visitors, lists, owners
    team.run(_offer, len(firsts), cost, *args, scratch=PerThread(_new_scratch, data.words))


def measure_listed(
    X: DenseRows,
    queries: DenseRows,
    lists: Shortlists,
    places: Array,
    found: Neighbours,
    team: Team,
) -> None:
    """Put the nearest of list i, by exact distance, in `found` at `places[i]`.

    Where `queries` is `X`, each row comes first among its own neighbours.
    """
    cost = len(places) * lists.length * (SCATTERED_NS / 4 + X.shape[1] / 4)
    team.run(_measure, len(places), cost, X, queries, queries is X, lists, places, found)


def _new_scratch(words: Array) -> Filled:
    floats = aligned_empty((3, TILE_LANES), np.float32)
    return Filled(empty_tile(words), np.empty(TILE_LANES, np.int32), *floats)


@kernel
def _find_norms(first: int, last: int, words: Array, norms: Array, filled: Filled) -> None:
    tile, names = filled.tile, filled.names
    for base in range(first * TILE_LANES, last * TILE_LANES, TILE_LANES):
        store(names, 0, min(lane_numbers(TILE_LANES) + base, len(norms) - 1))
        fill_tile(tile, words, 0, names, 0)
        for at in range(0, TILE_LANES, 4):
            four = u32(names[at]), u32(names[at + 1]), u32(names[at + 2]), u32(names[at + 3])
            products, steps = products_of(tile, words, four, None), tile_header(tile, STEP)
            for lane in range(at, min(at + 4, len(norms) - base)):
                store(filled.squares, 0, convert(products[lane - at], np.float32) * (steps * steps))
                norms[base + lane] = filled.squares[lane]


@helper
def _insert(entries: Array, owner: int, entry: int) -> None:
    """Shift the greater entries up by one, unless the entry is there already. Neither takes a branch."""
    known, at = 0, 0
    while at < entries.shape[1]:
        known, at = known | bits(load(entries, (owner, at), SLOTS) == entry), at + SLOTS
    before, at, entry = splat(-1, np.int64, SLOTS), 0, EMPTY if known else entry
    while at < entries.shape[1]:
        here = load(entries, (owner, at), SLOTS)
        store(entries, (owner, at), min(here, max(shifted_in(before, here), entry)))
        before, at = here, at + SLOTS


@helper
def _limit(lists: Shortlists, owner: int) -> float:
    """Limits only fall, so one that another thread is about to lower is still a valid filter."""
    return reinterpret(atomic_load(lists.limits, (owner, 0)), np.float32)


@helper
def _least_lanes(squares: Lanes, marked: int, wanted: int) -> int:
    """Unmark most of the lanes that are not among the `wanted` least: bisecting beats inserting."""
    low, high = lane_min(squares), lane_max(squares)
    for _ in range(BISECTIONS):
        middle = (low + high) * np.float32(0.5)
        within = marked & bits(squares <= middle)
        enough = count_bits(within) >= wanted
        low, high = low if enough else middle, middle if enough else high
        marked = within if enough else marked
    return marked


@helper
def _enter(lists: Shortlists, owner: int, filled: Filled, lanes: int, row: int) -> None:
    """List the rows of the marked `lanes`; or at such a lane's distance `row`, if that is not negative."""
    acquire(lists.limits, (owner, 1))
    while lanes:
        lane, lanes = u64(lowest_bit(lanes)), lanes & (lanes - 1)
        distance = i64(reinterpret(filled.squares[lane], np.int32))
        _insert(lists.entries, owner, distance << 32 | (filled.names[lane] if row < 0 else row))
    lists.limits[owner, 0] = lists.entries[owner, u64(lists.length - 1)] >> 32
    release(lists.limits, (owner, 1))


@helper
def _fill(filled: Filled, data: Codes, rows: Array, lists: Shortlists, owners: Array) -> None:
    """Spare lanes repeat the last row."""
    for lane in range(TILE_LANES):
        row = filled.names[lane] = rows[min(lane, len(rows) - 1)]
        filled.norms[lane] = data.norms[u32(row)]
        filled.limits[lane] = _limit(lists, owners[u32(row)]) if owners.size else -1
        prefetch_row(data.words, row)
    fill_tile(filled.tile, data.words, 0, filled.names, 0)


@helper
def _visitor(visiting: Array, at: int) -> int:
    return u32(visiting[u64(min(at, len(visiting) - 1))])


@kernel
def _offer(
    first: int,
    last: int,
    bucket_of: Array,
    firsts: Array,
    data: Codes,
    buckets: Groups,
    queries: Codes,
    visitors: Groups,
    lists: Shortlists,
    owners: Array,
    filled: Filled,
) -> None:
    asking = lists.asking
    for unit in range(first, last):
        bucket = bucket_of[unit]
        rows = buckets.members[firsts[unit] : buckets.starts[bucket + 1]]
        visiting = visitors.members[visitors.starts[bucket] : visitors.starts[bucket + 1]]
        _fill(filled, data, rows, lists, owners)
        real = bits(lane_numbers(TILE_LANES) < len(rows))
        for at in range(0, len(visiting), 4):
            for soon in range(at + 4, at + 8):
                owner = _visitor(visiting, soon)
                prefetch_row(queries.words, asking[owner])
                prefetch(queries.norms, asking[owner], 0)
                prefetch(lists.limits, (owner, 0), 0)
                prefetch(asking, _visitor(visiting, soon + 4), 0)
            four = (
                u32(asking[_visitor(visiting, at)]),
                u32(asking[_visitor(visiting, at + 1)]),
                u32(asking[_visitor(visiting, at + 2)]),
                u32(asking[_visitor(visiting, at + 3)]),
            )
            products = products_of(filled.tile, queries.words, four, None)
            for step in range(min(4, len(visiting) - at)):
                owner, query = _visitor(visiting, at + step), four[step]
                # Either row of a pair gets the same bits, so a list knows a row that it meets again.
                steps = tile_header(filled.tile, STEP) * (
                    np.float32(-2) * header(queries.words, query, STEP)
                )
                norms = load(filled.norms, 0, TILE_LANES) + queries.norms[query]
                squares = max(fma(convert(products[step], np.float32), steps, norms), 0)
                near = real & bits(squares <= _limit(lists, owner))
                back = real & bits(squares <= load(filled.limits, 0, TILE_LANES))
                if not near | back:
                    continue
                store(filled.squares, 0, squares)
                if count_bits(near) > lists.length + SPARE_LANES:
                    near = _least_lanes(squares, near, lists.length)
                if near:
                    _enter(lists, owner, filled, near, -1)
                while back:
                    lane, back = lowest_bit(back), back & (back - 1)
                    other = u32(owners[u32(filled.names[u64(lane)])])
                    _enter(lists, other, filled, 1 << lane, i64(query))
                    filled.limits[u64(lane)] = _limit(lists, other)


@kernel
def _measure(
    first: int,
    last: int,
    X: DenseRows,
    queries: DenseRows,
    is_own: bool,
    lists: Shortlists,
    places: Array,
    found: Neighbours,
) -> None:
    squares, rows, k = found.distances, found.rows, found.rows.shape[1]
    for owner in range(first, last):
        query, place, following = lists.asking[owner], places[owner], min(owner + 1, last - 1)
        squares[place, 0], rows[place, 0], filled = 0, query, i64(is_own)
        for slot in range(lists.length):
            prefetch_row(X.values, np.int32(lists.entries[following, slot]))
            row = np.int32(lists.entries[owner, slot])
            if row < 0 or (is_own and row == query):
                continue
            square, at = squared_distance(queries, query, X, row), filled
            while at and square < squares[place, at - 1]:  # they come nearly in order
                if at < k:
                    squares[place, at], rows[place, at] = (
                        squares[place, at - 1],
                        rows[place, at - 1],
                    )
                at -= 1
            if at < k:
                squares[place, at], rows[place, at], filled = square, row, min(filled + 1, k)
        found.last[place] = squares[place, k - 1]
