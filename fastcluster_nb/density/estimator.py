"""`DBSCAN`: connected regions of one density, and the labels of new rows."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_is_fitted

from ..geometry.search.found import MISSING
from ..geometry.search.index import Index
from ..geometry.spaces.given import MatrixSpace
from ..inputs.chunking import chunks_of, chunks_to_fit, row_by_row
from ..inputs.estimator import COUNT, N_JOBS, RADIUS, RECALL, Clusterer, Kept
from ..inputs.metrics import METRIC, POWER, Metric, check_precomputed
from ..inputs.sklearn_private import StrOptions, fit_context
from ..inputs.validation import as_float_matrix, check_matrix, check_weights, is_dask, team_for
from ..runtime.arrays import Array
from ..runtime.sorting import take_rows
from ..runtime.threads import Team
from .engine.dbscan import NOISE
from .engine.plan import cluster_by_density


class DBSCAN(Clusterer):
    """Exact density-based clustering, in linear memory.

    Parameters
    ----------
    eps : float, default=0.5
        Points at this distance or less are neighbours. See `suggest_eps` and `dbscan_sweep`.
    min_samples : int, default=5
        The neighbours, or their total weight, that make a point core. A point counts itself.
    metric : str or callable, default="euclidean"
        Fast: "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine",
        "correlation", "haversine" (latitude and longitude in radians) and "haversine_km" (in
        degrees, with `eps` in km). Also "precomputed", dense or sparse, and by brute force any other
        metric of scikit-learn's or a function of two rows.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        It has no effect: the method is chosen from the data.
    leaf_size : int, default=30
        It has no effect either.
    p : float, optional
        The power of "minkowski"; 2 by default.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.
    recall : float, default=1.0
        Below 1, neighbours are those of `approximate_neighbors` at this recall, with a fixed seed.
        That is far quicker on many wide rows. Links may be missed, but none is invented. A Dask array,
        and weights below 1, are still clustered exactly.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 is noise. Clusters are numbered in order of their first core row, and a border point
        takes the smallest number in reach.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        The rows that are core, ascending.
    components_ : ndarray or sparse matrix of shape (n_core_samples, n_features)
        A copy of the core rows.
    point_types_ : ndarray of shape (n_samples,)
        "core", "border" or "noise".
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    HDBSCAN : Needs no `eps`, and finds clusters of different densities.
    suggest_eps : Chooses `eps`.

    Notes
    -----
    A fit takes about O(n log n) where a grid or a k-d tree prunes, as in few columns, and O(n²)
    otherwise. No neighbourhood is stored, so memory does not grow with `eps`. The first `predict`
    builds an index of the core rows, which the model keeps.

    References
    ----------
    M. Ester, H.-P. Kriegel, J. Sander and X. Xu, "A density-based algorithm for discovering clusters
    in large spatial databases with noise", KDD, 1996.

    Examples
    --------
    >>> from fastcluster_nb import DBSCAN
    >>> model = DBSCAN(eps=1, min_samples=3).fit([[0], [1], [2], [9]])
    >>> model.labels_.tolist(), model.point_types_.tolist()
    ([0, 0, 0, -1], ['border', 'core', 'border', 'noise'])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "eps": [RADIUS],
        "min_samples": [COUNT],
        "metric": METRIC,
        "metric_params": [dict, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [COUNT],
        "p": POWER,
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
        "recall": [RECALL],
    }
    _derived = ("_cores",)

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
        verbose: int = False,
        recall: float = 1.0,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.recall = recall

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
            The rows, or for "precomputed" their square matrix of distances.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            What each row counts for. Weights may be negative, except with a Dask array.

        Returns
        -------
        self
            The fitted model.
        """
        team = team_for(self.n_jobs, self.verbose)
        metric, self._cores = Metric(self.metric, self.p, self.metric_params), Kept()
        if is_dask(X):
            return self._fit_on_dask(X, sample_weight, metric)
        X = metric.check(X, team, self.recall, estimator=self)
        if self.metric == "precomputed":
            check_precomputed(X, square=True)
        weights = check_weights(sample_weight, X, signed=True)
        metric = metric.fitted_to(X)
        self.labels_, core = cluster_by_density(
            Index(metric.embed(X, team), self.recall), self.eps, self.min_samples, weights, team
        )
        self._metric_params = metric.params
        rows = np.flatnonzero(core)
        self.core_sample_indices_: Any = rows
        self.components_: Any = X[rows] if scipy.sparse.issparse(X) else take_rows(X, rows, team)
        return self

    def _fit_on_dask(self, X: Any, sample_weight: Any, metric: Metric) -> Self:
        from .on_dask import cluster_chunks, core_rows

        chunks: Any = chunks_to_fit(X, self, sample_weight)
        self.labels_, core = cluster_chunks(chunks, metric, self.eps, self.min_samples)
        self._metric_params, self._core = metric.params, core
        self.core_sample_indices_, self.components_ = core_rows(chunks, core)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows of `X` and return their labels.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_samples, n_features)
            The rows, or for "precomputed" their square matrix of distances.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            What each row counts for. Weights may be negative, except with a Dask array.

        Returns
        -------
        ndarray of shape (n_samples,)
            Each row's cluster, or -1 for noise.
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def predict(self, X: Any) -> Any:
        """Return the cluster of each row's nearest core point within `eps`, or -1.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask array of shape (n_queries, n_features)
            The rows, or for "precomputed" their distances to all the rows that were fitted.

        Returns
        -------
        ndarray of shape (n_queries,)
            Each row's cluster, or -1 for noise.
        """
        if not hasattr(self, "labels_"):
            check_is_fitted(self, "labels_")
        if not is_dask(self.labels_):
            return self._predict(X)
        from .on_dask import Settings, predict_from_chunks

        metric = Metric(self.metric, self.p, self._metric_params)
        settings = Settings(metric, self.eps, self.min_samples, team_for(self.n_jobs or 1))
        X = chunks_of(X, self.n_jobs) if is_dask(X) else check_matrix(X, settings.team, reset=False)
        as_float_matrix(np.ones((1, X.shape[1])), estimator=self, reset=False)
        return predict_from_chunks(X, self.components_, self.labels_[self._core], settings)

    @row_by_row
    def _predict(self, X: Any) -> Array:
        team = team_for(self.n_jobs, self.verbose)
        X = check_matrix(X, team, estimator=self, reset=False)
        if not len(self.core_sample_indices_):
            return np.full(X.shape[0], NOISE, np.intp)
        sources = self.components_, self.core_sample_indices_, self.labels_, self.metric, self.p
        metric, cores, rows = Kept.of(self, "_cores").get(
            partial(self._index_cores, team), *sources
        )
        if self.metric == "precomputed":
            check_precomputed(X, square=False)
        nearest = cores.nearest(metric.embed(X, team, like=cores.space), 1, team, self.eps).rows[
            :, 0
        ]
        return np.where(nearest == MISSING, NOISE, np.asarray(self.labels_)[rows[nearest]])

    def _index_cores(self, team: Team) -> tuple[Metric, Index, Array]:
        """Check the fitted attributes too, since users may replace them."""
        rows, labels = np.array(self.core_sample_indices_), np.asarray(self.labels_)
        cores = check_matrix(self.components_, team, reset=False, name="components_")
        fitted = self.n_features_in_ if self.metric == "precomputed" else labels.size
        shapes_agree = cores.shape == (rows.size, self.n_features_in_) and labels.shape == (fitted,)
        are_indices = rows.ndim == 1 and rows.dtype.kind in "iu"
        if not (shapes_agree and are_indices and 0 <= rows.min() <= rows.max() < fitted):
            raise ValueError("components_, core_sample_indices_ and labels_ do not fit together.")
        metric = Metric(self.metric, self.p, self._metric_params)
        space = metric.embed(cores, team)
        if isinstance(space, MatrixSpace):
            space = MatrixSpace(space.distances, rows)
        return metric, Index(space), rows

    @property
    def point_types_(self) -> Any:
        types = np.where(self.labels_ == NOISE, "noise", "border")
        if is_dask(types):
            return np.where(self._core, "core", types)
        types[self.core_sample_indices_] = "core"
        return types

    def __getstate__(self) -> Any:
        if is_dask(getattr(self, "labels_", None)):
            raise TypeError(
                "A DBSCAN that was fitted on a Dask array cannot be pickled or copied, since its results "
                "are on the workers. Store labels_ with Dask, for example by dask.array.to_zarr."
            )
        return super().__getstate__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = True
        return tags
