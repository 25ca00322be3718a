"""The k nearest rows to each query: by the k-d tree, by tiles of sketches, or from blocks."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, read_only, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import (
    bits,
    convert,
    count_bits,
    lowest_bit,
    shifted_in,
    splat,
    where,
)
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import PerThread, Team
from ..data.rows import DenseRows
from ..distance.exact import squared_distance
from ..distance.norms import Norm
from ..distance.quantised import FLOOR, scores_of, tile_header
from ..distance.tiles import empty_tile, fill_tile
from .kdtree import RUN, KDTree, build_tree
from .opening import kth_bound, new_minima, spread_sample
from .packets import (
    is_leaf,
    kth_squares,
    new_stack,
    push_children,
    search_tree,
    to_leaf,
    to_node,
)
from .sweep import Sketched, least_score, padded_list, score_limits, sketched, sweep_ns

#: Entries of a list that are shifted at a time.
SLOTS = 8
MISSING = -1


class Neighbours(NamedTuple):
    """The nearest few of each query's k, ascending, and the distance of its k-th."""

    distances: Array
    rows: Array
    last: Array


def new_neighbours(queries: int, kept: int) -> Neighbours:
    shape = queries, kept
    return Neighbours(np.empty(shape), np.empty(shape, np.int32), np.empty(queries))


class Lists(NamedTuple):
    """The nearest so far, for each lane of a packet or tile; `worst` repeats each k-th distance."""

    distances: Array
    names: Array
    worst: Array


def _new_lists(lanes: int, k: int) -> Lists:
    shape = lanes, round_up(k, SLOTS)
    return Lists(aligned_empty(shape, np.float64), aligned_empty(shape, np.int64), np.empty(lanes))


def nearest_in_space(
    X: DenseRows,
    queries: DenseRows,
    norm: Norm,
    k: int,
    limit: float,
    found: Neighbours,
    team: Team,
) -> None:
    """Fill `found` with reduced distances. Places with no row within `limit` hold `MISSING`."""

    def reach(probes: Array) -> Array:
        return np.asarray(np.minimum(kth_squares(X, k, probes, team), limit))

    if (tree := search_tree(X, norm, reach, team)) is not None:
        asking = tree if queries is X else build_tree(queries, RUN, team)
        nearest_in_tree(tree, asking, norm, k, limit, found, team)
    else:
        _nearest_in_tiles(X, queries, k, limit, found, team)


