"""Three orders in which to merge, over any engine that can find a nearest cluster and merge two.

Where no merge brings a cluster closer to others, any two that are each other's nearest may merge:
all such pairs at once, in *rounds*, or as a *chain* of nearest neighbours meets them. Centroid and
median must take the closest pair of all, from a *heap*.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...geometry.graph.heap import Heap, set_key, truncated, without
from ...geometry.search.packets import STACK
from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.jit import by_type, helper, kernel
from ..tree.merges import Merges, clusters_left, record
from .clusters import NOBODY, Clusters, is_current, remember
from .farthest import FEW_POINTS
from .in_tree import CentroidTree, nearest_in_tree, unite_in_tree
from .members import Members, nearest_by_members, unite_members

Engine: TypeAlias = CentroidTree | Members

#: What a kernel returns instead of a count when the engine must be rebuilt before it can merge.
FULL = -1
INSIDE, ACROSS = 1, 2


class Scratch(NamedTuple):
    """The stack of a walk in the tree, and what a search for the farthest pair needs."""

    walk: Array
    spans: Array
    boxes: Array
    suspects: Array


def new_scratch(width: int) -> Scratch:
    walk, spans = np.empty(2 * STACK, np.int64), np.empty((STACK, 4), np.int64)
    return Scratch(walk, spans, np.empty((2, 3, width)), np.empty(2 * FEW_POINTS, np.int32))


@by_type
def _nearest(
    engine: Any, clusters: Any, slot: Any, partner: Any, value: Any, scratch: Any
) -> Callable[..., Any]:
    """Return the nearest cluster and its value; or `partner` and `value`, if none is nearer."""
    return nearest_in_tree if engine.instance_class is CentroidTree else nearest_by_members


@by_type
def _unite(engine: Any, clusters: Any, kept: Any, gone: Any) -> Callable[..., bool]:
    """Make the union, with its weight, in the slot `kept`; or say that there is no room."""
    return unite_in_tree if engine.instance_class is CentroidTree else unite_members


@helper
def _merge(
    engine: Engine, clusters: Clusters, one: int, other: int, height: float, merges: Merges
) -> bool:
    """The union takes the first slot."""
    if not _unite(engine, clusters, one, other):
        return False
    record(merges, clusters.rows[one], clusters.rows[other], height)
    clusters.heights[one] = height
    clusters.versions[one] += 1
    clusters.versions[other] += 1
    return True


@helper
def _no_lower(clusters: Clusters, one: int, other: int, value: float) -> float:
    """Rounding must not put a merge below those that made its clusters."""
    return float(max(value, clusters.heights[one], clusters.heights[other]))


@kernel
def find_partners(
    first: int, last: int, engine: Engine, clusters: Clusters, slots: Array, scratch: Scratch
) -> None:
    for at in range(first, last):
        partner, value = _nearest(engine, clusters, i64(slots[at]), i64(NOBODY), np.inf, scratch)
        remember(clusters, slots[at], partner, value)


@kernel
def mark_pairs(first: int, last: int, clusters: Clusters, edges: Array, marks: Array) -> None:
    """Mark the first slot of each mutual nearest pair, by whether the pair leaves its part."""
    for part in range(first, last):
        for slot in range(u64(edges[part]), u64(edges[part + 1])):
            other = u32(clusters.partners[slot])
            mutual = (slot < other) & (u32(clusters.partners[other]) == slot)
            paired = mutual & (clusters.weights[slot] > 0)
            marks[slot] = paired * (INSIDE if other < edges[part + 1] else ACROSS)


@kernel
def merge_pairs(
    first: int,
    last: int,
    engine: Engine,
    clusters: Clusters,
    slots: Array,
    ends: Array,
    cursors: Array,
    merges: Merges,
) -> None:
    """Merge each part's run of `slots` with their partners, recording at that part's cursor.

    A part is a branch of the tree, so merges in different parts move no box in common. Their
    updates of `lightest` may cross, but any old value there is still a bound.
    """
    for part in range(first, last):
        own = Merges(merges.ends, merges.heights, cursors[part : part + 1])
        for slot in slots[ends[part] : ends[part + 1]]:
            other = i64(clusters.partners[slot])
            height = _no_lower(clusters, slot, other, clusters.values[slot])
            if not _merge(engine, clusters, i64(slot), other, height, own):
                return


@kernel
def mark_stale(first: int, last: int, clusters: Clusters, marks: Array) -> None:
    for slot in range(first, last):
        marks[u64(slot)] = (clusters.weights[u64(slot)] > 0) & (not is_current(clusters, slot))


@helper
def _link_holds(clusters: Clusters, slot: int, partner: int) -> bool:
    if not clusters.weights[slot] or clusters.partners[slot] != partner:
        return False
    return bool(is_current(clusters, slot))


@kernel
def follow_chain(
    engine: Engine,
    clusters: Clusters,
    chain: Array,
    length: int,
    until: int,
    steps: int,
    merges: Merges,
    scratch: Scratch,
) -> int:
    """Stop at `until` merges, or after `steps` searches. Return the chain's length, to go on from."""
    first_live = 0
    while steps and merges.made[0] < until:
        steps -= 1
        if length == 0:
            while not clusters.weights[first_live]:
                first_live += 1
            chain[0], length = first_live, 1
        tip, before, value = i64(chain[length - 1]), i64(NOBODY), np.inf
        if length > 1:  # the link back wins a tie, so links only shorten and the chain cannot loop
            before = i64(chain[length - 2])
            value = clusters.values[before]
        if not clusters.weights[tip] or (length > 1 and not _link_holds(clusters, before, tip)):
            length = 0  # rounding led the chain into itself
            continue
        partner, value = _nearest(engine, clusters, tip, before, value, scratch)
        remember(clusters, tip, partner, value)
        if partner != before and length == len(chain):
            length = 0
        elif partner != before:
            chain[length], length = partner, length + 1
        else:
            height = _no_lower(clusters, tip, before, value)
            if not _merge(engine, clusters, min(tip, before), max(tip, before), height, merges):
                return FULL
            length -= 2
    return length


@kernel
def drain_heap(
    engine: Engine,
    clusters: Clusters,
    heap: Heap,
    until: int,
    steps: int,
    merges: Merges,
    scratch: Scratch,
) -> None:
    """A pair's value is bounded below by the key of its younger cluster, so stale keys can wait."""
    heap = truncated(heap, clusters_left(merges))
    while steps and merges.made[0] < until:
        steps -= 1
        slot = i64(heap.items[0])
        if is_current(clusters, slot):
            other = i64(clusters.partners[slot])
            _merge(engine, clusters, slot, other, clusters.values[slot], merges)
            heap = without(heap, other)
            if merges.made[0] == len(merges.heights):
                return
        partner, value = _nearest(engine, clusters, slot, i64(NOBODY), np.inf, scratch)
        remember(clusters, slot, partner, value)
        set_key(heap, slot, value)
