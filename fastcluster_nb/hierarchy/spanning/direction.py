"""Ordering the ends of a tree's edges as Prim's algorithm would, which numbers scikit-learn's clusters."""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...runtime.threads import ALONE, SCATTERED_NS


def point_away_from(root: int, ends: Array) -> None:
    """Leaves are peeled off one by one; the XOR of a leaf's edges is the one that it has left."""
    tallies = np.zeros((3, len(ends) + 1), np.int32)
    ALONE.run(_tally_edges, len(ends), SCATTERED_NS * len(ends), ends, *tallies)
    tallies[0, root] += 2  # so that it never becomes a leaf
    ALONE.run(_peel_leaves, len(ends) + 1, SCATTERED_NS * len(ends), ends, *tallies)


@kernel
def _tally_edges(
    first: int, last: int, ends: Array, degrees: Array, edges: Array, others: Array
) -> None:
    for edge in range(first, last):
        for side in range(2):
            row = ends[edge, side]
            degrees[row] += 1
            edges[row] ^= edge
            others[row] ^= ends[edge, 1 - side]


@kernel
def _peel_leaves(
    first: int, last: int, ends: Array, degrees: Array, edges: Array, others: Array
) -> None:
    for start in range(first, last):
        row = start
        while degrees[row] == 1:
            edge, parent = edges[row], others[row]
            ends[edge, 0], ends[edge, 1], degrees[row] = parent, row, 0
            degrees[parent] -= 1
            edges[parent] ^= edge
            others[parent] ^= row
            row = parent
