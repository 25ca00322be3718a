"""Minimum-cost flow by successive shortest paths, on the graph of the clusters.

Each cluster has a *price*, and every portion is where its squared distance plus that price is least.
So an arc's cost, plus the rise in price along it, is never negative, and Dijkstra's search applies.
Each cluster aims at a *quota* within its bounds. One more node, the *hub*, trades quota between them.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import Rows
from ...runtime.arrays import Array, i64, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import lane_min, lane_numbers, splat, where
from .network import LANES, NONE, Centres, Network, cheapest, move, remeasure


class Market(NamedTuple):
    """`surpluses` are sizes less quotas; the hub's is the quotas less the total. `dust` counts as none.

    `prices` is padded with infinities.
    """

    lows: Array
    highs: Array
    quotas: Array
    surpluses: Array
    prices: Array
    dust: float


class Search(NamedTuple):
    """By node: its parent, with the cost and the portion of the arc from there; and Dijkstra's scratch."""

    parents: Array
    portions: Array
    reached: Array
    costs: Array
    distances: Array
    open_prices: Array
    settled: Array


def empty_search(nodes: int) -> Search:
    return Search(*np.zeros((3, nodes), np.int32), *np.empty((4, nodes)))


@helper
def _reprice_to_deficit(costs: Array, market: Market, source: int, search: Search) -> int:
    """Find the nearest node that is short, and raise prices so that the way there costs nothing."""
    prices, hub = market.prices, len(market.quotas)
    for at in range(0, hub + 1, LANES):
        store(search.distances, at, splat(np.inf, np.float64, LANES))
        store(search.open_prices, at, load(prices, at, LANES))
    node, distance, count = source, 0.0, 0
    while market.surpluses[u64(node)] >= -market.dust:
        search.reached[u64(count)], search.settled[u64(count)], count = node, distance, count + 1
        search.distances[u64(node)] = search.open_prices[u64(node)] = np.inf
        least, nearest = splat(np.inf, np.float64, LANES), splat(0, np.int32, LANES)
        for at in range(0, hub + 1, LANES):
            rises = load(search.open_prices, at, LANES) - prices[u64(node)]
            offers = max(load(costs, (node, at), LANES) + rises, 0) + distance
            known = load(search.distances, at, LANES)
            store(search.parents, at, where(offers < known, node, load(search.parents, at, LANES)))
            known = min(known, offers)
            store(search.distances, at, known)
            least, nearest = (
                min(least, known),
                where(known < least, lane_numbers(LANES) + at, nearest),
            )
        distance = lane_min(least)
        if distance == np.inf:
            return NONE
        node = i64(lane_min(where(least == distance, nearest, hub)))
    for at in range(count):
        prices[u64(search.reached[at])] += distance - search.settled[at]
    return node


@helper
def _capacity(
    X: Rows, centres: Centres, network: Network, market: Market, search: Search, b: int
) -> float:
    """How much the path's arc into `b` can carry at the cost that the search took for it."""
    a, hub = i64(search.parents[b]), len(market.quotas)
    if hub in (a, b):
        room = market.highs[a] - market.quotas[a] if b == hub else market.quotas[b] - market.lows[b]
        if room > market.dust:
            return float(room)
        network.costs[a, b] = np.inf
        return 0.0
    portion = search.portions[b] = cheapest(X, centres, network, a, b)
    return network.portions.amounts[portion] if network.costs[a, b] <= search.costs[b] else 0.0


@kernel
def augment(
    X: Rows, centres: Centres, network: Network, market: Market, search: Search, steps: int
) -> bool:
    """Send surpluses along shortest paths, for so many steps. Return whether none is left.

    It also stops when there may be no room for the next path's portions.
    """
    hub, surpluses, parents = len(market.quotas), market.surpluses, search.parents
    source, sink = 0, NONE
    while steps and network.made[0] + hub <= len(network.portions.rows):
        if surpluses[source] <= market.dust:
            source, sink = source + 1, NONE
            if source > hub:
                return True
            continue
        steps -= 1
        if sink == NONE:
            b = sink = _reprice_to_deficit(network.costs, market, source, search)
            if sink == NONE:  # every deficit is dust
                surpluses[source] = 0
                continue
            while b != source:
                search.costs[b], b = network.costs[parents[b], b], i64(parents[b])
        b, amount = sink, min(surpluses[source], -surpluses[sink])
        while b != source:
            amount, b = (
                min(amount, _capacity(X, centres, network, market, search, b)),
                i64(parents[b]),
            )
        b = sink if amount else source
        while b != source:
            a = i64(parents[b])
            if hub in (a, b):
                market.quotas[min(a, b)] += amount if b == hub else -amount
                network.costs[b, a] = 0
            else:
                held = network.portions.amounts[search.portions[b]]
                sent = held if held - amount <= market.dust else amount
                move(X, centres, network, i64(search.portions[b]), b, sent)
                if network.eager:
                    remeasure(X, centres, network, a)
            b = a
        surpluses[source] -= amount
        surpluses[sink] += amount
        if not amount or surpluses[sink] >= -market.dust:  # or else tied rows take the same path
            sink = NONE
    return False
