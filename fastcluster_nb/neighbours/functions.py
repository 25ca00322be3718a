"""One search in one call: `nearest_neighbors`, `approximate_neighbors` and `k_distances`."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..geometry.search.cores import least_radii, reduced_cores
from ..geometry.search.found import Neighbours
from ..geometry.search.index import Index
from ..inputs.estimator import COUNT, N_JOBS, RECALL
from ..inputs.metrics import METRIC, POWER, Metric, check_precomputed
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import team_for
from ..runtime.arrays import Array
from ..runtime.sorting import sort_in_place
from ..runtime.threads import Team

#: The constraints on the arguments that every function of neighbours has.
SHARED_ARGUMENTS: dict[str, list[Any]] = {
    "X": ["array-like", "sparse matrix"],
    "metric": METRIC,
    "p": POWER,
    "metric_params": [dict, None],
    "n_jobs": N_JOBS,
    "verbose": ["verbose"],
}


def find_neighbours(
    X: Any, queries: Any, metric: Metric, k: int, team: Team, recall: float = 1.0, seed: int = 0
) -> Neighbours:
    """Search checked matrices, once."""
    space = metric.embed(X, team)
    asking = None if queries is X else metric.embed(queries, team, "queries", like=space)
    return Index(space, recall, seed).nearest(asking, k, team)


def check_points(X: Any, metric: Metric, k: int, name: str, team: Team, recall: float = 1.0) -> Any:
    """Check data that are to be searched for `k` neighbours; `name` is the caller's word for k."""
    X = metric.check(X, team, recall)
    if metric.name == "precomputed":
        check_precomputed(X, square=True)
    if k > X.shape[0]:
        raise ValueError(
            f"Expected {name} <= n_samples, but {name} = {k} and n_samples = {X.shape[0]}."
        )
    return X


@validate_params(
    {**SHARED_ARGUMENTS, "k": [COUNT], "queries": ["array-like", "sparse matrix", None]},
    prefer_skip_nested_validation=True,
)
def nearest_neighbors(
    X: Any,
    k: int,
    queries: Any = None,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: int = False,
) -> tuple[Array, Array]:
    """Find the `k` rows of `X` that are nearest to each query, exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for "precomputed" their square matrix of distances.
    k : int
        How many neighbours to find.
    queries : array-like or sparse matrix of shape (n_queries, n_features), optional
        By default `X` itself, so that each row's first neighbour is itself or a copy of it.
    metric : str or callable, default="euclidean"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, optional
        The power of "minkowski"; 2 by default.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Returns
    -------
    distances : ndarray of shape (n_queries, k)
        Nearest first.
    indices : ndarray of shape (n_queries, k)
        The neighbours' rows in `X`. Where a sparse precomputed matrix stores too few distances, the
        rest are -1, and infinitely far.

    See Also
    --------
    NearestNeighbors : An index that is kept between searches.
    k_distances : The distance to the k-th neighbour alone.

    Notes
    -----
    It takes about O(n log n) where a k-d tree prunes, as in few columns, and O(n²) otherwise.

    Examples
    --------
    >>> from fastcluster_nb import nearest_neighbors
    >>> nearest_neighbors([[0], [3], [10]], 2, queries=[[4]])
    (array([[1., 4.]]), array([[1, 0]]))
    """
    return _search(X, k, queries, Metric(metric, p, metric_params), team_for(n_jobs, verbose))


