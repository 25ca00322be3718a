"""HDBSCAN's condensed tree (Campello, Moulavi and Sander, 2013).

Going down the single-linkage tree, the merges of one height are undone together, and a cluster falls
into parts. A part *lasts* if it holds enough rows at some lower height. With one such part the cluster
lives on, with several it splits, and with none it ends. The other parts' rows fall out.
"""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, factor
from ...runtime.jit import helper, kernel
from ...runtime.threads import SCATTERED_NS, Team

ROOT = 0
#: Scaling turns the ties of whole numbers into heights that differ by rounding, and sums round too.
#: A part that lasts, or a sum that wins, by less than this share does not.
ROUNDING = 1e-10


class Condensed(NamedTuple):
    """Clusters, numbered as a breadth-first walk meets them, and the rows that fall out of them.

    Levels are heights; density is one over height. The root is its own parent, born at infinity.
    """

    parents: Array
    births: Array
    #: The height at which a cluster splits or loses its last rows.
    deaths: Array
    #: The same, but above zero: equal rows are infinitely dense, and would make all others count as nothing.
    peaks: Array
    #: Its weight at birth.
    sizes: Array
    #: By row: the last cluster that holds it, the height at which it falls out, and its weight.
    homes: Array
    exits: Array
    weights: Array


class _Rows(NamedTuple):
    weights: Array
    floors: Array
    homes: Array
    exits: Array


class _Born(NamedTuple):
    """By cluster, in order of discovery. `made[0]` of them are known."""

    parents: Array
    births: Array
    sizes: Array
    #: The depth and offset of its branch, by which scikit-learn numbers clusters.
    places: Array
    made: Array


_MERGE = np.dtype(
    [
        ("weight", np.float64),
        ("lowest", np.float64),  # the least height at which some piece of it is large enough
        ("exit", np.float64),
        ("parts", np.int32),  # that last, once all merges of its height are undone
        ("cluster", np.int32),
        ("depth", np.int32),
        ("parted", np.int32),  # the depth at which it last left another lasting part
        ("offset", np.int32),  # rows to its left
        ("splits", np.bool_),
    ],
    align=True,
)


def condense(Z: Array, min_size: float, weights: Array, floors: Array, team: Team) -> Condensed:
    """Condense a linkage matrix whose heights never fall.

    A row stands for `weights` copies of itself, which fall apart at its height in `floors`. Without
    weights, both are `ALL_ONES`.
    """
    count = len(Z) + 1
    row_weights = weights if weights.size else np.broadcast_to(1.0, count)
    total = row_weights.sum()
    room = 2 * int(min(count, total / min_size)) + 2
    merges = np.zeros(len(Z), _MERGE)
    rows = _Rows(weights, floors, np.empty(count, np.int32), np.empty(count))
    born = _Born(
        np.zeros(room, np.intp), np.full(room, np.inf), np.full(room, total),
        np.zeros((room, 2), np.int32), np.ones(1, np.intp),
    )  # fmt: skip
    cost, enough = SCATTERED_NS * len(Z), min_size * (1 - ROUNDING)
    team.alone.run(_count_parts, len(Z), cost, Z, enough, merges, rows)
    merges["exit"][-1], merges["splits"][-1] = Z[-1, 2], merges["parts"][-1] > 1
    team.alone.run(_undo_merges, len(Z), cost, Z, enough, merges, rows, born)

    order = np.lexsort(born.places[: born.made[0]].T[::-1])
    numbers = order.argsort()
    parents, births, homes = numbers[born.parents[order]], born.births[order], numbers[rows.homes]
    deaths = _least_heights(parents, births, homes, rows.exits)
    peaks = deaths
    if not deaths.all():
        peaks = _least_heights(parents, births, homes, np.where(rows.exits, rows.exits, np.inf))
        peaks[peaks == births] /= 2  # it holds only equal rows, and any lower height will do
    sizes = born.sizes[order]
    return Condensed(parents, births, deaths, peaks, sizes, homes, rows.exits, row_weights)


def _least_heights(parents: Array, births: Array, homes: Array, exits: Array) -> Array:
    least = births.copy()
    np.minimum.at(least, parents, births)
    np.minimum.at(least, homes, exits)
    return least


@helper
def _branch(
    node: int, above: float, Z: Array, enough: float, merges: Array, rows: _Rows
) -> tuple[float, float, float, int]:
    """Return a node's height, weight and `lowest`, and its lasting parts just below the height `above`."""
    at = node - len(rows.homes)
    if at < 0:
        height, weight = factor(rows.floors, node), factor(rows.weights, node)
        lowest = height if weight >= enough else np.inf
    else:
        height, weight, lowest = Z[at, 2], merges[at].weight, merges[at].lowest
        if height == above:
            return height, weight, lowest, int(merges[at].parts)
    return height, weight, lowest, int(lowest < above * (1 - ROUNDING))


@kernel
def _count_parts(
    first: int, last: int, Z: Array, enough: float, merges: Array, rows: _Rows
) -> None:
    for at in range(first, last):
        merge, height = merges[at], Z[at, 2]
        merge.lowest = np.inf
        for side in range(2):
            _, weight, lowest, parts = _branch(int(Z[at, side]), height, Z, enough, merges, rows)
            merge.weight += weight
            merge.parts += parts
            merge.lowest = min(merge.lowest, lowest)
        if merge.weight >= enough:
            merge.lowest = min(merge.lowest, height)


@kernel
def _undo_merges(
    first: int, last: int, Z: Array, enough: float, merges: Array, rows: _Rows, born: _Born
) -> None:
    """Hand each merge's cluster down to its two branches. Merges are counted from the top."""
    for at in range(len(Z) - 1 - first, len(Z) - 1 - last, -1):
        merge, above = merges[at], Z[at, 2]
        offset = merge.offset
        for side in range(2):
            node = int(Z[at, side])
            height, weight, _, parts = _branch(node, above, Z, enough, merges, rows)
            cluster, exit = merge.cluster, height if parts else merge.exit
            parted = merge.depth + 1 if parts < merge.parts else merge.parted
            if parts and merge.splits and height < above:
                cluster = born.made[0]
                born.made[0] += 1
                born.parents[cluster], born.births[cluster] = merge.cluster, above
                born.sizes[cluster] = weight
                born.places[cluster, 0], born.places[cluster, 1] = parted, offset
            if node < len(rows.homes):
                rows.homes[node], rows.exits[node] = cluster, exit
                offset += 1
            else:
                child = merges[node - len(rows.homes)]
                child.cluster, child.exit = cluster, exit
                child.splits = merge.splits if height == above else child.parts > 1
                child.depth, child.parted, child.offset = merge.depth + 1, parted, offset
                offset += int(Z[node - len(rows.homes), 3])


def density(heights: Array) -> Array:
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / heights


def relative_density(heights: Array, lowest: Array) -> Array:
    """Return the density at `heights` as a share of that at `lowest`, and at most one."""
    shares = np.ones(np.broadcast(heights, lowest).shape)
    return np.divide(lowest, heights, out=shares, where=heights > lowest)
