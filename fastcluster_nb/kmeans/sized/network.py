"""The ways in which rows can change cluster, as a graph with a node for each cluster.

The arc from a to b costs the least that any row of a adds to its squared distance by going to b.
Arcs are lazy: their costs are lower bounds, until `cheapest` lists the best few rows of one.
Rows of any weight may be divided, so what a cluster holds is *portions* of rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, Rows, SparseRows, coordinate
from ...geometry.distance.pairwise import as_targets, square_to
from ...geometry.distance.panels import PANEL, panel_distances
from ...geometry.distance.tiles import DOUBLE_LANES, as_tiles
from ...geometry.search.selection import keep_smallest, sort_named
from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.jit import by_type, helper
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, lane_numbers, lowest_bit, splat, where
from ...runtime.threads import Team

#: Nodes that are handled at a time. Arrays over nodes are padded to whole tiles.
LANES = 8
#: An arc's first list is this long. Each later one is `GROWTH` times what was used of the last.
FIRST_LIST, GROWTH = 8, 4
NONE = -1


class Centres(NamedTuple):
    """The centres, prepared for measuring a row against one of them and against all."""

    targets: Any
    tiles: Array


class Portions(NamedTuple):
    """A portion never changes cluster: what moves becomes another. It is dead once its amount is zero.

    `squares` are to the portion's own centre. No other is less than `leads` dearer, at the prices
    that the search began with. `siblings` links the portions of a row in a ring, and `earlier` those
    that arrived in a cluster.
    """

    rows: Array
    clusters: Array
    siblings: Array
    earlier: Array
    amounts: Array
    squares: Array
    leads: Array


class Lists(NamedTuple):
    """List s has the portions `heads[s]:ends[s]` of one arc, by rising cost, and then a bound on the rest.

    `of[a, b]` is the arc's list, and `arcs[s]` the reverse. Lists are reused in turn.
    """

    of: Array
    arcs: Array
    heads: Array
    ends: Array
    portions: Array
    costs: Array
    spare: Array


class Network(NamedTuple):
    """Cluster c began with portions `starts[c]:starts[c + 1]`, and the last to arrive is `latest[c]`.

    `made` counts the portions and the lists so far. `squares` is scratch. If `eager`, clusters are so
    small that measuring one afresh costs less than the searches that its stale arcs would mislead.
    """

    portions: Portions
    lists: Lists
    costs: Array
    starts: Array
    latest: Array
    first_prices: Array
    made: Array
    squares: Array
    eager: bool


def prepared(X: Rows, centres: Array, team: Team) -> Centres:
    targets = as_targets(X, centres, team)
    dense = isinstance(targets, DenseRows)
    return Centres(targets, as_tiles(centres, DOUBLE_LANES, team) if dense else np.empty(0))


def empty_portions(count: int) -> Portions:
    return Portions(*np.empty((4, count), np.int32), *np.empty((3, count)))


def empty_lists(count: int, clusters: int, nodes: int) -> Lists:
    """Lists that hold a few entries for each row, all together."""
    longest = min(max(count // (16 * clusters), FIRST_LIST), 4096)
    lists, room = min(clusters**2, 64 + 2 * count // longest), 2 * (longest + LANES)
    return Lists(
        np.empty((clusters, nodes), np.int32),
        np.empty((lists, 2), np.int32),
        np.empty(lists, np.int32),
        np.empty(lists, np.int32),
        np.empty((lists, room), np.int32),
        np.empty((lists, room)),
        np.empty(room),
    )


@by_type
def measure_row(X: Any, row: Any, centres: Any, squares: Any) -> Callable[..., None]:
    """Set `squares` to a row's squared distance to every centre."""

    def dense(X: DenseRows, row: int, centres: Centres, squares: Array) -> None:
        for tile in range(len(centres.tiles)):
            sums = splat(0, np.float64, DOUBLE_LANES)
            for column in range(X.values.shape[1]):
                gaps = load(centres.tiles, (tile, column, 0), DOUBLE_LANES) - coordinate(
                    X, row, column
                )
                sums += gaps * gaps
            store(squares, tile * DOUBLE_LANES, sums)

    def sparse(X: SparseRows, row: int, centres: Centres, squares: Array) -> None:
        for panel in range(len(centres.targets.tiles)):
            store(squares, panel * PANEL, panel_distances(X, row, centres.targets, panel))

    return dense if X.instance_class is DenseRows else sparse


