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
from ...runtime.arrays import CACHE_LINE, Array, aligned_empty, i64, u32, u64
from ...runtime.jit import by_type, helper, kernel
from ..tree.merges import Merges, clusters_left, record
from .centroids import Centroids, unite_centroids
from .clusters import NOBODY, Clusters, is_current, remember
from .farthest import FEW_POINTS
from .in_tiles import CentroidTiles, nearest_in_tiles, unite_in_tiles
from .in_tree import CentroidTree, nearest_in_tree, unite_in_tree
from .members import Members, nearest_by_members, unite_members
from .methods import INVERTING

Engine: TypeAlias = CentroidTree | Members | CentroidTiles | Centroids

#: What a kernel returns instead of a count when the engine must be rebuilt before it can merge.
FULL = -1
#: What a merge costs in a few columns.
MERGE_NS = 60


class Scratch(NamedTuple):
    """The stack of a walk in the tree, and what a search for the farthest pair needs.

    Searches add to `spent[0]` the whole nanoseconds that they reckon to have taken.
    """

    walk: Array
    spans: Array
    boxes: Array
    suspects: Array
    spent: Array


def new_scratch(width: int) -> Scratch:
    walk, spans = np.empty(2 * STACK, np.int64), np.empty((STACK, 4), np.int64)
    boxes, suspects = np.empty((2, 3, width)), np.empty(2 * FEW_POINTS, np.int32)
    spent = aligned_empty((CACHE_LINE // 8,), np.int64)  # a line that no other thread writes to
    return Scratch(walk, spans, boxes, suspects, spent)


@by_type
def _nearest(
    engine: Any, clusters: Any, slot: Any, partner: Any, value: Any, scratch: Any
) -> Callable[..., Any]:
    """Return the nearest cluster and its value; or `partner` and `value`, if none is nearer."""
    searches: dict[type, Callable[..., Any]] = {
        CentroidTree: nearest_in_tree,
        Members: nearest_by_members,
        CentroidTiles: nearest_in_tiles,
    }
    return searches[engine.instance_class]


@by_type
def _unite(engine: Any, clusters: Any, kept: Any, gone: Any) -> Callable[..., bool]:
    """Make the union, with its weight, in the slot `kept`; or say that there is no room."""

    def plainly(engine: Centroids, clusters: Clusters, kept: int, gone: int) -> bool:
        unite_centroids(engine, clusters.weights, kept, gone)
        return True

    ways: dict[type, Callable[..., bool]] = {
        CentroidTree: unite_in_tree,
        Members: unite_members,
        CentroidTiles: unite_in_tiles,
    }
    return ways.get(engine.instance_class, plainly)


@helper
def _merge(
    engine: Engine, clusters: Clusters, one: int, other: int, height: float, merges: Merges
) -> bool:
    """The union takes the first slot."""
    if not _unite(engine, clusters, one, other):
        return False
    record(merges, clusters.rows[one], clusters.rows[other], height)
    clusters.heights[one] = _no_lower(clusters, one, other, height)
    clusters.versions[one] = clusters.versions[other] = merges.made[0]
    return True


@helper
def _no_lower(clusters: Clusters, one: int, other: int, value: float) -> float:
    """Rounding must not put a merge below those that made its clusters."""
    return float(max(value, clusters.heights[one], clusters.heights[other]))


@kernel
def find_partners(
    first: int, last: int, engine: Engine, clusters: Clusters, scratch: Scratch
) -> int:
    """Search for each live cluster whose partner has changed, and count those."""
    searches = scratch.spent[0] = 0
    for slot in range(first, last):
        if (clusters.weights[u64(slot)] > 0) & (not is_current(clusters, slot)):
            partner, value = _nearest(engine, clusters, slot, i64(NOBODY), np.inf, scratch)
            remember(clusters, slot, partner, value)
            searches += 1
    return searches


@kernel
def list_pairs(
    first: int,
    last: int,
    clusters: Clusters,
    edges: Array,
    slots: Array,
    sizes: Array,
    across: Array,
) -> None:
    """From each part's start, list the first slots of its mutual nearest pairs.

    Mark instead those whose partners are `across` its end.
    """
    for part in range(first, last):
        start, stop, size = u64(edges[part]), u64(edges[part + 1]), u64(0)
        for slot in range(start, stop):
            other = u32(clusters.partners[slot])
            mutual = (slot < other) & (u32(clusters.partners[other]) == slot)
            paired = mutual & (clusters.weights[slot] > 0)
            slots[start + size], across[slot] = slot, paired & (other >= stop)
            size += u64(paired & (other < stop))
        sizes[part] = size


@kernel
def merge_pairs(
    first: int,
    last: int,
    engine: Engine,
    clusters: Clusters,
    slots: Array,
    starts: Array,
    sizes: Array,
    cursors: Array,
    merges: Merges,
) -> None:
    """Merge each part's run of `slots` with their partners, recording at that part's cursor.

    In a tree a part is a branch, so merges in different parts move no box in common. Their updates
    of `lightest` may cross, but any old value there is still a bound.
    """
    for part in range(first, last):
        own = Merges(merges.ends, merges.heights, cursors[part : part + 1])
        for slot in slots[starts[part] : starts[part] + sizes[part]]:
            other = i64(clusters.partners[slot])
            height = _no_lower(clusters, slot, other, clusters.values[slot])
            if not _merge(engine, clusters, i64(slot), other, height, own):
                return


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
    budget: int,
    merges: Merges,
    scratch: Scratch,
) -> int:
    """Stop at `until` merges, or once `budget` is spent. Return the chain's length, to go on from."""
    first_live = scratch.spent[0] = 0
    while scratch.spent[0] < budget and merges.made[0] < until:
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
    engine: CentroidTree | CentroidTiles,
    clusters: Clusters,
    heap: Heap,
    until: int,
    budget: int,
    merges: Merges,
    scratch: Scratch,
) -> None:
    """A pair's value is bounded below by the key of its younger cluster, so stale keys can wait."""
    heap, scratch.spent[0] = truncated(heap, clusters_left(merges)), 0
    while scratch.spent[0] < budget and merges.made[0] < until:
        slot = i64(heap.items[0])
        if is_current(clusters, slot):
            other, height = i64(clusters.partners[slot]), clusters.values[slot]
            if engine.centroids.method not in INVERTING:
                height = _no_lower(clusters, slot, other, height)
            _merge(engine, clusters, slot, other, height, merges)
            heap = without(heap, other)
            if merges.made[0] == len(merges.heights):
                return
        partner, value = _nearest(engine, clusters, slot, i64(NOBODY), np.inf, scratch)
        remember(clusters, slot, partner, value)
        set_key(heap, slot, value)
