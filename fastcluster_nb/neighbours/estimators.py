"""`NearestNeighbors` and `KNeighborsTransformer`: the index, with scikit-learn's interface."""

from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn import get_config
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..geometry.search.found import MISSING, Balls
from ..geometry.search.index import Index
from ..geometry.spaces.space import Space
from ..inputs.estimator import COUNT, N_JOBS, RECALL, Estimator, Kept
from ..inputs.metrics import METRIC, POWER, Metric, check_precomputed
from ..inputs.sklearn_private import Interval, StrOptions, fit_context
from ..inputs.validation import as_float_matrix, team_for
from ..runtime.arrays import Array
from ..runtime.threads import Team

MODES = {"connectivity", "distance"}
_NAMED_POWERS = {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}


class _Searching(Estimator):
    """Holds the fitted rows, and the index over them that the first query builds."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_neighbors": [COUNT, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [COUNT],
        "metric": METRIC,
        "p": POWER,
        "metric_params": [dict, None],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }
    _derived = ("_index",)

    n_neighbors: int
    algorithm: str
    metric: Any
    p: float | None
    metric_params: dict[str, Any] | None
    n_jobs: int | None
    verbose: int
    recall = 1.0

    @fit_context(prefer_skip_nested_validation=False)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Take the rows that queries will search. They are not copied, so do not change them.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or for "precomputed" their square matrix of distances. A fitted model of
            neighbours, or a scikit-learn tree, stands for its rows.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted model.
        """
        if hasattr(X, "_fit_X") or hasattr(X, "query_radius"):
            X = X._fit_X if hasattr(X, "_fit_X") else np.asarray(X.data)
        team, metric = team_for(self.n_jobs), Metric(self.metric, self.p, self.metric_params)
        self._check_algorithm(metric)
        X = _check_rows(X, metric, team, self.recall, estimator=self)
        if self.metric == "precomputed":
            check_precomputed(X, square=True)
        params, name = dict(metric.fitted_to(X).params), self.metric
        if name == "minkowski" and params.keys() == {"p"} and params["p"] in _NAMED_POWERS:
            name = _NAMED_POWERS[params.pop("p")]
        self.effective_metric_, self.effective_metric_params_ = name, params
        self._fit_X, self.n_samples_fit_, self._index = X, X.shape[0], Kept()
        self._metric_and_index(team)  # which checks the rows against the metric
        return self

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Find each query's nearest fitted rows, nearest first.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries, or for "precomputed" their distances to the fitted rows. By default the
            fitted rows ask, and none is its own neighbour.
        n_neighbors : int, optional
            How many to find. By default the model's.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
            The neighbours' row numbers.
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if type(k) is not int and not isinstance(k, Integral):
            raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
        if k <= 0:
            raise ValueError(f"Expected n_neighbors > 0. Got {k}")
        index, queries, team = self._prepare(X)
        wanted, count = int(k) + (X is None), self.n_samples_fit_
        if wanted > count:
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = "
                f"{k}, n_samples_fit = {count}, n_samples = {queries.count}"
            )
        distances, rows, _ = index.nearest(queries, wanted, team)
        if self.effective_metric_ == "precomputed" and (rows == MISSING).any():
            fewest = (rows != MISSING).sum(axis=1).min() - (X is None)
            raise ValueError(
                f"{k} neighbors per samples are required, but some samples have only {fewest} "
                "neighbors in precomputed graph matrix. Ask for fewer, or store more distances."
            )
        if X is None:
            others = rows != np.arange(count)[:, None]
            others[others.all(axis=1), 0] = False  # its copies crowded the row itself out
            distances, rows = distances[others].reshape(count, -1), rows[others].reshape(count, -1)
        return (distances, rows.astype(np.intp)) if return_distance else rows.astype(np.intp)

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return the result of `kneighbors` as a sparse matrix.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries. By default the fitted rows, of which none is its own neighbour.
        n_neighbors : int, optional
            How many to find. By default the model's.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether to store ones, or distances.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit)
            Each row is stored nearest first.
        """
        _check_mode(mode)
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(Balls(distances.reshape(-1), rows.reshape(-1), starts), mode)

    def _check_algorithm(self, metric: Metric) -> None:
        """Refuse what scikit-learn does, so that a model's settings mean the same in both."""
        if self.algorithm in ("auto", "brute") or not isinstance(self.metric, str):
            return
        from sklearn.neighbors import VALID_METRICS  # slow to import, and seldom needed

        weighted = self.algorithm == "kd_tree" and "w" in metric.params
        if weighted or self.metric.removesuffix("_km") not in VALID_METRICS[self.algorithm]:
            raise ValueError(
                f"Metric '{self.metric}' not valid for algorithm='{self.algorithm}' with these "
                "parameters. algorithm='auto' takes every metric."
            )

    def _metric_and_index(self, team: Team) -> tuple[Metric, Index]:
        def build() -> tuple[Metric, Index]:
            metric = Metric(self.effective_metric_, None, self.effective_metric_params_)
            X = _check_rows(self._fit_X, metric, team, self.recall)
            if X.shape != (self.n_samples_fit_, self.n_features_in_):
                raise ValueError(f"The fitted rows have changed shape, to {X.shape}. Fit again.")
            return metric, Index(metric.embed(X, team), self.recall)

        return Kept.of(self, "_index").get(build, self._fit_X, self.recall)

    def _prepare(self, X: Any) -> tuple[Index, Space, Team]:
        if not hasattr(self, "_fit_X"):
            check_is_fitted(self, "_fit_X")
        team = team_for(self.n_jobs, self.verbose)
        metric, index = self._metric_and_index(team)
        if X is None:
            return index, index.space, team
        X = _check_rows(X, metric, team, self.recall, estimator=self, reset=False)
        if metric.name == "precomputed":
            check_precomputed(X, square=False)
        elif X is self._fit_X:  # each pair is then measured once
            return index, index.space, team
        return index, metric.embed(X, team, like=index.space), team

    def _graph(self, balls: Balls, mode: str) -> Any:
        values = balls.distances if mode == "distance" else np.ones(len(balls.rows))
        shape = len(balls.starts) - 1, self.n_samples_fit_
        graph = scipy.sparse.csr_matrix((values, balls.rows, balls.starts), shape)
        as_array = get_config().get("sparse_interface") == "sparray"
        return scipy.sparse.csr_array(graph) if as_array else graph

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags


