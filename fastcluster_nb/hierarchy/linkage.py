"""`linkage`: SciPy's linkage matrix, from observations or condensed distances."""

import math
import warnings
from typing import Any

import numpy as np
import scipy.sparse

from ..geometry.data.magnitude import BLOCK
from ..geometry.distance.condensed import condensed_from_blocks, empty_condensed
from ..inputs.estimator import N_JOBS
from ..inputs.metrics import POWER, Metric, check_precomputed
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import (
    LARGEST,
    WEIGHT_RANGE,
    as_float_matrix,
    check_magnitude,
    check_matrix,
    check_weights,
    refuse_dask,
    team_for,
)
from ..runtime.arrays import Array, ceil_div, row_blocks
from ..runtime.threads import Team
from .merge.methods import METHODS, ON_SQUARES, SINGLE
from .merge.plan import link_condensed, link_rows
from .spanning.in_matrix import spanning_edges_of
from .tree.leaf_order import best_leaf_order, check_order_fits
from .tree.merges import in_order_of_height, linkage_matrix

#: SciPy's other names for metrics.
_ALIASES = {
    alias: name
    for name, aliases in {
        "euclidean": "e eu euclid",
        "cityblock": "c cb cblock",
        "chebyshev": "ch cheb cheby chebychev",
        "minkowski": "m mi pnorm",
        "sqeuclidean": "sqe sqeuclid",
        "cosine": "cos",
        "correlation": "co",
        "seuclidean": "s se",
        "mahalanobis": "mah mahal",
        "hamming": "h ha hamm",
        "jaccard": "j ja jacc",
        "jensenshannon": "js",
    }.items()
    for alias in aliases.split()
}


def method_number(method: Any, metric: Any) -> int:
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f"Invalid method: {method}. Choose from {', '.join(METHODS)}.")
    if METHODS[method] in ON_SQUARES and metric not in ("euclidean", "l2"):
        raise ValueError(
            f"`method={method}` requires the distance metric to be Euclidean, but {metric} was provided "
            f"as metric. {method.title()} can only work with euclidean distances."
        )
    return METHODS[method]


