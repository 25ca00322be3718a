"""Flat clusters from a linkage matrix."""

from typing import Any

import numpy as np

from ..inputs.validation import refuse_dask
from ..runtime.arrays import Array
from .tree.branches import highest_below, label_branches


def children_of(Z: Any) -> tuple[Array, Array]:
    """Check a linkage matrix, and return its children and heights."""
    refuse_dask(Z, "Z")
    Z = np.asarray(Z, np.float64)
    if Z.ndim != 2 or Z.shape[1] != 4:
        raise ValueError(f"A linkage matrix has shape (n - 1, 4), not {Z.shape}.")
    names, newest = Z[:, :2], len(Z) + 1 + np.arange(len(Z))[:, None]
    if not ((names >= 0) & (names < newest) & (names == np.floor(names))).all():
        raise ValueError("The linkage matrix names a cluster that does not exist at that row.")
    children = names.astype(np.intp, order="C")
    if np.bincount(children.reshape(-1)).max(initial=0) > 1:
        raise ValueError("The linkage matrix merges the same cluster more than once.")
    if np.isnan(Z[:, 2]).any():
        raise ValueError("The linkage matrix has a height of NaN.")
    return children, np.ascontiguousarray(Z[:, 2])


def cut_tree(Z: Any, n_clusters: Any = None, height: Any = None) -> Array:
    """Cut a tree into flat clusters, numbered from 0 in order of their first row.

    Parameters
    ----------
    Z : array-like of shape (n - 1, 4)
        A linkage matrix.
    n_clusters : int or list of int, optional
        Undo the last merges until there are exactly this many clusters, whatever the ties.
    height : float or list of float, optional
        Instead, keep the largest branches in which no merge is higher than this.

    Returns
    -------
    ndarray of shape (n,), or (n, len(list)) for a list
        Each row's cluster, with a column for each cut.

    See Also
    --------
    linkage : Builds the tree.

    Notes
    -----
    Each cut takes linear time. Heights may fall, as those of centroid and median linkage do.

    Examples
    --------
    >>> from fastcluster_nb import cut_tree, linkage
    >>> cut_tree(linkage([[0], [1], [5], [7]]), n_clusters=3)
    array([0, 0, 1, 2])
    """
    if (n_clusters is None) == (height is None):
        raise ValueError("Give exactly one of n_clusters and height.")
    children, heights = children_of(Z)
    rows, cuts = len(children) + 1, np.asarray(height if n_clusters is None else n_clusters)
    if n_clusters is None:
        if cuts.ndim > 1 or cuts.dtype.kind not in "iuf" or np.isnan(cuts).any():
            raise ValueError(f"height must be a number or a list of numbers, not {height!r}.")
        levels, limits = highest_below(children, heights), cuts
    else:
        if cuts.ndim > 1 or cuts.dtype.kind not in "iu" or ((cuts < 1) | (cuts > rows)).any():
            raise ValueError(
                f"n_clusters must be whole numbers from 1 to {rows}, not {n_clusters!r}."
            )
        levels, limits = np.arange(1.0, rows), rows - cuts.astype(np.intp)
    labels = np.empty((cuts.size, rows), np.intp)
    for column, limit in zip(labels, np.ravel(limits), strict=True):
        label_branches(children, levels <= limit, column)
    return labels.T if cuts.ndim else labels[0]
