"""The cheapest assignment within bounds on the sizes: a transportation problem, solved exactly.

One pass gives each row to the centre that is cheapest at the last prices. Those were right for the
last centres, so few rows are then left for a flow to move. Where many are, the same is first done
for a sample, which brings the prices close.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import Rows, subset
from ...geometry.distance.tiles import DOUBLE_LANES
from ...runtime.arrays import Array, aligned_empty, factor, read_only, round_up, u32, u64
from ...runtime.jit import kernel
from ...runtime.memory import available_bytes, fits
from ...runtime.sampling import sorted_sample
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import lane_min, lane_numbers, splat, where
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..assign.screen import rank
from .flow import Market, augment, empty_search
from .network import (
    LANES,
    NONE,
    Centres,
    Network,
    Portions,
    empty_lists,
    empty_portions,
    measure_row,
    prepared,
)

#: The share of the total weight that rounding may leave over.
DUST = 2.0**-46
#: Each thread has a table of the arcs, unless those would have more entries than this for each row.
ARCS_PER_ROW = 8
#: A sample has one row in so many. It is taken while clusters have at least so many rows.
SAMPLING, LEAST_SAMPLED = 8, 128
#: Moving one row by the flow costs about as much as a pass over this many.
ROWS_PER_MOVE = 150
#: What a search for a shortest path spends on each arc.
SEARCH_NS = 0.2


class Choices(NamedTuple):
    """Each row's cheapest centre, its squared distance to it, and how much dearer the next is."""

    labels: Array
    squares: Array
    leads: Array


def check_arcs_fit(clusters: int) -> None:
    if not fits(size := 20 * clusters**2):
        raise MemoryError(
            f"Bounding the sizes of {clusters:,} clusters needs {size / 1e9:,.1f} GB, and "
            f"{available_bytes() / 1e9:,.1f} GB is available. Split the rows into fewer clusters "
            "first, and then split each of those."
        )


