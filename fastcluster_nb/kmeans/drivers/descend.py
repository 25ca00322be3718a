"""Following a series of splits down to the cluster of a new row."""

from typing import Any

import numpy as np

from ...geometry.data.rows import Rows
from ...geometry.distance.pairwise import as_targets, square_to
from ...runtime.arrays import Array, i64, u64
from ...runtime.jit import kernel
from ...runtime.threads import Team

#: Rows that go down the splits together.
ABREAST = 16


def descend(X: Rows, forks: Array, centres: Array, team: Team) -> Array:
    """Return where each row's way down the splits ends. Split s parts label `forks[s, 0]` in two."""
    labels, sides = np.zeros(X.shape[0], np.int32), forks.reshape(-1).tolist()
    onward = ~np.array(sides, np.int64)  # a label's complement, or the next split
    latest: dict[int, int] = {}
    for side, label in enumerate(sides):
        if label in latest:
            onward[latest[label]] = side // 2
        latest[label] = side
    if sides:
        targets = as_targets(X, centres.reshape(len(sides), X.shape[1]), team)
        cost = (0.3 * X.size + 5 * len(labels)) * len(sides).bit_length()
        team.run(_descend, len(labels), cost, X, targets, onward, labels)
    return labels


@kernel
def _descend(first: int, last: int, X: Rows, targets: Any, onward: Array, labels: Array) -> None:
    """A few rows go down side by side, so that none waits for its own last distance."""
    for start in range(first, last, ABREAST):
        moving = True
        while moving:
            moving = False
            for row in range(start, min(last, start + ABREAST)):
                side = 2 * i64(labels[row])
                if side >= 0:
                    side += square_to(X, row, targets, side + 1) < square_to(X, row, targets, side)
                    labels[row], moving = onward[u64(side)], True
        for row in range(start, min(last, start + ABREAST)):
            labels[row] = ~labels[row]
