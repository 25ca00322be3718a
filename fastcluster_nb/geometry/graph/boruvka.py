"""The minimum spanning tree, by Borůvka's algorithm on the k-d tree.

An edge weighs the most of its reduced length and its two ends' `cores`. In each round every
component takes its lightest way out. Short lists of nearest neighbours supply most of those; a
point searches the tree only while its `floor`, below which it has no unlisted edge out, could win.
"""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array, ceil_div, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import bits, lane_min, lowest_bit, where
from ...runtime.threads import PerThread, Team
from ..distance.norms import Norm
from ..search.kdtree import RUN, KDTree
from ..search.packets import is_leaf, new_stack, push_children, to_leaf, to_node
from .union_find import PADDING, find

NO_EDGE = MIXED = -1
#: Packets that share what they learn of their components. It is set by the rows alone, so threads change
#: no tie; small data still make a few parts.
LARGEST_PART, FEWEST_PARTS = 128, 8
#: Components that a part remembers at a time.
MEMORY = 256


class Frontier(NamedTuple):
    """By position: the component, and the lightest known edge out. `lightest` is by component."""

    components: Array
    cores: Array
    floors: Array
    weights: Array
    targets: Array
    lightest: Array


class Summaries(NamedTuple):
    """By node: the one component below it or `MIXED`, and the least core."""

    components: Array
    cores: Array


def spanning_by_boruvka(
    tree: KDTree, norm: Norm, listed: Array, neighbours: Array, cores: Array, team: Team
) -> tuple[Array, Array]:
    """Return the edges, between positions, given each position's `neighbours` and their distances."""
    count, padded = len(tree.order), tree.columns.shape[1]
    frontier = Frontier(
        components=np.arange(padded, dtype=np.int32).clip(max=count - 1),
        cores=np.full(padded, np.inf),
        floors=np.full(padded, np.inf),
        weights=np.full(padded, np.inf),
        targets=np.full(padded, NO_EDGE, np.int32),
        lightest=np.empty(count),
    )
    frontier.cores[:count] = cores
    np.maximum(cores, listed[:, -1], out=frontier.floors[:count])
    summaries = Summaries(np.empty(len(tree.starts), np.int32), np.empty(len(tree.starts)))
    ends, weights = np.empty((count - 1, 2), np.int32), np.empty(count - 1)
    has_list, exits = np.ones(count, np.bool_), np.empty(count, np.int32)
    scratch = PerThread(lambda: (new_stack(), np.empty((2, MEMORY)), np.empty(RUN)))
    size = min(LARGEST_PART, ceil_div(count, FEWEST_PARTS * RUN))
    parts, components = ceil_div(count, size * RUN), count
    search_ns = 2.0 * tree.columns.size * tree.most_visits()
    renamed = np.arange(count + PADDING, dtype=np.int32)
    for _ in team.steps("Spanning tree", range(count.bit_length())):  # each round halves them
        if components == 1:
            break
        team.run(_offer_listed, count, 8 * count, listed, neighbours, has_list, frontier)
        _choose_exits(frontier, components, exits)
        _summarise(tree, frontier, summaries)
        team.run(_search, parts, search_ns, size, tree, norm, frontier, summaries, scratch=scratch)
        _choose_exits(frontier, components, exits)
        components = _join(frontier, components, exits, renamed, ends, weights)
        team.run(_rename, padded, count, frontier.components, renamed)
    return ends, weights


@kernel
def _offer_listed(
    first: int, last: int, listed: Array, neighbours: Array, has_list: Array, frontier: Frontier
) -> None:
    components, cores = frontier.components, frontier.cores
    for point in range(u64(first), u64(last)):
        own, target, weight = components[point], frontier.targets[point], frontier.weights[point]
        if target != NO_EDGE and components[u32(target)] != own:
            continue  # it beat the listed edges before, and there are no more of those now
        target, weight = np.int32(NO_EDGE), np.inf
        if has_list[point]:
            foreign = False
            for at in range(neighbours.shape[1]):
                other = neighbours[point, at]
                outside = components[u32(other)] != own
                offer = np.inf
                if outside:
                    offer = max(listed[point, at], cores[point], cores[u32(other)])
                target = other if offer < weight else target
                weight = min(offer, weight)
                foreign |= outside
            has_list[point] = foreign
        frontier.targets[point], frontier.weights[point] = target, weight


@kernel
def _choose_exits(frontier: Frontier, components: int, exits: Array) -> None:
    for component in range(components):
        frontier.lightest[component] = np.inf
    for point in range(u64(len(exits))):
        own = u32(frontier.components[point])
        if frontier.weights[point] < frontier.lightest[own]:
            exits[own], frontier.lightest[own] = point, frontier.weights[point]