def _check_rows(X: Any, metric: Metric, team: Team, recall: float, **options: Any) -> Any:
    if metric.name == "nan_euclidean":  # it takes gaps, and checks the values itself
        return as_float_matrix(X, team=team, **options)
    return metric.check(X, team, recall, **options)


def _check_mode(mode: Any) -> None:
    if mode not in MODES:
        raise ValueError(
            f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead'
        )


class NearestNeighbors(_Searching):
    """An exact index of rows: built once, and asked for the k nearest or for all within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many neighbours `kneighbors` finds, unless it is told otherwise.
    radius : float, default=1.0
        How far `radius_neighbors` looks, unless it is told otherwise.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        It has no effect: the method is chosen from the data.
    leaf_size : int, default=30
        It has no effect either.
    metric : str or callable, default="minkowski"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use. "minkowski" with a power of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        Its parameters, with those that come from the data.
    n_samples_fit_ : int
        The number of fitted rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    nearest_neighbors : One search, as a function.
    KNeighborsTransformer : The graph of neighbours, as a step of a pipeline.

    Notes
    -----
    The first query builds the index, and the model keeps it. A query takes about O(log n) where a
    k-d tree prunes, as in few columns, and O(n) otherwise. Threads may query one model at once. A
    pickle holds the rows alone, so it opens on any processor.

    References
    ----------
    J. H. Friedman, J. L. Bentley and R. A. Finkel, "An algorithm for finding best matches in
    logarithmic expected time", ACM Transactions on Mathematical Software 3(3), 1977.

    Examples
    --------
    >>> from fastcluster_nb import NearestNeighbors
    >>> index = NearestNeighbors(n_neighbors=2).fit([[0], [3], [10]])
    >>> index.kneighbors([[4]])
    (array([[1., 4.]]), array([[1, 0]]))
    >>> index.radius_neighbors([[9]], radius=2, return_distance=False)[0]
    array([2])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_Searching._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both"), None],
    }

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Find the fitted rows at `radius` or less from each query.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries, or for "precomputed" their distances to the fitted rows. By default the
            fitted rows ask, and none is its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            How far to look. By default the model's.
        return_distance : bool, default=True
            Whether to return the distances too.
        sort_results : bool, default=False
            Whether each query's neighbours come nearest first. It needs `return_distance`.

        Returns
        -------
        distances : ndarray of shape (n_queries,)
            An array for each query. Only with `return_distance`.
        indices : ndarray of shape (n_queries,)
            An array of row numbers for each query.
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        balls = self._balls(X, radius, sort_results)
        rows = _split(balls.rows.astype(np.intp), balls.starts)
        return (_split(balls.distances, balls.starts), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return the result of `radius_neighbors` as a sparse matrix.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            The queries. By default the fitted rows, of which none is its own neighbour.
        radius : float or array-like of shape (n_queries,), optional
            How far to look. By default the model's.
        mode : {"connectivity", "distance"}, default="connectivity"
            Whether to store ones, or distances.
        sort_results : bool, default=False
            Whether each row is stored nearest first.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit)
            A distance of zero is stored too.
        """
        _check_mode(mode)
        return self._graph(self._balls(X, radius, sort_results), mode)

    def _balls(self, X: Any, radius: Any, ordered: bool) -> Balls:
        index, queries, team = self._prepare(X)
        radii = np.asarray(self.radius if radius is None else radius, np.float64)
        if radii.shape not in ((), (queries.count,)) or not (radii >= 0).all():
            raise ValueError(
                f"radius must be a number that is not negative, or one for each query; got {radii!r}."
            )
        balls = index.within(queries, float(radii.max()), team, ordered)
        if X is not None and not radii.ndim:
            return balls
        owners = np.arange(queries.count, dtype=np.int32).repeat(np.diff(balls.starts))
        kept = balls.rows != owners if X is None else np.ones(len(owners), np.bool_)
        if radii.ndim:
            kept &= (balls.distances <= radii[owners]) | (radii == radii.max())[owners]
        starts = balls.starts - np.flatnonzero(~kept).searchsorted(balls.starts)
        return Balls(balls.distances[kept], balls.rows[kept], starts)


