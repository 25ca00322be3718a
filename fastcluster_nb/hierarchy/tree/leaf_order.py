"""The order of leaves with the least sum of distances between neighbours (Bar-Joseph et al., 2001).

Rows are renumbered so that every branch is a range. `costs[u, w]` is then the least sum over the
orders of the smallest branch that holds both, among those that run from u to w.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.distance.condensed import matrix_bytes, row_offsets
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.memory import available_bytes, fits
from ...runtime.threads import PerThread, Team


class Branch(NamedTuple):
    """Its children part at `middle`. A leaf's middle is its start."""

    start: int
    middle: int
    stop: int


def check_order_fits(count: int) -> None:
    size = 6 * matrix_bytes(count)  # two squares, the condensed matrix, and a block of temporaries
    if not fits(size):
        raise MemoryError(
            f"optimal_ordering of {count:,} rows needs {size / 1e9:,.1f} GB, and "
            f"{available_bytes() / 1e9:,.1f} GB is available. The tree is the same without it."
        )


def best_leaf_order(Z: Array, condensed: Array, team: Team) -> Array:
    """Return `Z` with the children of some merges swapped. Those of the root stay."""
    count, children = len(Z) + 1, Z[:, :2].astype(np.intp).tolist()
    branches = _lay_out(children, [1] * count + Z[:, 3].astype(np.intp).tolist())
    distances = _square(condensed, np.array([leaf.start for leaf in branches[:count]]))
    costs, scratch = np.empty_like(distances), PerThread(np.empty, count)
    for leaf in range(count):
        costs[leaf], costs[leaf, leaf] = np.inf, 0
    for merge in team.steps("Ordering leaves", range(count - 1)):
        small, large = sorted(
            (branches[child] for child in children[merge]), key=lambda b: b.stop - b.start
        )
        rows, others = small.stop - small.start, large.stop - large.start
        args = small, large, distances, costs
        team.run(_join, rows, rows * others * (rows + others) / 2, *args, scratch=scratch)
    return np.column_stack([_trace_back(children, branches, distances, costs), Z[:, 2:]])


def _lay_out(children: list[list[int]], sizes: list[int]) -> list[Branch]:
    starts, lefts = [0] * len(sizes), [0] * len(sizes)
    for node, (left, right) in reversed(list(enumerate(children, len(children) + 1))):
        starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        lefts[node] = sizes[left]
    return [Branch(at, at + left, at + n) for at, left, n in zip(starts, lefts, sizes, strict=True)]


def _square(condensed: Array, places: Array) -> Array:
    count = len(places)
    square, offsets = np.empty((count, count)), row_offsets(count)
    for row, place in enumerate(places):
        later = condensed[offsets[row] + row + 1 : offsets[row] + count]
        square[place, places] = np.concatenate([condensed[offsets[:row] + row], [0], later])
    return square


def _far_side(branch: Branch, leaf: int) -> tuple[int, int]:
    """Where an order of the branch that starts at `leaf` may end."""
    if leaf < branch.middle:
        return branch.middle, branch.stop
    return branch.start, max(branch.middle, branch.start + 1)


_compiled_far_side = helper(_far_side)


@helper
def _relax(best: Array, so_far: float, steps: Array, start: int, stop: int) -> None:
    for at in range(u64(start), u64(stop)):
        best[at] = min(best[at], so_far + steps[at])


@kernel
def _join(
    first: int,
    last: int,
    one: Branch,
    other: Branch,
    distances: Array,
    costs: Array,
    entries: Array,
) -> None:
    """`entries[k]` is the least cost of going from a leaf through all of `one`, and across to k."""
    for leaf in range(one.start + first, one.start + last):
        for entry in range(other.start, other.stop):
            entries[entry] = np.inf
        start, stop = _compiled_far_side(one, leaf)
        for end in range(start, stop):
            _relax(entries, costs[leaf, end], distances[end], other.start, other.stop)
        for entry in range(other.start, other.stop):
            start, stop = _compiled_far_side(other, entry)
            _relax(costs[leaf], entries[entry], costs[entry], start, stop)
        for end in range(other.start, other.stop):
            costs[end, leaf] = costs[leaf, end]


def _least(table: Array, rows: slice, columns: slice) -> tuple[int, int]:
    row, column = divmod(int(table.argmin()), table.shape[1])
    return rows.start + row, columns.start + column


def _trace_back(
    children: list[list[int]], branches: list[Branch], distances: Array, costs: Array
) -> list[list[int]]:
    """From the root down, find where the best order crosses between each merge's two children."""
    root, ordered = branches[-1], []
    halves = slice(0, root.middle), slice(root.middle, root.stop)
    ends = {len(branches) - 1: _least(costs[halves], *halves)}
    for node, pair in reversed(list(enumerate(children, len(children) + 1))):
        first, last = ends.pop(node)
        one, other = pair if first < branches[node].middle else pair[::-1]
        out = slice(*_far_side(branches[one], first))
        into = slice(*_far_side(branches[other], last))
        totals = costs[first, out, None] + distances[out, into] + costs[last, into]
        leaving, entering = _least(totals, out, into)
        ends[one], ends[other] = (first, leaving), (entering, last)
        ordered.append([one, other])
    return ordered[::-1]
