"""`nearest_neighbors` and `k_distances`."""

from typing import Any

import numpy as np

from ..geometry.search.cores import least_radii, reduced_cores
from ..geometry.search.found import Neighbours
from ..geometry.search.index import Index
from ..inputs.estimator import COUNT, N_JOBS
from ..inputs.metrics import METRIC, POWER, Metric, check_precomputed
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import check_matrix, team_for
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
}


def find_neighbours(X: Any, queries: Any, metric: Metric, k: int, team: Team) -> Neighbours:
    """Search checked matrices, once."""
    space = metric.embed(X, team)
    asking = None if queries is X else metric.embed(queries, team, "queries", like=space)
    return Index(space).nearest(asking, k, team)


def check_points(X: Any, metric: Metric, k: int, name: str, team: Team) -> Any:
    """Check data that are to be searched for `k` neighbours; `name` is the caller's word for k."""
    X = check_matrix(X, team)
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
) -> tuple[Array, Array]:
    """Find the `k` rows of `X` that are nearest to each query, exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    k : int
    queries : array-like or sparse matrix of shape (n_queries, n_features), optional
        By default `X` itself, so that each row's first neighbour is itself or a copy of it.
    metric, p, metric_params, n_jobs
        As for `DBSCAN`.

    Returns
    -------
    distances, indices : ndarray of shape (n_queries, k)
        Nearest first.

    Examples
    --------
    >>> from fastcluster_nb import nearest_neighbors
    >>> nearest_neighbors([[0], [3], [10]], 2, queries=[[4]])
    (array([[1., 4.]]), array([[1, 0]]))
    """
    team, measure = team_for(n_jobs), Metric(metric, p, metric_params)
    X = check_points(X, measure, k, "k", team)
    queries = X if queries is None else check_matrix(queries, team, reset=False, name="queries")
    if queries.shape[1] != X.shape[1]:
        raise ValueError(f"queries has {queries.shape[1]} features, but X has {X.shape[1]}.")
    found = find_neighbours(X, queries, measure, int(k), team)
    return found.distances, found.rows.astype(np.intp)


def core_distances(index: Index, min_samples: int, team: Team) -> Array:
    """Return, in row order, the smallest `eps` at which each row is core."""
    return least_radii(index.space.scale, reduced_cores(index, int(min_samples), team), team)


@validate_params({**SHARED_ARGUMENTS, "min_samples": [COUNT]}, prefer_skip_nested_validation=True)
def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Return the k-distance curve: for each point, the smallest `eps` at which it is core, ascending.

    A point counts itself, as in `DBSCAN`, which also describes the arguments.

    Examples
    --------
    >>> from fastcluster_nb import k_distances
    >>> k_distances([[0], [3], [10]], min_samples=2)
    array([3., 3., 7.])
    """
    team, measure = team_for(n_jobs), Metric(metric, p, metric_params)
    X = check_points(X, measure, min_samples, "min_samples", team)
    curve = core_distances(Index(measure.embed(X, team)), min_samples, team)
    sort_in_place(curve, team)
    return curve
