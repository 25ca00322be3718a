"""OPTICS's walk on the k-d tree. The finished points of a leaf make their offers together.

An offer goes little farther than the least reach, and never into a node where it can improve nothing.
"""

from typing import NamedTuple

import numpy as np

from ....geometry.distance.norms import Norm
from ....geometry.graph.heap import Heap, heap_of, set_key
from ....geometry.search.kdtree import RUN, KDTree
from ....geometry.search.packets import is_leaf, new_stack, push_children, to_leaf, to_node
from ....runtime.arrays import Array, u64
from ....runtime.jit import helper, kernel
from ....runtime.simd.access import load, store
from ....runtime.simd.operations import (
    bits,
    count_bits,
    lane_max,
    lane_min,
    lowest_bit,
    splat,
    where,
)
from ....runtime.threads import LONGEST_PIECE_NS, Team
from .frontier import UNREACHED, Frontier, beats, enter_run, finish_next, new_frontier

#: Offers go this many times as far as they must. Without that margin each leaf would search again
#: whenever the least reach crept up, and the walk would take five to thirty times as long.
MARGIN = 1.6
#: Measuring a box or a leaf, with what follows from it, takes about this for each column.
MEASURE_NS = 10


class Offers(NamedTuple):
    """By position: core distances and horizons.

    By leaf: its node, and its least horizon in the heap `due`. By node, over its unfinished points:
    the greatest reach, and the latest step that a reach came from.
    """

    cores: Array
    horizons: Array
    leaves: Array
    due: Heap
    greatest: Array
    latest: Array


def margin(norm: Norm) -> float:
    """`MARGIN`, for reduced distances. Higher powers need no more than squares do."""
    return float(MARGIN ** min(norm.p, 2))


def walk_tree(tree: KDTree, norm: Norm, cores: Array, limit: float, team: Team) -> Frontier:
    """Return the finished frontier, whose positions are the tree's."""
    frontier, count, leaves = new_frontier(tree.order, limit), len(cores), tree.leaves()
    ordered, horizons = np.full((2, len(frontier.reach)), np.inf)
    ordered[:count] = cores[tree.order]
    due = heap_of(np.full(len(leaves), np.inf), team)
    greatest = np.full(len(tree.starts), frontier.reach[0])
    latest = np.full(len(tree.starts), UNREACHED, np.int32)
    offers = Offers(ordered, horizons, leaves, due, greatest, latest)
    args = tree, norm, frontier, offers, margin(norm), new_stack()
    done, budget = 0, LONGEST_PIECE_NS // (MEASURE_NS * len(tree.columns)) + 1
    with team.stage("Ordering", steps=count):
        while done < count:
            begun, done = done, _walk(done, budget, *args)
            team.advance(done - begun)
    return frontier


@kernel
def _walk(
    first: int,
    budget: int,
    tree: KDTree,
    norm: Norm,
    frontier: Frontier,
    offers: Offers,
    factor: float,
    stack: Array,
) -> int:
    """Take steps until about `budget` boxes and leaves have been measured. Return the next step."""
    due = offers.due
    for step in range(first, len(frontier.path)):
        while budget > 0 and due.keys[0] <= frontier.least[1] and due.keys[0] < np.inf:
            leaf = due.items[0]
            budget -= _make_offers(tree, norm, frontier, offers, leaf, factor, stack)
            set_key(due, leaf, lane_min(load(offers.horizons, leaf * RUN, RUN)))
        if budget <= 0:
            return step
        position, budget = finish_next(frontier, step), budget - 1
        leaf, core = position // RUN, offers.cores[position]
        offers.horizons[position] = core
        if core < due.keys[due.places[leaf]]:
            set_key(due, leaf, core)
        _summarise(frontier, offers, offers.leaves[leaf], leaf * RUN)
    return len(frontier.path)


@helper
def _make_offers(
    tree: KDTree,
    norm: Norm,
    frontier: Frontier,
    offers: Offers,
    leaf: int,
    factor: float,
    stack: Array,
) -> int:
    """Move the horizons of a leaf's points beyond the least reach. Return the measurements made."""
    base = leaf * RUN
    cores, steps = load(offers.cores, base, RUN), load(frontier.steps, base, RUN)
    before = load(offers.horizons, base, RUN)
    active = (before <= frontier.least[1] * factor) & (before < np.inf)
    after, stack[0], height, work = where(active, np.inf, before), 0, 1, 0
    while height:
        height -= 1
        node = stack[u64(height)]
        greatest = offers.greatest[u64(node)]
        if greatest < 0:
            continue
        bounds, work = max(cores, to_node(norm, tree, leaf, tree, node)), work + 1
        useful = active & beats(bounds, steps, greatest, offers.latest[u64(node)])
        later = useful & (bounds > frontier.least[1] * factor)
        after, now = where(later, min(after, bounds), after), useful ^ later
        if not is_leaf(tree, node):
            if bits(now):
                height = push_children(
                    tree, node, tree, base + lowest_bit(bits(now)), stack, height
                )
            continue
        lanes = bits(now & (bounds >= before))  # nearer leaves have had their offers
        start, work = tree.starts[u64(node)], work + count_bits(lanes)
        if lanes and _offer_to_leaf(tree, norm, frontier, offers, base, lanes, start):
            enter_run(frontier, start)
            _summarise(frontier, offers, node, start)
    store(offers.horizons, base, after)
    return work


@helper
def _offer_to_leaf(
    tree: KDTree, norm: Norm, frontier: Frontier, offers: Offers, base: int, lanes: int, start: int
) -> bool:
    """Offer from some positions after `base` to the leaf at `start`. Return whether any was taken."""
    reach, sources, taken = load(frontier.reach, start, RUN), load(frontier.sources, start, RUN), 0
    while lanes:
        position, lanes = base + lowest_bit(lanes), lanes & (lanes - 1)
        values = max(to_leaf(norm, tree, position, tree, start), offers.cores[u64(position)])
        step = frontier.steps[u64(position)]
        better = beats(values, step, reach, sources)
        reach, sources = where(better, values, reach), where(better, step, sources)
        taken |= bits(better)
    store(frontier.reach, start, reach)
    store(frontier.sources, start, sources)
    return taken != 0


@helper
def _summarise(frontier: Frontier, offers: Offers, node: int, start: int) -> None:
    """Update `greatest` and `latest` from a leaf upwards. A finished node's greatest is negative."""
    reach = load(frontier.reach, start, RUN)
    greatest = lane_max(max(splat(-1, np.float64, RUN), reach))
    latest = lane_max(where(reach >= 0, load(frontier.sources, start, RUN), UNREACHED))
    while offers.greatest[u64(node)] != greatest or offers.latest[u64(node)] != latest:
        offers.greatest[u64(node)], offers.latest[u64(node)] = greatest, latest
        if node == 0:
            break
        sibling, node = u64(((node + 1) ^ 1) - 1), (node - 1) >> 1
        greatest, latest = (
            max(greatest, offers.greatest[sibling]),
            max(latest, offers.latest[sibling]),
        )