@kernel
def _summarise(tree: KDTree, frontier: Frontier, summaries: Summaries) -> None:
    for node in range(len(tree.starts) - 1, -1, -1):
        if is_leaf(tree, node):
            names = load(frontier.components, tree.starts[node], RUN)
            own = frontier.components[tree.starts[node]]
            summaries.components[node] = MIXED if bits(names != own) else own
            summaries.cores[node] = lane_min(load(frontier.cores, tree.starts[node], RUN))
        else:
            left, right = 2 * node + 1, 2 * node + 2
            own = summaries.components[left]
            summaries.components[node] = own if own == summaries.components[right] else MIXED
            summaries.cores[node] = min(summaries.cores[left], summaries.cores[right])


@helper
def _search_packet(
    tree: KDTree,
    norm: Norm,
    packet: int,
    frontier: Frontier,
    summaries: Summaries,
    stack: Array,
    radii: Array,
) -> None:
    """Find edges lighter than `radii`, which shrink for all of a component's lanes together."""
    base, stack[0], height = packet * RUN, 0, 1
    names, floors = load(frontier.components, base, RUN), load(frontier.floors, base, RUN)
    while height:
        height -= 1
        node, limits = stack[u64(height)], load(radii, 0, RUN)
        foreign = names != summaries.components[u64(node)]
        lanes = bits(foreign & (max(floors, summaries.cores[u64(node)]) < limits))
        if lanes:
            lanes &= bits(to_node(norm, tree, packet, tree, node) < limits)
        if lanes and not is_leaf(tree, node):
            height = push_children(tree, node, tree, base + lowest_bit(lanes), stack, height)
            continue
        start = tree.starts[u64(node)]
        while lanes:
            lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
            point, own = u64(base + lane), frontier.components[u64(base + lane)]
            lengths = to_leaf(norm, tree, base + lane, tree, start)
            weights = max(max(lengths, load(frontier.cores, start, RUN)), frontier.cores[point])
            lighter = (weights < radii[u64(lane)]) & (load(frontier.components, start, RUN) != own)
            if bits(lighter):
                least = lane_min(where(lighter, weights, np.inf))
                frontier.weights[point] = least
                frontier.targets[point] = start + lowest_bit(bits(lighter & (weights == least)))
                store(radii, 0, where(names == own, least, load(radii, 0, RUN)))


@kernel
def _search(
    first: int,
    last: int,
    size: int,
    tree: KDTree,
    norm: Norm,
    frontier: Frontier,
    summaries: Summaries,
    scratch: Any,
) -> None:
    stack, memory, radii = scratch
    for part in range(first, last):
        for at in range(MEMORY):
            memory[0, at] = MIXED
        for packet in range(part * size, min((part + 1) * size, len(frontier.cores) // RUN)):
            base = packet * RUN
            for lane in range(RUN):
                own = u32(frontier.components[u64(base + lane)])
                slot = own % u32(MEMORY)
                radii[lane] = memory[1, slot] if memory[0, slot] == own else frontier.lightest[own]
            floors = load(frontier.floors, base, RUN)
            if bits(floors < load(radii, 0, RUN)):
                _search_packet(tree, norm, packet, frontier, summaries, stack, radii)
                store(frontier.floors, base, max(floors, load(radii, 0, RUN)))
                for lane in range(RUN):
                    own = u32(frontier.components[u64(base + lane)])
                    slot = own % u32(MEMORY)
                    memory[0, slot], memory[1, slot] = own, radii[lane]


@kernel
def _join(
    frontier: Frontier,
    components: int,
    exits: Array,
    forest: Array,
    ends: Array,
    weights: Array,
) -> int:
    """Take each exit that closes no cycle, and leave in `forest` the components' new numbers."""
    made, left = len(exits) - components, 0
    for component in range(components):
        forest[component] = component
    for component in range(components):
        point = exits[component]
        one = find(forest, component)
        other = find(forest, frontier.components[frontier.targets[point]])
        if one != other:
            forest[max(one, other)] = min(one, other)
            ends[made, 0], ends[made, 1] = point, frontier.targets[point]
            weights[made] = frontier.weights[point]
            made += 1
    for component in range(components):
        parent = forest[component]
        forest[component] = left if parent == component else forest[u32(parent)]
        left += parent == component
    return left


@kernel
def _rename(first: int, last: int, components: Array, numbers: Array) -> None:
    for point in range(u64(first), u64(last)):
        components[point] = numbers[u32(components[point])]