class Transport:
    """It carries the prices from one solution to the next."""

    def __init__(self, X: Rows, clusters: int, team: Team) -> None:
        count, nodes = X.shape[0], round_up(clusters + 1, DOUBLE_LANES)
        self._X, self._clusters = X, clusters
        self._team = team if team.size * nodes**2 <= ARCS_PER_ROW * count else team.alone
        self._row_ns = 10 + nodes * (0.1 + 0.05 * X.size / count)
        self._prices = np.where(np.arange(nodes) <= clusters, 0, np.inf)
        self._choices = Choices(np.empty(count, np.int32), *np.empty((2, count)))
        self._portions = empty_portions(count + count // 4 + nodes)
        self._lists, self._search = empty_lists(count, clusters, nodes), empty_search(nodes)
        self._tables: list[Array] = []
        self._scratch = PerThread(_new_scratch, clusters, nodes, self._tables)

    def solve(
        self, centres: Array, weights: Array, lows: Array, highs: Array
    ) -> tuple[Array, Array]:
        """Return labels, and the rows that the solution divides.

        Such a row has the label of its largest portion. Only rows of unequal weights are divided.
        """
        X, hub, count = self._X, self._clusters, self._X.shape[0]
        ready = prepared(X, centres, self._team)
        # A sample's prices are tried while many rows must move, and each try halves them.
        worth, before = max(count / ROWS_PER_MOVE, SAMPLING * hub), math.inf
        while True:
            network, sizes = self._network(ready, weights)
            market = self._market(sizes, lows, highs)
            moves = market.surpluses.clip(0).sum() / sizes.sum() * count
            if not worth < moves < before / 2 or count < LEAST_SAMPLED * hub:
                break
            self._correct_prices(centres, weights, lows - sizes, highs - sizes, sizes.sum())
            before = moves
        network.costs[:hub, hub] = np.where(market.quotas < highs, 0, np.inf)
        network.costs[hub, :hub] = np.where(market.quotas > lows, 0, np.inf)
        step_ns = SEARCH_NS * hub**2 + 4 * self._row_ns + 0.1 * count / hub
        steps = 1 + int(LONGEST_PIECE_NS / step_ns)
        while not augment(X, ready, network, market, self._search, steps):
            if network.made[0] + hub > len(network.portions.rows):
                self._portions = Portions(*(np.tile(each, 2) for each in network.portions))
                network = network._replace(portions=self._portions)
        self._prices -= self._prices[hub]
        self._prices[:hub][(lows < market.quotas) & (market.quotas < highs)] = 0
        return self._labels(int(network.made[0]))

    @cached_property
    def _sample(self) -> tuple[Array, "Transport"]:
        count = self._X.shape[0]
        rows = sorted_sample(count, count // SAMPLING, RandomState(0))
        return rows, Transport(subset(self._X, rows, self._team), self._clusters, self._team)

    def _correct_prices(
        self, centres: Array, weights: Array, least: Array, most: Array, total: float
    ) -> None:
        """Take the prices at which a sample's sizes change as all sizes must, from `least` to `most`."""
        rows, coarse = self._sample
        shares = read_only(weights[rows]) if weights.size else weights
        sizes = np.bincount(self._choices.labels[rows], shares if shares.size else None, len(least))
        lows, highs = ((sizes + change * sizes.sum() / total).clip(0) for change in (least, most))
        if not weights.size:
            lows, highs = np.floor(lows), np.ceil(highs)
        if sizes.any():
            coarse._prices[:] = self._prices
            coarse.solve(centres, shares, lows, highs)
            self._prices[:] = coarse._prices

    def _network(self, centres: Centres, weights: Array) -> tuple[Network, Array]:
        """Give each row its cheapest centre. Return the network of that, and the clusters' sizes."""
        count, clusters, prices = self._X.shape[0], self._clusters, self._prices.copy()
        prices[clusters] = np.inf
        for table in self._tables:
            table.fill(np.inf)
        args = self._X, weights, centres, prices, self._choices
        self._team.run(_choose, count, count * self._row_ns, *args, scratch=self._scratch)
        costs, squares = self._scratch.value
        for table in self._tables:
            np.minimum(costs, table, out=costs)
        starts, sizes = np.zeros(clusters + 2, np.int64), np.zeros(clusters)
        _group(self._choices, weights, starts, sizes, self._portions)
        self._lists.of.fill(NONE)
        latest, made = np.full(clusters, NONE, np.int32), np.array([count, 0])
        eager = count / clusters * self._row_ns < SEARCH_NS * clusters**2
        arrays = costs, starts, latest, prices, made, squares
        return Network(self._portions, self._lists, *arrays, eager), sizes

    def _market(self, sizes: Array, lows: Array, highs: Array) -> Market:
        """A cluster that is dearer than the hub must be full, and a cheaper one at its least."""
        prices, total = self._prices[: self._clusters], float(sizes.sum())
        quotas = np.where(prices > 0, highs, np.where(prices < 0, lows, sizes.clip(lows, highs)))
        surpluses = np.append(sizes - quotas, quotas.sum() - total)
        return Market(lows, highs, quotas, surpluses, self._prices, DUST * total)

    def _labels(self, made: int) -> tuple[Array, Array]:
        portions, count = self._portions, self._X.shape[0]
        moved = count + np.flatnonzero(portions.amounts[count:made])
        stayed = portions.siblings[count:made]
        stayed = stayed[(stayed < count) & (portions.amounts[stayed] > 0)]
        live = np.concatenate([moved, stayed])
        live = live[np.lexsort([-portions.amounts[live], portions.rows[live]])]
        rows = portions.rows[live]
        largest = np.diff(rows, prepend=NONE) != 0
        labels = self._choices.labels.copy()
        labels[rows[largest]] = portions.clusters[live[largest]]
        return labels, np.unique(rows[~largest])


def _new_scratch(clusters: int, nodes: int, tables: list[Array]) -> tuple[Array, Array]:
    """Return a table of the arcs' costs, which joins `tables`, and room for a row's distances."""
    table = aligned_empty((clusters + 1, nodes), np.float64)
    table.fill(np.inf)
    tables.append(table)
    return table, np.zeros(nodes)


@kernel
def _choose(
    first: int,
    last: int,
    X: Rows,
    weights: Array,
    centres: Centres,
    prices: Array,
    choices: Choices,
    scratch: tuple[Array, Array],
) -> None:
    costs, squares = scratch
    clusters, far = len(costs) - 1, splat(np.inf, np.float64, LANES)
    for row in range(first, last):
        measure_row(X, row, centres, squares)
        leaders = far, splat(0, np.int32, LANES), far
        for at in range(0, clusters, LANES):
            leaders = rank(leaders, load(squares, at, LANES) + load(prices, at, LANES), at)
        least, names = lane_min(leaders[0]), leaders[1] + lane_numbers(LANES)
        label = lane_min(where(leaders[0] == least, names, clusters))
        second = lane_min(where(names == label, leaders[2], leaders[0]))
        own = squares[u32(label)]
        choices.labels[row], choices.squares[row], choices.leads[row] = label, own, second - least
        for at in range(0, clusters if factor(weights, row) else 0, LANES):
            known = load(costs, (label, at), LANES)
            store(costs, (label, at), min(known, load(squares, at, LANES) - own))


@kernel
def _group(
    choices: Choices, weights: Array, starts: Array, sizes: Array, portions: Portions
) -> None:
    """Make a portion of each row, by a counting sort on the labels."""
    for label in choices.labels:
        starts[u64(label + 2)] += 1
    for cluster in range(len(sizes)):
        starts[cluster + 2] += starts[cluster + 1]
    for row in range(u64(len(choices.labels))):
        label, weight = u32(choices.labels[row]), factor(weights, row)
        at = u64(starts[u64(label + 1)])
        starts[u64(label + 1)] += 1
        sizes[label] += weight
        portions.rows[at], portions.clusters[at], portions.siblings[at] = row, label, at
        portions.amounts[at], portions.squares[at] = weight, choices.squares[row]
        portions.leads[at] = choices.leads[row]
