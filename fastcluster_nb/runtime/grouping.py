"""Listing the items that share each key: a counting sort."""

from typing import NamedTuple

import numpy as np

from .arrays import Array, u32, u64
from .jit import kernel
from .threads import ALONE

#: Nanoseconds to count or to place one item.
ITEM_NS = 4


class Groups(NamedTuple):
    """The items with key g are `members[starts[g]:starts[g + 1]]`, ascending."""

    starts: Array
    members: Array


def group_by(keys: Array, count: int) -> Groups:
    """Group the places of int32 `keys`, which are below `count`. Negative keys are left out."""
    cursors = np.zeros(count + 2, np.int64)
    ALONE.run(_count, len(keys), ITEM_NS * len(keys), keys, cursors[2:])
    cursors.cumsum(out=cursors)
    members = np.empty(cursors[-1], np.int32 if len(keys) < 2**31 else np.int64)
    # Each cursor moves from its group's start to its end, which is the next group's start.
    ALONE.run(_place, len(keys), ITEM_NS * len(keys), keys, cursors[1:], members)
    return Groups(cursors[:-1], members)


@kernel
def _count(first: int, last: int, keys: Array, sizes: Array) -> None:
    for key in keys[first:last]:
        if key >= 0:
            sizes[u32(key)] += 1


@kernel
def _place(first: int, last: int, keys: Array, cursors: Array, members: Array) -> None:
    for item in range(first, last):
        key = keys[u64(item)]
        if key >= 0:
            members[u64(cursors[u32(key)])] = item
            cursors[u32(key)] += 1