@helper
def cheapest(X: Rows, centres: Centres, network: Network, a: int, b: int) -> int:
    """Make an arc's cost exact, and return the portion that has it, or `NONE` if `a` is empty."""
    lists, amounts = network.lists, network.portions.amounts
    at, head = i64(lists.of[a, b]), 0
    if at == NONE:
        at = network.made[1] % len(lists.heads)
        if network.made[1] >= len(lists.heads):
            lists.of[lists.arcs[at, 0], lists.arcs[at, 1]] = NONE
        lists.of[a, b], lists.arcs[at, 0], lists.arcs[at, 1], lists.ends[at] = at, a, b, 0
        network.made[1] += 1
    else:
        head = i64(lists.heads[at])
    while head < lists.ends[at] and not amounts[u32(lists.portions[at, head])]:
        head += 1
    if head == lists.ends[at]:
        wanted = min(max(FIRST_LIST, GROWTH * head), len(lists.spare) // 2 - LANES)
        lists.ends[at], head = _fill_list(X, centres, network, a, b, at, wanted), 0
    lists.heads[at], network.costs[a, b] = head, lists.costs[at, head]
    return i64(lists.portions[at, head]) if head < lists.ends[at] else NONE


@helper
def _fill_list(
    X: Rows, centres: Centres, network: Network, a: int, b: int, at: int, wanted: int
) -> int:
    """List the cheapest portions of an arc, and count them. Their leads spare most a measurement."""
    portions, lists = network.portions, network.lists
    costs, names, size, cut = lists.costs[at], lists.portions[at], 0, np.inf
    rise = network.first_prices[b] - network.first_prices[a]
    unread, stop, arrival = network.starts[a], network.starts[a + 1], i64(network.latest[a])
    while True:
        while unread < stop and portions.leads[u64(unread)] >= cut + rise:
            unread += 1
        portion = unread if unread < stop else arrival
        if size >= 2 * wanted or (portion == NONE and size > wanted):
            size, cut = wanted, keep_smallest(costs, names, size, wanted, lists.spare)
        if portion == NONE:
            break
        if unread < stop:
            unread += 1
        else:
            arrival = i64(portions.earlier[u64(portion)])
        if portions.amounts[u64(portion)]:
            square = square_to(X, portions.rows[u64(portion)], centres.targets, b)
            costs[u64(size)], names[u64(size)] = square - portions.squares[u64(portion)], portion
            size += costs[u64(size)] < cut
    sort_named(costs, names, size)
    costs[size] = cut
    return size


@helper
def _lower_costs(X: Rows, centres: Centres, network: Network, row: int, a: int) -> None:
    """Account for a row of cluster `a` in the arcs from there. Its distances stay in `squares`."""
    measure_row(X, row, centres, network.squares)
    for first in range(0, len(network.latest), LANES):
        real = lane_numbers(LANES) < len(network.latest) - first
        costs = where(real, load(network.squares, first, LANES) - network.squares[a], np.inf)
        store(network.costs, (a, first), min(load(network.costs, (a, first), LANES), costs))


@helper
def remeasure(X: Rows, centres: Centres, network: Network, a: int) -> None:
    """Make all the arcs from a cluster exact, and forget its dead arrivals."""
    portions, kept = network.portions, NONE
    for b in range(len(network.latest)):
        network.costs[a, u64(b)] = np.inf
    for portion in range(network.starts[a], network.starts[a + 1]):
        if portions.amounts[portion]:
            _lower_costs(X, centres, network, i64(portions.rows[portion]), a)
    arrival = i64(network.latest[a])
    while arrival != NONE:
        following = i64(portions.earlier[arrival])
        if portions.amounts[arrival]:
            _lower_costs(X, centres, network, i64(portions.rows[arrival]), a)
            portions.earlier[arrival], kept = kept, arrival
        arrival = following
    network.latest[a] = kept


@helper
def move(X: Rows, centres: Centres, network: Network, portion: int, b: int, amount: float) -> None:
    """Send some of a portion to cluster `b`."""
    portions, lists, squares = network.portions, network.lists, network.squares
    portions.amounts[portion] -= amount
    sibling = i64(portions.siblings[portion])
    while sibling != portion:
        if portions.clusters[sibling] == b and portions.amounts[sibling]:
            portions.amounts[sibling] += amount
            return
        sibling = i64(portions.siblings[sibling])
    new, row = network.made[0], i64(portions.rows[portion])
    network.made[0] += 1
    _lower_costs(X, centres, network, row, b)
    portions.rows[new], portions.clusters[new] = row, b
    portions.amounts[new], portions.squares[new] = amount, squares[b]
    portions.siblings[new], portions.siblings[portion] = portions.siblings[portion], new
    portions.earlier[new], network.latest[b] = network.latest[b], new
    # The newcomer is in no list, so it cuts short each in which it would have had a place.
    for first in range(0, len(network.latest), LANES):
        listed = bits(load(lists.of, (b, first), LANES) != NONE)
        while listed:
            c, listed = first + lowest_bit(listed), listed & (listed - 1)
            at, cost = u32(lists.of[b, c]), squares[c] - squares[b]
            end = i64(lists.ends[at])
            while end > lists.heads[at] and lists.costs[at, u64(end - 1)] > cost:
                end -= 1
            lists.ends[at], lists.costs[at, u64(end)] = end, min(lists.costs[at, u64(end)], cost)
