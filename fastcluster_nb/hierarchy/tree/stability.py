"""HDBSCAN's condensed tree and its choice of clusters (Campello, Moulavi and Sander, 2013).

Going down the single-linkage tree, density is one over the height. A cluster lives on through a
split that sheds too few rows, and ends when it splits into two that are both large enough.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ...runtime.jit import helper, kernel
from ...runtime.threads import ALONE, SCATTERED_NS

ROOT, NONE = 0, -1


class Condensed(NamedTuple):
    """By cluster, parents first. `ends` is the greatest density at which it loses a row or splits."""

    parents: Array
    births: Array
    ends: Array
    sizes: Array
    stabilities: Array
    depths: Array
    offsets: Array


class Nodes(NamedTuple):
    """By node of the full tree: its cluster, the density at which it left that, and where it lies."""

    clusters: Array
    exits: Array
    depths: Array
    offsets: Array


def flat_clusters(
    Z: Array, min_size: int, leaves: bool, allow_root: bool, epsilon: float, max_size: int
) -> tuple[Array, Array]:
    """Return labels, numbered as a breadth-first walk meets the clusters, and strengths of membership."""
    tree, nodes = _condensed(Z, min_size)
    rows, count = len(Z) + 1, len(tree.parents)
    owners, below = np.full(count, NONE), np.zeros(count)
    _select(tree, leaves, allow_root, float(epsilon), max_size, owners, below)
    chosen = np.flatnonzero(owners == np.arange(count))
    numbers = np.full(count + 1, NONE)
    breadth_first = np.lexsort([tree.offsets[chosen], tree.depths[chosen]])
    numbers[chosen[breadth_first]] = np.arange(len(chosen))
    owner, exits = owners[nodes.clusters[:rows]], nodes.exits[:rows]
    if owners[ROOT] == ROOT:  # all rows are in the root, so only those that stay longest count
        owner = np.where(exits >= (1 / epsilon if epsilon else tree.ends[ROOT]), owner, NONE)
    ends = tree.ends[owner]
    strengths = np.divide(exits, ends, out=np.ones(rows), where=exits < ends)
    return numbers[owner], np.where(owner == NONE, 0, strengths)


def _condensed(Z: Array, min_size: int) -> tuple[Condensed, Nodes]:
    size, room = 2 * len(Z) + 1, 2 * (len(Z) + 1) // min_size + 2
    nodes = Nodes(np.zeros(size, np.int32), np.full(size, -1.0), *np.zeros((2, size), np.int32))
    tree = Condensed(np.zeros(room, np.int64), *np.zeros((4, room)), *np.zeros((2, room), np.int64))
    born = np.ones(1, np.int64)
    ALONE.run(_condense, len(Z), SCATTERED_NS * len(Z), Z, min_size, nodes, tree, born)
    return Condensed(*(field[: born[0]] for field in tree)), nodes


@kernel
def _condense(
    first: int, last: int, Z: Array, min_size: int, nodes: Nodes, tree: Condensed, born: Array
) -> None:
    """Undo merges, counted from the top. `born[0]` is the number of clusters so far."""
    rows, count = len(Z) + 1, born[0]
    for merge in range(rows - 2 - first, rows - 2 - last, -1):
        node, density = rows + merge, 1 / Z[merge, 2]
        cluster, offset, left = nodes.clusters[node], nodes.offsets[node], int(Z[merge, 0])
        left_size = Z[left - rows, 3] if left >= rows else 1.0
        splits = min(left_size, Z[merge, 3] - left_size) >= min_size
        for child, size in (left, left_size), (int(Z[merge, 1]), Z[merge, 3] - left_size):
            nodes.clusters[child], nodes.exits[child] = cluster, nodes.exits[node]
            nodes.depths[child], nodes.offsets[child] = nodes.depths[node] + 1, offset
            offset += int(size)
            if nodes.exits[node] < 0 and (splits or size < min_size):
                tree.ends[cluster] = density
                if density > tree.births[cluster]:
                    tree.stabilities[cluster] += (density - tree.births[cluster]) * size
                if splits:
                    tree.parents[count], tree.births[count] = cluster, density
                    tree.sizes[count] = size
                    tree.depths[count] = nodes.depths[child]
                    tree.offsets[count] = nodes.offsets[child]
                    tree.sizes[ROOT] += size if cluster == ROOT else 0
                    nodes.clusters[child], count = count, count + 1
                else:
                    nodes.exits[child] = density
    born[0] = count


@kernel
def _select(
    tree: Condensed,
    leaves: bool,
    allow_root: bool,
    epsilon: float,
    max_size: int,
    owners: Array,
    below: Array,
) -> None:
    """Set each cluster's chosen ancestor. `below` holds the best stability among its descendants."""
    parents, count = tree.parents, len(owners)
    for cluster in range(count - 1, -1, -1):
        if leaves:
            wanted = not below[cluster] and cluster != ROOT
            below[parents[cluster]] = 1
        else:
            wanted = below[cluster] <= tree.stabilities[cluster] and tree.sizes[cluster] <= max_size
            wanted &= cluster != ROOT or allow_root
            below[parents[cluster]] += tree.stabilities[cluster] if wanted else below[cluster]
        owners[cluster] = cluster if wanted else NONE
    _keep_topmost(parents, owners)
    for cluster in range(count - 1, 0, -1):  # one born below `epsilon` gives way to its parent
        if (
            owners[cluster] == cluster
            and 1 / tree.births[cluster] < epsilon
            and (parents[cluster] != ROOT or allow_root)
        ):
            owners[parents[cluster]] = parents[cluster]
    _keep_topmost(parents, owners)


@helper
def _keep_topmost(parents: Array, owners: Array) -> None:
    for cluster in range(1, len(owners)):
        if owners[parents[cluster]] != NONE:
            owners[cluster] = owners[parents[cluster]]
