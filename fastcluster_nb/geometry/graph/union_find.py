"""Union-find that threads can share.

A parent is never larger than its child, so a set's root is its smallest member, whatever the order
of the unions. Members that take no part hold `ABSENT`.
"""

import numpy as np

from ...runtime.arrays import Array, i64, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.atomic import atomic_load, compare_and_swap
from ...runtime.threads import SCATTERED_NS, Team

ABSENT = -1
#: Vectors may read this far past the last member.
PADDING = 64


def new_forest(present: Array) -> Array:
    """Return singletons for the members that are `present`."""
    forest = np.full(len(present) + PADDING, ABSENT, np.int32)
    np.copyto(forest[: len(present)], np.arange(len(present), dtype=np.int32), where=present)
    return forest


@helper
def find(forest: Array, member: int) -> int:
    """Return the root, and point `member` at it. Any ancestor is a valid parent, so races are benign."""
    at = i64(member)
    parent = first = i64(atomic_load(forest, at))
    while True:
        above = i64(atomic_load(forest, parent))
        if above == parent:
            break
        forest[u64(at)] = above
        at, parent = parent, above
    if parent != first:
        forest[u64(member)] = parent
    return parent


@helper
def union(forest: Array, one: int, other: int) -> int:
    """Join two members' sets and return the root."""
    while True:
        one, other = find(forest, one), find(forest, other)
        low, high = min(one, other), max(one, other)
        if low == high or compare_and_swap(forest, high, high, low):
            return low


def number_sets(forest: Array, keys: Array) -> Array:
    """Replace each member's parent by its set's number; sets are counted in order of smallest key."""
    least, roots = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    roots = roots[: _flatten(forest, keys, least, roots)]
    least[roots[least[roots].argsort()]] = np.arange(len(roots))
    _look_up(forest, least)
    return forest


def join_all(forest: Array, edges: Array, team: Team) -> None:
    team.run(_join_all, len(edges), SCATTERED_NS * len(edges), forest, edges)


def components(edges: Array, keys: Array, team: Team) -> Array:
    """Return each member's connected component, counted in order of smallest key."""
    forest = new_forest(np.ones(len(keys), np.bool_))
    join_all(forest, edges, team)
    return number_sets(forest, keys)[: len(keys)]


@kernel
def _join_all(first: int, last: int, forest: Array, edges: Array) -> None:
    for edge in range(first, last):
        union(forest, edges[edge, 0], edges[edge, 1])


@kernel
def _flatten(forest: Array, keys: Array, least: Array, roots: Array) -> int:
    count = 0
    for member in range(len(keys)):
        parent = forest[member]
        if parent == member:
            roots[count], least[member], count = member, keys[member], count + 1
        elif parent != ABSENT:
            root = forest[member] = forest[u32(parent)]
            least[u32(root)] = min(least[u32(root)], keys[member])
    return count


@kernel
def _look_up(forest: Array, numbers: Array) -> None:
    for member in range(len(numbers)):
        if forest[member] != ABSENT:
            forest[member] = numbers[u32(forest[member])]