def _split(values: Array, starts: Array) -> Array:
    parts = (values[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(parts, object, len(starts) - 1)


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Searching):
    """Turn rows into the sparse graph of their nearest fitted rows.

    Steps that take `metric="precomputed"`, such as t-SNE and Isomap, can follow it, and scanpy takes
    it as its `transformer`.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether to store distances, or ones.
    n_neighbors : int, default=5
        The neighbours of each row. A fitted row is its own nearest, so "distance" stores one more.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        It has no effect: the method is chosen from the data.
    leaf_size : int, default=30
        It has no effect either.
    metric : str or callable, default="minkowski"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.
    recall : float, default=1.0
        Below 1, neighbours are those of `approximate_neighbors` at this recall, with a fixed seed.
        That is far quicker on many wide rows.

    Attributes
    ----------
    effective_metric_ : str or callable
        The metric in use. "minkowski" with a power of 1, 2 or infinity goes by its own name.
    effective_metric_params_ : dict
        Its parameters, with those that come from the data.
    n_samples_fit_ : int
        The number of fitted rows.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    NearestNeighbors : The same index, for queries of any size or radius.
    kneighbors_graph : The graph of one set of rows, as a function.

    Notes
    -----
    A row takes about O(log n) where a k-d tree prunes, as in few columns, and O(n) otherwise.

    Examples
    --------
    >>> from fastcluster_nb import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [3], [10]]).toarray()
    array([[0., 3., 0.],
           [3., 0., 0.],
           [0., 7., 0.]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_Searching._parameter_constraints,
        "mode": [StrOptions(MODES)],
        "recall": [RECALL],
    }

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = False,
        recall: float = 1.0,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.recall = recall

    @property
    def _n_features_out(self) -> int:
        return int(self.n_samples_fit_)

    def transform(self, X: Any) -> Any:
        """Return the graph from some rows to their nearest fitted rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows, or for "precomputed" their distances to the fitted rows.

        Returns
        -------
        CSR matrix of shape (n_queries, n_samples_fit)
            Each row is stored nearest first.
        """
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the rows of `X`, and return their graph.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or for "precomputed" their square matrix of distances.
        y : None
            Ignored.

        Returns
        -------
        CSR matrix of shape (n_samples, n_samples)
            Each row is stored nearest first, beginning with itself or a copy.
        """
        return self.transform(self.fit(X)._fit_X)
