"""Stand-ins for `scipy.cluster.hierarchy`. Its `ward`, `fclusterdata` and the like call `linkage`."""

from typing import Any

import numpy as np
from scipy.cluster import hierarchy

from .. import api
from ..hierarchy.cut import children_of, highest_below
from ..runtime.arrays import Array
from .stand_in import NotOffered, replaces


@replaces(hierarchy.linkage)
def linkage(
    y: Any, method: str = "single", metric: Any = "euclidean", optimal_ordering: bool = False
) -> Array:
    return api.linkage(y, method, metric, optimal_ordering)


@replaces(hierarchy.cut_tree)
def cut_tree(Z: Any, n_clusters: Any = None, height: Any = None) -> Array:
    """SciPy returns a column for each cut, and leaves a merge at the very `height` undone."""
    children, heights = children_of(Z)
    if (highest_below(children, heights) > heights).any():
        raise NotOffered("the tree's heights fall")
    if n_clusters is not None and height is not None:
        raise NotOffered("there are two kinds of cut")
    rows = len(children) + 1
    if height is not None:
        made = np.sort(heights).searchsorted(height)
    else:
        made = np.arange(rows) if n_clusters is None else rows - np.asarray(n_clusters)
    ranked = np.array(Z, np.float64)
    ranked[_order_of_merges(children, heights), 2] = np.arange(1, rows)
    return api.cut_tree(ranked, height=np.atleast_1d(made))


def _order_of_merges(children: Array, heights: Array) -> Array:
    """Of tied merges, SciPy makes first the one that a breadth-first walk from the right meets last."""
    rows, pairs = len(children) + 1, children[:, ::-1].tolist()
    walk = [rows - 2]
    for merge in walk:
        walk.extend(child - rows for child in pairs[merge] if child >= rows)
    backwards = np.array(walk[::-1])
    return backwards[heights[backwards].argsort(stable=True)]
