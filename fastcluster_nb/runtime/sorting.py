"""Sorting and reordering with NumPy, on all cores."""

import numpy as np

from .arrays import Array
from .threads import Team

#: Values that are not worth splitting, and the most that may be sorted between two looks at Ctrl-C.
FEWEST, MOST = 2**16, 2**24


def sort_in_place(values: Array, team: Team) -> None:
    """Partition at medians until every thread has a piece, then sort the pieces."""

    def halve(first: int, last: int) -> None:
        for piece in pieces[first:last]:
            piece.partition(len(piece) // 2)

    def finish(first: int, last: int) -> None:
        for piece in pieces[first:last]:
            piece.sort()

    pieces = [values]
    while len(pieces[0]) > (FEWEST if len(pieces) < team.size else MOST):
        team.run(halve, len(pieces), len(values))
        pieces = [half for piece in pieces for half in np.split(piece, [len(piece) // 2])]
    team.run(finish, len(pieces), 5 * len(values))


def stable_order(values: Array, team: Team) -> Array:
    """Like a stable `argsort` of float64 values that are not negative, but several times faster.

    Each value's index replaces its last bits for one plain sort. What those bits would have decided
    is then nearly in order, and that is the case in which a merge sort is quick.
    """
    index_bits = (1 << len(values).bit_length()) - 1
    packed = np.abs(values).view(np.int64) & ~index_bits | np.arange(len(values))
    sort_in_place(packed, team)
    order = packed & index_bits
    return order.take(take_rows(values, order, team).argsort(stable=True))


def take_rows(array: Array, rows: Array, team: Team, room: Array | None = None) -> Array:
    """`array[rows]`, for rows that are known to exist; at the start of `room`, if given."""
    shape = len(rows), *array.shape[1:]
    taken = np.empty(shape, array.dtype) if room is None else room[: len(rows)]

    def copy(first: int, last: int) -> None:
        array.take(rows[first:last], axis=0, out=taken[first:last], mode="clip")  # "raise" buffers

    team.run(copy, len(rows), taken.size + 2 * len(rows))
    return taken


def fill(values: Array, value: float, team: Team) -> None:
    """`values.fill(value)`. Fresh memory is slow to touch, so this is worth sharing out."""
    team.run(lambda first, last: values[first:last].fill(value), len(values), 0.1 * values.nbytes)
