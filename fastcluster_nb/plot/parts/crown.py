"""Which nodes of a tree are drawn, and where. Nodes are numbered as in a linkage matrix."""

from typing import NamedTuple

import numpy as np

from ...hierarchy.tree.branches import highest_below
from ...hierarchy.tree.merges import linkage_matrix
from ...runtime.arrays import Array

MIXED = -1


class Crown(NamedTuple):
    """The top of a tree. `nodes` holds its leaves from left to right, then its merges in order.

    `x` runs parallel to `nodes`, and `children` has each merge's two places in it.
    """

    nodes: Array
    x: Array
    children: Array

    @property
    def leaves(self) -> int:
        return len(self.children) + 1


def _greatest_below(children: Array, values: Array) -> Array:
    """Return for each merge the greatest of its rows' values."""
    of_nodes = np.concatenate([values, np.full(len(children), -np.inf)])
    return highest_below(children, np.maximum(*of_nodes[children.T]))


def label_of_nodes(children: Array, codes: Array) -> Array:
    """Return for each node the code that all its rows share, or `MIXED`."""
    most, least = _greatest_below(children, codes), -_greatest_below(children, -codes)
    return np.concatenate([codes, np.where(most == least, most, MIXED).astype(np.intp)])


def tree_of_rows(children: Array, heights: Array, rows: Array) -> Array:
    """Return the linkage matrix that a tree has among some of its rows."""
    places = np.full(len(children) + 1, -1)
    places[rows] = np.arange(len(rows))
    ends = np.append(places, _greatest_below(children, places)).astype(np.int32)[children]
    both = ends.min(axis=1) >= 0
    return linkage_matrix(ends[both], heights[both], len(rows), keep_sides=True)


def crown_of(children: Array, preferred: Array, leaves: int) -> Crown:
    """Open the last merges until there are that many leaves, the `preferred` ones before any other.

    A preferred merge's parent must be preferred too, so that what is opened hangs from the root.
    """
    rows = len(children) + 1
    merges = np.sort(np.argsort(preferred, kind="stable")[-(leaves - 1) :])
    opened = dict(zip((rows + merges).tolist(), children[merges].tolist(), strict=True))
    ends: list[int] = []
    waiting = [2 * rows - 2]
    while waiting:
        node = waiting.pop()
        if node in opened:
            waiting += reversed(opened[node])
        else:
            ends.append(node)
    nodes = [*ends, *opened]
    place = {node: at for at, node in enumerate(nodes)}
    pairs = [(place[left], place[right]) for left, right in opened.values()]
    x = [float(at) for at in range(len(ends))]
    for left, right in pairs:
        x.append((x[left] + x[right]) / 2)
    return Crown(np.array(nodes), np.array(x), np.array(pairs))