def check_positive_weights(sample_weight: Any, count: int) -> Array:
    weights = check_weights(sample_weight, np.empty((count, 0)))
    if weights.size and weights.min() < weights.max() / WEIGHT_RANGE:
        raise ValueError("sample_weight must be positive; leave out the rows of zero weight.")
    return weights


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "metric": [str, callable],
        "optimal_ordering": ["boolean"],
        "p": POWER,
        "metric_params": [dict, None],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    },
    prefer_skip_nested_validation=True,
)
def linkage(
    X: Any,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    sample_weight: Any = None,
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Array:
    """Cluster hierarchically, exactly, and return SciPy's linkage matrix.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features), or (n * (n - 1) / 2,)
        Observations, or a condensed distance matrix.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}, \
            default="single"
        The distance between two clusters. The last three need Euclidean distances.
    metric : str or callable, default="euclidean"
        The distance between two rows: any of SciPy's or scikit-learn's names, "haversine_km",
        "precomputed" for a square matrix, or a function of two rows. As in SciPy, "cosine" refuses
        a zero row. A condensed matrix ignores it.
    optimal_ordering : bool, default=False
        Flip branches so that adjacent leaves are as near as can be. This takes quadratic memory
        and cubic time.
    sample_weight : array-like of shape (n,), optional
        Positive. A row of weight 3 merges as three copies would. Only average, Ward and centroid
        linkage depend on the number of copies.
    p : float, optional
        The power of the "minkowski" metric; by default 2.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        Row i joins two clusters into cluster n + i: their numbers, the height, and the count of rows.

    See Also
    --------
    cut_tree : Flat clusters from the result.
    AgglomerativeClustering : The same as an estimator, which can also follow a graph.

    Notes
    -----
    Single linkage takes linear memory. On dense rows so do Ward, centroid and median, the averages
    under squared Euclidean, cosine or correlation, and complete linkage in up to four columns. All
    those take about n log n time in a few columns, and quadratic time in many. The rest take
    quadratic time and a matrix of at most 4 n² bytes, and raise `MemoryError` at once if it cannot fit.

    References
    ----------
    D. Müllner, "Modern hierarchical, agglomerative clustering algorithms", arXiv:1109.2378 (2011).

    Examples
    --------
    >>> from fastcluster_nb import linkage
    >>> linkage([[0], [1], [5]], "complete")
    array([[0., 1., 1., 2.],
           [2., 3., 5., 3.]])
    """
    refuse_dask(X, "X")
    team = team_for(n_jobs, verbose)
    if isinstance(metric, str):
        metric = _ALIASES.get(metric.lower(), metric.lower())
    if not scipy.sparse.issparse(X) and np.ndim(X) == 1:
        number = method_number(method, "euclidean")
        return _linkage_of_condensed(number, X, optimal_ordering, sample_weight, team)
    number, measure = method_number(method, metric), Metric(metric, p, metric_params)
    X = check_observations(X, measure, team)
    if optimal_ordering:
        check_order_fits(X.shape[0])
    weights, space = check_positive_weights(sample_weight, X.shape[0]), measure.embed(X, team)
    if space.zeros.size:
        raise ValueError(
            f"Row {space.zeros[0]} of X is zero, so as in SciPy it has no cosine distance. Remove such "
            "rows, or use AgglomerativeClustering, which puts them at distance 1 from all others."
        )
    Z = link_rows(number, space, weights, team)
    return best_leaf_order(Z, condensed_from_blocks(space, team), team) if optimal_ordering else Z


def _linkage_of_condensed(
    method: int, X: Any, optimal_ordering: bool, sample_weight: Any, team: Team
) -> Array:
    given, count = _check_condensed(X)
    if optimal_ordering:
        check_order_fits(count)
    weights = check_positive_weights(sample_weight, count)
    if method == SINGLE:
        _check_and_copy(given, None, False, team)
        ends, lengths = spanning_edges_of(given, count)
        Z = linkage_matrix(*in_order_of_height(ends, lengths.clip(0), team), count)
    else:
        values = empty_condensed(count)
        _check_and_copy(given, values, method in ON_SQUARES, team)
        Z = link_condensed(method, values, count, weights, team)
    return best_leaf_order(Z, given, team) if optimal_ordering else Z


def check_observations(X: Any, metric: Metric, team: Team, estimator: Any = None) -> Any:
    X = check_matrix(X, team, estimator=estimator)
    if X.shape[0] < 2:
        raise ValueError(
            "Found array with 1 sample(s), while a minimum of 2 is required for a tree."
        )
    if metric.name == "precomputed":
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"Distance matrix should be square, got matrix of shape {X.shape}.")
        check_precomputed(X, square=True)
        if scipy.sparse.issparse(X):
            raise ValueError(
                "A precomputed distance matrix must be dense: a tree needs every distance."
            )
    elif _looks_like_distances(X):
        from scipy.cluster.hierarchy import ClusterWarning

        warnings.warn(
            "The symmetric non-negative hollow observation matrix looks suspiciously like an uncondensed "
            "distance matrix. If it is one, pass metric='precomputed'.",
            ClusterWarning,
            stacklevel=4,
        )
    return X


def _looks_like_distances(X: Any) -> bool:
    if not isinstance(X, np.ndarray) or X.shape[0] != X.shape[1]:
        return False
    return not X.diagonal().any() and X.min() >= 0 and is_symmetric(X)


def is_symmetric(X: Array, rtol: float = 1e-5, atol: float = 1e-8) -> bool:
    """`np.allclose(X, X.T)` by bands, without its quadratic temporaries."""
    bands = row_blocks(len(X), len(X), 2**21)
    return all(np.allclose(X[band], X[:, band].T, rtol, atol) for band in bands)


def _check_condensed(X: Any) -> tuple[Array, int]:
    values = np.asarray(X)
    count = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if count < 2:
        raise ValueError(
            "The number of observations cannot be determined on an empty distance matrix."
        )
    if count * (count - 1) // 2 != len(values):
        raise ValueError(
            f"Length n of condensed distance matrix 'y' must be a binomial coefficient, and {len(values)} "
            "is not. For observations of one feature, pass X.reshape(-1, 1)."
        )
    return as_float_matrix(values[None])[0], count


def _check_and_copy(given: Array, values: Array | None, squared: bool, team: Team) -> None:
    """Each block is checked while it is in the cache."""
    extremes = np.empty((ceil_div(len(given), BLOCK), 2))
    convert = np.square if squared else np.positive

    def copy(first: int, last: int) -> None:
        for at in range(first, last):
            block = slice(at * BLOCK, (at + 1) * BLOCK)
            extremes[at] = given[block].min(), given[block].max()
            if values is not None and abs(extremes[at]).max() <= LARGEST:
                convert(given[block], values[block], dtype=np.float64)
                if extremes[at, 0] < 0:  # by rounding, or else it is refused below
                    values[block][given[block] < 0] = 0

    team.run(copy, len(extremes), len(given))
    if not np.isfinite(extremes).all():
        raise ValueError("The condensed distance matrix must contain only finite values.")
    check_magnitude(np.abs(extremes).max(), "X", too_small=True)
    check_precomputed(extremes, square=False)
