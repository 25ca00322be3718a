"""Metrics that are no norm, but a formula over a few sums that tiles can take. They follow SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...runtime.arrays import Array
from ...runtime.threads import Team
from ..data.rows import dense_rows
from .norms import Manhattan
from .pairwise import all_distances
from .tiles import Canberra, Unequal

#: From the columns in which both rows are true, the others in which each is, and the width.
_OF_COUNTS: dict[str, Callable[..., Array]] = {
    "jaccard": lambda both, x, y, width: (x + y) / np.maximum(both + x + y, 1),
    "dice": lambda both, x, y, width: (x + y) / (2 * both + x + y),
    "rogerstanimoto": lambda both, x, y, width: 2 * (x + y) / (width + x + y),
    "russellrao": lambda both, x, y, width: (width - both) / width,
    "sokalsneath": lambda both, x, y, width: 2 * (x + y) / (both + 2 * (x + y)),
    "yule": lambda both, x, y, width: (
        2 * x * y / np.maximum(both * (width - both - x - y) + x * y, 1)
    ),
}
BOOLEAN_METRICS = tuple(_OF_COUNTS)


def by_sparse_counts(name: str, X: Any, Y: Any) -> Array:
    """`by_formula` for CSR matrices and the boolean metrics, at a cost that follows the stored values."""
    used, codes = np.unique(np.append(X.indices, Y.indices), return_inverse=True)
    in_x, in_y = (
        csr_array((1.0 * (each.data != 0), columns, each.indptr), (each.shape[0], len(used) + 1))
        for each, columns in zip((X, Y), np.split(codes, [len(X.indices)]), strict=True)
    )
    both = (in_x @ in_y.T).toarray()
    only_x, only_y = in_x.sum(axis=1)[:, None] - both, in_y.sum(axis=1) - both
    with np.errstate(divide="ignore", invalid="ignore"):  # the caller refuses NaN
        return _OF_COUNTS[name](both, only_x, only_y, X.shape[1])


def by_formula(name: Any, params: dict[str, Any], X: Array, Y: Array, team: Team) -> Array | None:
    """Return the distances between two arrays' rows, or None if there is no formula here."""

    def total(term: Any, points: Array = Y) -> Array:
        rows, points = (np.ascontiguousarray(each, np.float64) for each in (X, points))
        return all_distances(dense_rows(rows), points, team, times=1.0, term=term)

    if params or not isinstance(name, str):
        return None
    with np.errstate(divide="ignore", invalid="ignore"):  # the caller refuses NaN
        if name == "canberra":
            return total(Canberra())
        if name == "braycurtis":
            return np.asarray(total(Manhattan()) / total(Manhattan(), -Y))
        if name == "hamming":
            return np.asarray(total(Unequal()) / X.shape[1])
        if name in _OF_COUNTS:
            in_x, in_y = X.sum(axis=1)[:, None], Y.sum(axis=1)
            both = (in_x + in_y - total(Unequal())) / 2
            return _OF_COUNTS[name](both, in_x - both, in_y - both, X.shape[1])
    return None
