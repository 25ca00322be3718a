"""What it would change to make a candidate row a medoid, for all k medoids that it could replace at once.

Let a row be `near` its medoid, `second` from the next, and `d` from the candidate. Whichever medoid goes,
the row gains `near - d`, if that is positive. If its own goes, it also pays `min(d, second) - near`, if
that is positive. So one pass sums a gain, and a cost for each medoid. No sum has terms of both signs.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from ...geometry.distance.quantised import Quantised, quantise
from ...geometry.spaces.dense import DenseSpace
from ...geometry.spaces.given import MatrixSpace
from ...runtime.arrays import Array, read_only, u32, u64
from ...runtime.jit import kernel
from ...runtime.sampling import spread_rows
from ...runtime.threads import PerThread
from .assignment import Assignment, Stakes
from .in_tiles import by_tiles, lower_bounds

#: From so many columns, Euclidean candidates are first ruled out on quantised rows.
QUANTISED_WIDTH = 48
#: A matrix is taken to be symmetric if so many of its rows equal their columns.
TRIED_ROWS = 32
#: From candidates, to the least change in the loss that each can make, and the slot that it then takes.
#: Only the best, if it is a gain, must be exact: any other may be a lower bound.
Appraiser: TypeAlias = Callable[[Array], tuple[Array, Array]]


def appraiser_for(state: Assignment) -> Appraiser:
    """The function follows `state` through its swaps."""
    space = state.space
    if isinstance(space, MatrixSpace):
        return partial(_in_block, state, _by_candidate(space.matrix(state.team).values))
    if not isinstance(space, DenseSpace):
        return partial(_by_blocks, state)
    X = space.rows
    if space.norm.p == 2 and space.width >= QUANTISED_WIDTH:
        return partial(_by_bounds, state, quantise(X, state.team, worth_bytes=False))
    is_plain = X.values.dtype == np.float64 and not X.scales.size
    return partial(by_tiles, state, space, X.values if is_plain else X.take(state.rows))


def _by_candidate(matrix: Array) -> Array:
    """A candidate's distances are its column. A symmetric matrix has them in a row too, without a copy."""
    some = spread_rows(len(matrix), TRIED_ROWS)
    if np.allclose(matrix[some], matrix[:, some].T, rtol=1e-5, atol=1e-6 * matrix[some].mean()):
        return matrix
    return np.ascontiguousarray(matrix.T)


def _by_bounds(state: Assignment, quantised: Quantised, candidates: Array) -> tuple[Array, Array]:
    """Replace the least bound by the true change, until the least is true or no gain."""
    changes, slots = lower_bounds(state, quantised, candidates), np.full(len(candidates), -1)
    while changes[best := changes.argmin()] < 0 and slots[best] < 0:
        distances = state.distances_to(candidates[best]).T
        (changes[best],), (slots[best],) = _in_block(state, distances, np.zeros(1, np.intp))
    return changes, slots


def _by_blocks(state: Assignment, candidates: Array) -> tuple[Array, Array]:
    blocks = state.space.blocks(candidates, state.rows, state.team)
    found = (_in_block(state, block, np.arange(len(block))) for _, block in blocks)
    changes, slots = map(np.concatenate, zip(*found, strict=True))
    return changes, slots


def _in_block(state: Assignment, block: Array, rows: Array) -> tuple[Array, Array]:
    changes, slots = np.empty(len(rows)), np.empty(len(rows), np.int32)
    args = read_only(block), rows, state.stakes, changes, slots
    costs = PerThread(np.empty, len(state.medoids))
    state.team.run(_appraise_rows, len(rows), len(rows) * block.shape[1], *args, scratch=costs)
    return changes, slots


@kernel
def _appraise_rows(
    first: int,
    last: int,
    block: Array,
    rows: Array,
    stakes: Stakes,
    changes: Array,
    slots: Array,
    costs: Array,
) -> None:
    for at in range(first, last):
        distances, gain = block[rows[at]], 0.0
        costs[:] = 0
        for row in range(u64(len(distances))):
            distance, near = max(distances[row], 0.0), stakes.near[row]
            gain += stakes.weights[row] * max(near - distance, 0.0)
            cost = max(min(distance, stakes.second[row]) - near, 0.0)
            costs[u32(stakes.slots[row])] += stakes.weights[row] * cost
        best = 0
        for slot in range(len(costs)):
            best = slot if costs[slot] < costs[best] else best
        changes[at], slots[at] = costs[best] - gain, best
