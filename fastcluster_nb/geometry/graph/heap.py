"""A binary heap of numbered items whose keys can change."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.jit import helper
from ...runtime.sorting import stable_order, take_rows
from ...runtime.threads import Team


class Heap(NamedTuple):
    """`items[0]` has the least key. Item i is at `places[i]`, and `keys` is in the heap's order."""

    keys: Array
    items: Array
    places: Array


def heap_of(keys: Array, team: Team) -> Heap:
    items = stable_order(keys, team).astype(np.int32)  # a sorted array is a heap
    places = np.empty_like(items)
    places[items] = np.arange(len(items))
    return Heap(take_rows(keys, items, team), items, places)


@helper
def set_key(heap: Heap, item: int, key: float) -> None:
    keys, items, at = heap.keys, heap.items, i64(heap.places[item])
    while True:
        source, child = (at - 1) >> 1, 2 * at + 1
        if at == 0 or keys[u64(source)] <= key:
            if child >= len(keys):
                break
            source = child + (keys[u64(min(child + 1, len(keys) - 1))] < keys[u64(child)])
            if key <= keys[u64(source)]:
                break
        keys[u64(at)], items[u64(at)] = keys[u64(source)], items[u64(source)]
        heap.places[u32(items[u64(at)])], at = at, source
    keys[u64(at)], items[u64(at)], heap.places[item] = key, item, at


@helper
def truncated(heap: Heap, size: int) -> Heap:
    """What is left of a heap's arrays once removals have brought it down to `size` items."""
    return Heap(heap.keys[:size], heap.items[:size], heap.places)


@helper
def without(heap: Heap, item: int) -> Heap:
    """Remove an item, and return the shorter heap that must be used from then on."""
    last = len(heap.keys) - 1
    rest, filler = truncated(heap, last), heap.items[last]
    if filler != item:
        heap.places[filler] = heap.places[item]
        set_key(rest, filler, heap.keys[last])
    return rest
