"""`kneighbors_graph` and `radius_neighbors_graph`: each row's neighbours as a sparse matrix."""

from numbers import Real
from typing import Any

from ..inputs.estimator import COUNT
from ..inputs.sklearn_private import HasMethods, Interval, StrOptions, validate_params
from .estimators import MODES, NearestNeighbors
from .functions import SHARED_ARGUMENTS

_ARGUMENTS = {
    **SHARED_ARGUMENTS,
    "X": ["array-like", "sparse matrix", HasMethods("kneighbors")],
    "mode": [StrOptions(MODES)],
    "include_self": ["boolean", StrOptions({"auto"})],
}


def _model_and_queries(
    X: Any, include_self: bool | str, mode: str, n_jobs: int | None, verbose: int, **metric: Any
) -> tuple[Any, Any]:
    model = X
    if not hasattr(X, "kneighbors"):
        model = NearestNeighbors(**metric, n_jobs=n_jobs, verbose=verbose).fit(X)
    for name, value in metric.items():
        if value != (own := getattr(model, name)):
            raise ValueError(
                f"Got {value} for {name}, while the estimator has {own} for the same parameter."
            )
    with_self = mode == "connectivity" if include_self == "auto" else include_self
    return model, model._fit_X if with_self else None


@validate_params({**_ARGUMENTS, "n_neighbors": [COUNT]}, prefer_skip_nested_validation=True)
def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    verbose: int = False,
) -> Any:
    """Return the sparse graph from each row to its nearest rows, exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or NearestNeighbors
        The rows, or a model that was fitted to them.
    n_neighbors : int
        The neighbours of each row.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether to store ones, or distances.
    metric : str or callable, default="minkowski"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    include_self : bool or "auto", default=False
        Whether each row is its own neighbour. "auto" means so for "connectivity" alone.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
        Each row is stored nearest first. It need not be symmetric.

    See Also
    --------
    radius_neighbors_graph : The graph of all rows within a radius.
    AgglomerativeClustering : Takes this graph as its `connectivity`.

    Notes
    -----
    It takes about O(n log n) where a k-d tree prunes, as in few columns, and O(n²) otherwise.

    Examples
    --------
    >>> from fastcluster_nb import kneighbors_graph
    >>> kneighbors_graph([[0], [3], [10]], 1).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 1., 0.]])
    """
    model, queries = _model_and_queries(
        X, include_self, mode, n_jobs, verbose, metric=metric, p=p, metric_params=metric_params
    )
    return model.kneighbors_graph(queries, n_neighbors, mode)


@validate_params(
    {**_ARGUMENTS, "radius": [Interval(Real, 0, None, closed="both")]},
    prefer_skip_nested_validation=True,
)
def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    verbose: int = False,
) -> Any:
    """Return the sparse graph between all rows that are at most `radius` apart, exactly.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features), or NearestNeighbors
        The rows, or a model that was fitted to them.
    radius : float
        The longest edge.
    mode : {"connectivity", "distance"}, default="connectivity"
        Whether to store ones, or distances.
    metric : str or callable, default="minkowski"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    include_self : bool or "auto", default=False
        Whether each row is its own neighbour. "auto" means so for "connectivity" alone.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Returns
    -------
    CSR matrix of shape (n_samples, n_samples)
        A distance of zero is stored too.

    See Also
    --------
    kneighbors_graph : The graph of a fixed number of neighbours.
    DBSCAN : Clusters by this graph without storing it.

    Notes
    -----
    The edges are counted first, and a graph that would not fit in memory is refused. Time is about
    O(n log n) plus the edges where a k-d tree prunes, and O(n²) otherwise.

    Examples
    --------
    >>> from fastcluster_nb import radius_neighbors_graph
    >>> radius_neighbors_graph([[0], [3], [10]], 5, mode="distance").toarray()
    array([[0., 3., 0.],
           [3., 0., 0.],
           [0., 0., 0.]])
    """
    model, queries = _model_and_queries(
        X, include_self, mode, n_jobs, verbose, metric=metric, p=p, metric_params=metric_params
    )
    return model.radius_neighbors_graph(queries, radius, mode)