@validate_params(
    {
        **SHARED_ARGUMENTS,
        "k": [COUNT],
        "queries": ["array-like", "sparse matrix", None],
        "recall": [RECALL],
        "random_state": ["random_state"],
    },
    prefer_skip_nested_validation=True,
)
def approximate_neighbors(
    X: Any,
    k: int,
    queries: Any = None,
    *,
    recall: float = 0.9,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> tuple[Array, Array]:
    """Find most of the `k` rows of `X` that are nearest to each query, with their true distances.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to search. float16, int8 and uint8 are read as they are, also from a memory map.
    k : int
        The neighbours of each query.
    queries : array-like or sparse matrix of shape (n_queries, n_features), optional
        By default `X` itself, so that each row's first neighbour is itself or a copy of it.
    recall : float, default=0.9
        The share of the true neighbours that are to be found, on average over the queries and not
        counting the row itself. A row that is as near as a true neighbour counts as one. 1 is exact.
    metric : str or callable, default="euclidean"
        Any metric of `nearest_neighbors`. Dense rows under "euclidean", "sqeuclidean", "cosine" and
        "correlation" are searched approximately, and all others exactly.
    p : float, optional
        The power of the "minkowski" metric.
    metric_params : dict, optional
        The metric's own arguments.
    random_state : int or RandomState, optional
        Seeds the buckets, and the sample on which recall is measured.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.

    Returns
    -------
    distances, indices : ndarray of shape (n_queries, k)
        Nearest first. Where a true neighbour was missed, a farther row ends the list.

    See Also
    --------
    nearest_neighbors : The exact search.
    GraphClustering : Clusters from these neighbours.

    Notes
    -----
    Rows are put in overlapping buckets around k-means centres, and each query is compared with those in
    the nearest buckets. How many buckets that takes is first measured on 1,024 queries. Where exact search
    is cheaper, as on few or narrow rows or on pure noise, it is used. The nearest neighbours, such as
    near-duplicates, are the least likely to be missed.

    On embeddings, time grows a little faster than `n_samples`. Besides `X`, the search holds one or two
    bytes for each value, and for `k` up to 20 less than 700 for each row.

    Examples
    --------
    >>> from fastcluster_nb import approximate_neighbors
    >>> approximate_neighbors([[0], [3], [10]], 2, random_state=0)[1]
    array([[0, 1],
           [1, 0],
           [2, 1]])
    """
    seed = check_random_state(random_state).randint(2**31)
    measure = Metric(metric, p, metric_params)
    return _search(X, k, queries, measure, team_for(n_jobs, verbose), recall, seed)


def _search(
    X: Any, k: int, queries: Any, metric: Metric, team: Team, recall: float = 1.0, seed: int = 0
) -> tuple[Array, Array]:
    X = check_points(X, metric, k, "k", team, recall)
    queries = (
        X if queries is None else metric.check(queries, team, recall, reset=False, name="queries")
    )
    if queries.shape[1] != X.shape[1]:
        raise ValueError(f"queries has {queries.shape[1]} features, but X has {X.shape[1]}.")
    found = find_neighbours(X, queries, metric, int(k), team, recall, seed)
    return found.distances, found.rows.astype(np.intp)


def core_distances(index: Index, min_samples: int, team: Team) -> Array:
    """Return, in row order, the smallest `eps` at which each row is core."""
    return least_radii(index.space.scale, reduced_cores(index, int(min_samples), team), team)


@validate_params(
    {**SHARED_ARGUMENTS, "min_samples": [COUNT], "recall": [RECALL]},
    prefer_skip_nested_validation=True,
)
def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: int = False,
    recall: float = 1.0,
) -> Array:
    """Return the k-distance curve: for each point, the smallest `eps` at which it is core, ascending.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for "precomputed" their square matrix of distances.
    min_samples : int, default=5
        The neighbours that make a point core. A point counts itself.
    metric : str or callable, default="euclidean"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, optional
        The power of "minkowski"; 2 by default.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.
    recall : float, default=1.0
        Below 1, neighbours are those of `approximate_neighbors` at this recall, with a fixed seed.
        That is far quicker on many wide rows. A distance can only come out too large.

    Returns
    -------
    ndarray of shape (n_samples,)
        The distances, ascending. A knee in this curve is the classic choice of `eps`.

    See Also
    --------
    suggest_eps : Chooses `eps` from trial clusterings.
    plot.k_distances : Draws this curve.

    Notes
    -----
    It takes about O(n log n) where a k-d tree prunes, as in few columns, and O(n²) otherwise.

    References
    ----------
    M. Ester, H.-P. Kriegel, J. Sander and X. Xu, "A density-based algorithm for discovering clusters
    in large spatial databases with noise", KDD, 1996.

    Examples
    --------
    >>> from fastcluster_nb import k_distances
    >>> k_distances([[0], [3], [10]], min_samples=2)
    array([3., 3., 7.])
    """
    team, measure = team_for(n_jobs, verbose), Metric(metric, p, metric_params)
    X = check_points(X, measure, min_samples, "min_samples", team, recall)
    curve = core_distances(Index(measure.embed(X, team), recall), min_samples, team)
    sort_in_place(curve, team)
    return curve
