"""Means over groups of columns."""

import numpy as np

from ...runtime.arrays import Array, read_only, u64
from ...runtime.jit import kernel
from ...runtime.threads import Team


def group_means(X: Array, groups: Array, team: Team) -> Array:
    """Return each row's mean in each group. `groups` has a number, from zero, for each column."""
    sizes = np.bincount(groups)
    means = np.zeros((len(X), len(sizes)))
    team.run(_pool, len(X), X.size + means.size, read_only(X), groups, sizes, means)
    return means


@kernel
def _pool(first: int, last: int, X: Array, groups: Array, sizes: Array, means: Array) -> None:
    for row in range(u64(first), u64(last)):
        for column in range(X.shape[1]):
            means[row, u64(groups[column])] += X[row, column]
        for group in range(len(sizes)):
            means[row, group] /= sizes[group]
