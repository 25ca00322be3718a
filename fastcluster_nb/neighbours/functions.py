"""`nearest_neighbors` and `k_distances`."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..geometry.data.rows import DenseRows, SparseRows
from ..geometry.search.nearest import (
    Neighbours,
    nearest_in_blocks,
    nearest_in_space,
    new_neighbours,
)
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
#: Rows whose distances are converted at a time, so that the temporaries stay in the cache.
CACHED_ROWS = 16_384
#: Floats on each side of an inverted distance among which the true one lies, even at the antipode.
WINDOW = 2**32


def find_neighbours(
    X: Any,
    queries: Any,
    metric: Metric,
    k: int,
    team: Team,
    *,
    within: float = math.inf,
    last_only: bool = False,
) -> Neighbours:
    """Search checked matrices. With `last_only`, keep just each k-th distance, as a radius."""
    data = metric.embed(X, team)
    asking = data if queries is X else metric.embed(queries, team, "queries", like=data)
    count = queries.shape[0]
    found = new_neighbours(count, 0 if last_only else k)
    reduces = isinstance(data, DenseRows | SparseRows)
    limit = float(metric.reduce(within)) if reduces else within
    if isinstance(data, DenseRows) and metric.norm:
        nearest_in_space(data, asking, metric.norm, k, limit, found, team)
    else:
        blocks = metric.blocks(asking, data, team, reduce_sparse=True)
        nearest_in_blocks(blocks(np.arange(count), np.arange(X.shape[0])), k, limit, found, team)
    if reduces and last_only:
        _convert_in_place(found.last, partial(_least_radius, metric), team)
    elif reduces:
        _convert_in_place(found.distances, metric.expand, team)
    return found


def _convert_in_place(results: Array, convert: Callable[[Array], Array], team: Team) -> None:
    def convert_rows(first: int, last: int) -> None:
        for start in range(first, last, CACHED_ROWS):
            part = results[start : min(last, start + CACHED_ROWS)]
            part[:] = convert(part)

    team.run(convert_rows, len(results), 5 * results.size)


def _least_radius(metric: Metric, values: Array) -> Array:
    """Return the smallest distances whose reduced form reaches `values`, by bisecting their bits."""
    guess = metric.expand(values).view(np.int64)

    def reaches(radii: Array, targets: Array = values) -> Array:
        return np.asarray(metric.reduce(radii.view(np.float64)) >= targets)

    radii = np.where(reaches(guess), guess, guess + 1)
    unsure = (values > 0) & (~reaches(radii) | reaches(radii - 1))
    if unsure.any():
        targets = values[unsure]
        low, high = np.maximum(guess[unsure] - WINDOW, 0), guess[unsure] + WINDOW
        for _ in range(WINDOW.bit_length() + 1):
            middle = low + (high - low) // 2
            enough = reaches(middle, targets)
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        radii[unsure] = high
    return radii.view(np.float64)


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


def core_distances(X: Any, min_samples: int, metric: Metric, team: Team) -> Array:
    """Return, in row order, the smallest `eps` at which each row of a checked matrix is core."""
    return find_neighbours(X, X, metric, int(min_samples), team, last_only=True).last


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
    curve = core_distances(X, min_samples, measure, team)
    sort_in_place(curve, team)
    return curve
