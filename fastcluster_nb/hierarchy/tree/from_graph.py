"""The single-linkage tree of a graph that may be in pieces, or lack some rows."""

import numpy as np

from ...runtime.arrays import Array
from ...runtime.sorting import take_rows
from ...runtime.threads import Team
from .merges import in_order_of_height, linkage_matrix


def single_linkage(ends: Array, lengths: Array, count: int, team: Team) -> tuple[Array, Array]:
    """Return the merges that a graph's edges make, as rows of a linkage matrix, and the edge of each."""
    ends, lengths = in_order_of_height(ends, lengths, team)
    # With their ranks for heights, the merges say which edges they came from.
    Z = linkage_matrix(ends, np.arange(len(ends), dtype=np.float64), count, keep_sides=True)
    used = Z[:, 2].astype(np.intp)
    Z[:, 2] = lengths[used]
    return Z, take_rows(ends, used, team)


def joined(
    ends: Array, lengths: Array, count: int, height: float, team: Team
) -> tuple[Array, Array]:
    """Like `single_linkage`, with the pieces joined at `height`, or once all are whole if that is later."""
    star = np.column_stack([np.zeros(count, ends.dtype), np.arange(count, dtype=ends.dtype)])
    lengths = np.append(lengths, np.full(count, lengths.max(initial=height)))
    return single_linkage(np.vstack([ends, star]), lengths, count, team)


def with_rows_set_aside(Z: Array, kept: Array) -> Array:
    """Turn the tree of the `kept` rows into one of all rows. The others join it at infinity."""
    count, aside = len(kept), np.flatnonzero(~kept)
    names = np.append(np.flatnonzero(kept), count + np.arange(len(Z)))
    steps = np.arange(len(aside))
    above = [aside, count + len(Z) - 1 + steps, np.full(len(aside), np.inf), len(Z) + 2 + steps]
    renamed = np.column_stack([names[Z[:, :2].astype(np.intp)], Z[:, 2:]])
    return np.vstack([renamed, np.column_stack(above)])
