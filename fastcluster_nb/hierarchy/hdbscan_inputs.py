"""What HDBSCAN accepts, and how it sets aside the rows that take no part."""

from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse

from ..inputs.metrics import check_precomputed
from ..runtime.arrays import Array
from .linkage import is_symmetric
from .tree.condensed import ROUNDING

#: The labels of noise, and of rows that hold an infinity or a NaN.
NOISE, INFINITE, MISSING = -1, -2, -3
#: Precomputed distances may differ from their transpose by rounding: relatively, and near zero.
SYMMETRY_RTOL, SYMMETRY_ATOL = 1e-6, 1e-9


def check_algorithm(algorithm: str, metric: Any) -> None:
    if algorithm in ("auto", "brute"):
        return
    from sklearn.neighbors import BallTree, KDTree  # slow to import, and seldom needed

    tree = KDTree if algorithm == "kd_tree" else BallTree
    name = "haversine" if metric == "haversine_km" else metric
    if name not in tree.valid_metrics:
        raise ValueError(
            f"{metric} is not a valid metric for a {tree.__name__}-based algorithm. Please "
            "select a different metric. algorithm='auto' takes them all."
        )


def check_min_samples(min_samples: int, count: int, weights: Array) -> None:
    if count == 1:
        raise ValueError("n_samples=1 while HDBSCAN requires more than one sample")
    if weights.size and min_samples > (total := float(weights.sum())) * (1 + ROUNDING):
        raise ValueError(
            f"min_samples ({min_samples}) must be at most the sum of sample_weight ({total:g}). "
            "A weight is a number of copies."
        )
    if not weights.size and min_samples > count:
        raise ValueError(
            f"min_samples ({min_samples}) must be at most the number of samples in X ({count})"
        )


def check_max_distance(value: Any) -> float:
    if not (isinstance(value, Real) and float(value) >= 0):
        raise ValueError(f"max_distance must be a number of at least 0, not {value!r}.")
    return float(value)


def check_distances(X: Any) -> Array:
    """Return the rows' marks: all noise, since dense distances may be infinite where they are missing."""
    if np.isnan((X.data if scipy.sparse.issparse(X) else X).min(initial=0)):
        raise ValueError("np.nan values found in precomputed-dense or sparse distances")
    expected = "The precomputed distance matrix is expected to be symmetric"
    if X.shape[0] != X.shape[1]:
        raise ValueError(f"{expected}, however it has shape {X.shape}.")
    if scipy.sparse.issparse(X):
        close = abs(X - X.T).max() <= SYMMETRY_RTOL * abs(X).max()
    else:
        close = is_symmetric(X, SYMMETRY_RTOL, SYMMETRY_ATOL)
    if not close:
        raise ValueError(f"{expected}, however its values appear to be asymmetric.")
    check_precomputed(X, square=True)
    return np.full(X.shape[0], NOISE)


def marks_of(X: Any) -> Array:
    """Return labels in which the finite rows are noise, and the others are marked."""
    marks, sparse = np.full(X.shape[0], NOISE), scipy.sparse.issparse(X)
    values = X.data if sparse else X
    if not np.isfinite(values).all():
        for mark, test in (INFINITE, np.isinf), (MISSING, np.isnan):
            marks[X.tocoo().row[test(values)] if sparse else test(values).any(axis=1)] = mark
    return marks


def spread(found: tuple[Array, Array], kept: Array, marks: Array) -> tuple[Array, Array]:
    """Turn the labels and strengths of the `kept` rows into those of all."""
    labels, strengths = marks.copy(), np.where(marks == MISSING, np.nan, 0)
    labels[kept], strengths[kept] = found
    return labels, strengths


def among_all(values: Array, kept: Array, other: float) -> Array:
    """Give the rows that were not `kept` the value `other`."""
    if len(values) == len(kept):
        return values
    padded = np.full((len(kept), *values.shape[1:]), other, np.float64)
    padded[kept] = values
    return padded