def _nearest_in_tiles(
    X: DenseRows, queries: DenseRows, k: int, limit: float, found: Neighbours, team: Team
) -> None:
    count, beyond = queries.shape[0], np.nextafter(limit, np.inf)
    data, sketch = sketched(X, team)
    probes = data if queries is X else sketched(queries, team, like=sketch)[0]
    lanes, rows = (padded_list(np.arange(size), size) for size in (count, X.shape[0]))
    sample = spread_sample(X.shape[0], k)
    scratch = PerThread(lambda: (empty_tile(data.words), _new_lists(TILE_LANES, k), new_minima(k)))
    cost = 2 * sweep_ns(data.words, len(lanes) * len(rows))
    args = data, probes, rows, sample, lanes, k, beyond, found
    team.run(_search_tiles, len(lanes) // TILE_LANES, cost, *args, scratch=scratch)


def nearest_in_tree(
    tree: KDTree, queries: KDTree, norm: Norm, k: int, limit: float, found: Neighbours, team: Team
) -> None:
    leaves = tree.most_visits() + k
    scratch = PerThread(lambda: (new_stack(), _new_lists(RUN, k), np.empty(RUN)))
    args = tree, queries, norm, k, np.nextafter(limit, np.inf), found
    packets, cost = ceil_div(len(queries.order), RUN), 4.0 * queries.columns.size * leaves
    team.run(_search_tree, packets, cost, *args, scratch=scratch)


def nearest_in_blocks(
    blocks: Iterable[tuple[Array, Array]], k: int, limit: float, found: Neighbours, team: Team
) -> None:
    """Fill `found` from blocks of queries with their distances to every row."""

    def select(first: int, last: int, queries: Array, block: Array) -> None:
        queries, block = queries[first:last], np.ascontiguousarray(block[first:last], np.float64)
        kth = found.last[queries] = np.partition(block, k - 1, axis=1)[:, k - 1].copy()
        if kept := found.rows.shape[1]:
            rows = np.empty((len(block), k), np.int32)
            _list_nearest(read_only(block), kth, rows)
            distances = np.take_along_axis(block, rows, 1)
            rows[distances > limit] = MISSING
            order = distances.argsort(axis=1, stable=True)[:, :kept]
            found.distances[queries] = np.take_along_axis(distances, order, 1)
            found.rows[queries] = np.take_along_axis(rows, order, 1)

    for queries, block in blocks:
        team.run(select, len(queries), 2 * block.size, queries, block)


@kernel
def _list_nearest(block: Array, kth: Array, rows: Array) -> None:
    """Nearer rows fill each list from its front, and the first that tie with the k-th fill the rest."""
    for query in range(len(block)):
        filled = 0
        for ties in False, True:
            for row in range(u64(block.shape[1])):
                if (block[query, row] == kth[query]) if ties else (block[query, row] < kth[query]):
                    rows[query, filled] = row
                    filled += 1
                    if filled == rows.shape[1]:
                        break


@helper
def _reset(lists: Lists, beyond: float) -> None:
    for lane in range(len(lists.worst)):
        lists.worst[lane] = beyond
        for at in range(0, lists.names.shape[1], SLOTS):
            store(lists.distances, (lane, at), splat(beyond, np.float64, SLOTS))
            store(lists.names, (lane, at), splat(MISSING, np.int64, SLOTS))


@helper
def _insert(lists: Lists, lane: int, distance: float, name: int) -> None:
    """Shift the farther entries up by one, without a branch. Earlier entries win ties."""
    before, names_before, at = splat(-np.inf, np.float64, SLOTS), splat(0, np.int64, SLOTS), 0
    while at < lists.names.shape[1]:
        here, names = load(lists.distances, (lane, at), SLOTS), load(lists.names, (lane, at), SLOTS)
        below = shifted_in(before, here)
        store(lists.distances, (lane, at), min(here, max(below, distance)))
        arriving = where(below <= distance, name, shifted_in(names_before, names))
        store(lists.names, (lane, at), where(here <= distance, names, arriving))
        before, names_before, at = here, names, at + SLOTS


@helper
def _least(distances: Array, k: int) -> int:
    """Mark the k least of a leaf's distances, and their ties: ranking is cheaper than inserting."""
    lanes, ranks = convert(load(distances, 0, RUN), np.float32), splat(0, np.int32, RUN)
    for at in range(RUN):  # rounding can only make more ties
        ranks = where(lanes > distances[at], ranks + 1, ranks)
    return int(bits(ranks < k))


@helper
def _deliver(lists: Lists, lane: int, k: int, query: int, order: Array, found: Neighbours) -> None:
    found.last[query] = lists.distances[lane, k - 1]
    for column in range(found.rows.shape[1]):
        name = lists.names[lane, column]
        found.distances[query, column] = lists.distances[lane, column]
        found.rows[query, column] = MISSING if name == MISSING else order[name]


@kernel
def _search_tree(
    first: int,
    last: int,
    tree: KDTree,
    queries: KDTree,
    norm: Norm,
    k: int,
    beyond: float,
    found: Neighbours,
    scratch: Any,
) -> None:
    stack, lists, spill = scratch
    for packet in range(first, last):
        _reset(lists, beyond)
        base, stack[0], height = packet * RUN, 0, 1
        while height:
            height -= 1
            node = stack[u64(height)]
            lanes = bits(to_node(norm, queries, packet, tree, node) < load(lists.worst, 0, RUN))
            start = tree.starts[u64(node)]
            if lanes and not is_leaf(tree, node):
                height = push_children(tree, node, queries, base + lowest_bit(lanes), stack, height)
                continue
            while lanes:
                lane, lanes = u64(lowest_bit(lanes)), lanes & (lanes - 1)
                distances = to_leaf(norm, queries, base + i64(lane), tree, start)
                closer = bits(distances < lists.worst[lane])
                if closer:
                    store(spill, 0, distances)
                    if count_bits(closer) > k + SLOTS:
                        closer &= _least(spill, k)
                    while closer:
                        at, closer = lowest_bit(closer), closer & (closer - 1)
                        _insert(lists, lane, spill[u64(at)], start + at)
                    lists.worst[lane] = lists.distances[lane, u64(k - 1)]
        for lane in range(min(RUN, len(queries.order) - base)):
            _deliver(lists, lane, k, queries.order[base + lane], tree.order, found)


@kernel
def _search_tiles(
    first: int,
    last: int,
    data: Sketched,
    queries: Sketched,
    rows: Array,
    sample: Array,
    lanes: Array,
    k: int,
    beyond: float,
    found: Neighbours,
    scratch: Any,
) -> None:
    tile, lists, minima = scratch
    for base in range(first * TILE_LANES, last * TILE_LANES, TILE_LANES):
        fill_tile(tile, queries.words, 0, lanes, base)
        _reset(lists, beyond)
        real = bits(load(lanes, base, TILE_LANES) < len(queries.rows.values))
        opening = kth_bound(tile, data.words, sample, k, minima) - tile_header(tile, FLOOR)
        limits = min(opening, score_limits(tile, load(lists.worst, 0, TILE_LANES), data.unit))
        for slot in range(0, len(data.rows.values), 4):
            scores = scores_of(tile, data.words, rows, slot, None)
            if not real & bits(least_score(scores) <= limits):
                continue
            for row in range(slot, min(slot + 4, len(data.rows.values))):
                near = real & bits(scores[row - slot] <= limits)
                while near:
                    lane, near = lowest_bit(near), near & (near - 1)
                    square = squared_distance(queries.rows, base + lane, data.rows, row)
                    if square < lists.worst[lane]:
                        _insert(lists, lane, square, row)
                        lists.worst[lane] = lists.distances[lane, k - 1]
            worst = load(lists.worst, 0, TILE_LANES)
            limits = min(opening, score_limits(tile, worst, data.unit))
            real &= bits(worst > 0)
        for lane in range(min(TILE_LANES, len(queries.rows.values) - base)):
            _deliver(lists, lane, k, base + lane, rows, found)
