"""`HDBSCAN`."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.utils.validation import check_is_fitted

from ..geometry.search.index import Index
from ..inputs.estimator import COUNT, N_JOBS, RADIUS, Clusterer
from ..inputs.metrics import METRIC, Metric, check_precomputed
from ..inputs.sklearn_private import Hidden, Interval, StrOptions, fit_context, validate_params
from ..inputs.validation import as_float_matrix, as_rows, check_matrix, team_for
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.sorting import take_rows
from ..runtime.threads import Team
from .cut import cut_tree
from .linkage import is_symmetric
from .spanning.reachability import reachability
from .tree.condensed import condense
from .tree.merges import in_order_of_height, linkage_matrix
from .tree.stability import Rule, choose, label

#: The labels of noise, and of rows that hold an infinity or a NaN.
NOISE, INFINITE, MISSING = -1, -2, -3
#: Precomputed distances may differ from their transpose by rounding: relatively, and near zero.
SYMMETRY_RTOL, SYMMETRY_ATOL = 1e-6, 1e-9


class HDBSCAN(Clusterer):
    """Exact HDBSCAN: density-based clusters, each at its own density.

    Parameters
    ----------
    min_cluster_size : int, default=5
    min_samples : int, optional
        The neighbours, the point itself included, whose distance gives its density. By default
        `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that are nearer than this are not split.
    max_cluster_size : int, optional
        The largest cluster that "eom" may choose.
    metric, metric_params
        As for `DBSCAN`.
    alpha : float, default=1.0
        Distances between points, but not k-distances, are divided by this.
    algorithm, leaf_size, copy
        These have no effect: the method is chosen from the data, and `X` is never modified. As in
        scikit-learn, a tree is refused with a metric that scikit-learn's tree lacks.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The most stable clusters, or the finest.
    allow_single_cluster : bool, default=False
    store_centers : {"centroid", "medoid", "both"}, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 is noise; -2 marks a row with an infinity, and -3 one with NaN.
    probabilities_ : ndarray of shape (n_samples,)
        How long each row stays in its cluster, from 0 to 1.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        Weighted by `probabilities_`; only as `store_centers` asks.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from fastcluster_nb import HDBSCAN
    >>> HDBSCAN(3).fit_predict([[0], [1], [2], [50], [55], [60], [500]])
    array([ 0,  0,  0,  1,  1,  1, -1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "min_cluster_size": [Interval(Integral, 2, None, closed="left")],
        "min_samples": [COUNT, None],
        "cluster_selection_epsilon": [Interval(Real, 0, None, closed="left")],
        "max_cluster_size": [COUNT, None],
        # `fit` refuses the two that only scikit-learn's trees know, in its words if a tree is named.
        "metric": [*METRIC, StrOptions({"pyfunc", "sokalmichener"})],
        "metric_params": [dict, None],
        "alpha": [RADIUS],
        "algorithm": [StrOptions({"auto", "brute", "kd_tree", "ball_tree"})],
        "leaf_size": [COUNT],
        "n_jobs": N_JOBS,
        "cluster_selection_method": [StrOptions({"eom", "leaf"})],
        "allow_single_cluster": ["boolean"],
        "store_centers": [StrOptions({"centroid", "medoid", "both"}), None],
        "copy": ["boolean", Hidden(StrOptions({"warn"}))],
    }

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = True,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        if self.metric == "precomputed" and self.store_centers:
            raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        self._check_algorithm()
        params = dict(self.metric_params or {})
        max_distance = _check_max_distance(params.pop("max_distance", 0.0))
        team, metric = team_for(self.n_jobs), Metric(self.metric, None, params)
        X, marks = self._usable_rows(X, team)
        min_samples = int(self.min_samples or self.min_cluster_size)
        if X.shape[0] == 1:
            raise ValueError("n_samples=1 while HDBSCAN requires more than one sample")
        if min_samples > X.shape[0]:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of samples in X ({X.shape[0]})"
            )
        count, alpha = X.shape[0], float(self.alpha)
        index = Index(metric.embed(X, team))
        ends, lengths, _ = reachability(index, min_samples, alpha, max_distance, team)
        tree, _ = _single_linkage(ends, lengths, count, max_distance / alpha, team)
        rule = self._rule()
        condensed = condense(tree, rule.min_size, ALL_ONES, ALL_ONES, team)
        chosen = choose(condensed, rule)
        labels, strengths = label(condensed, chosen, condensed.homes, condensed.exits)
        self._tree, self.labels_, usable = tree, marks, marks == NOISE
        self.probabilities_ = np.where(self.labels_ == MISSING, np.nan, 0)
        self.labels_[usable], self.probabilities_[usable] = labels, strengths
        if self.store_centers:
            self._store_centres(X, labels, strengths, metric, team)
        return self

    @validate_params(
        {"cut_distance": [Real], "min_cluster_size": [Real]}, prefer_skip_nested_validation=True
    )
    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """Return the labels of DBSCAN without border points, at any `eps`, from the fitted tree."""
        check_is_fitted(self, "labels_")
        branches = cut_tree(self._tree, 1 + int(np.count_nonzero(self._tree[:, 2] >= cut_distance)))
        large, labels = np.bincount(branches) >= min_cluster_size, self.labels_.copy()
        labels[labels >= NOISE] = np.where(large, large.cumsum() - 1, NOISE)[branches]
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    def _rule(self) -> Rule:
        return Rule(
            float(self.min_cluster_size),
            float(self.max_cluster_size or np.inf),
            self.cluster_selection_method == "leaf",
            bool(self.allow_single_cluster),
            float(self.cluster_selection_epsilon),
        )

    def _check_algorithm(self) -> None:
        if self.algorithm in ("auto", "brute"):
            return
        from sklearn.neighbors import BallTree, KDTree  # slow to import, and seldom needed

        tree = KDTree if self.algorithm == "kd_tree" else BallTree
        name = "haversine" if self.metric == "haversine_km" else self.metric
        if name not in tree.valid_metrics:
            raise ValueError(
                f"{self.metric} is not a valid metric for a {tree.__name__}-based algorithm. Please "
                "select a different metric. algorithm='auto' takes them all."
            )

    def _usable_rows(self, X: Any, team: Team) -> tuple[Any, Array]:
        """Return the finite rows, and labels in which those are noise and the others are marked."""
        X = as_float_matrix(X, estimator=self)
        labels, sparse = np.full(X.shape[0], NOISE), scipy.sparse.issparse(X)
        if self.metric == "precomputed":
            _check_symmetric(X)
            return (check_matrix(X, team) if sparse else X), labels
        if not np.isfinite(X.data if sparse else X).all():
            values, rows = (X.data, X.tocoo().row) if sparse else (X, np.indices(X.shape)[0])
            labels[rows[np.isinf(values)]], labels[rows[np.isnan(values)]] = INFINITE, MISSING
            X = X[labels == NOISE]
        return check_matrix(X, team), labels

    def _store_centres(
        self, X: Any, labels: Array, strengths: Array, metric: Metric, team: Team
    ) -> None:
        order = labels.argsort(stable=True)
        groups = np.split(order, np.searchsorted(labels[order], np.arange(labels.max() + 1)))[1:]
        if self.store_centers != "medoid":
            means = [_centroid(X[rows], strengths[rows], metric) for rows in groups]
            self.centroids_ = np.reshape(means, (-1, X.shape[1]))
        if self.store_centers != "centroid":
            blocks = metric.embed(X, team).blocks
            costs = (
                np.concatenate([block @ strengths[rows] for _, block in blocks(rows, rows, team)])
                for rows in groups
            )
            medoids = [rows[cost.argmin()] for rows, cost in zip(groups, costs, strict=True)]
            self.medoids_ = as_rows(X).take(np.array(medoids, np.intp))


def _single_linkage(
    ends: Array, lengths: Array, count: int, max_distance: float, team: Team
) -> tuple[Array, Array]:
    """Return the linkage matrix of a graph's minimum spanning tree, and the edge of each merge.

    A graph in pieces is joined at `max_distance`, or as soon after as every piece is whole.
    """
    ends, lengths = in_order_of_height(ends, lengths, team)
    # With their ranks for heights, the merges say which edges they came from.
    Z = linkage_matrix(ends, np.arange(len(ends), dtype=np.float64), count, keep_sides=True)
    kept = Z[:, 2].astype(np.intp)
    ends, Z[:, 2] = take_rows(ends, kept, team), lengths[kept]
    if len(Z) == count - 1:
        return Z, ends
    if not max_distance:
        raise ValueError(
            f"Sparse mutual reachability matrix has {count - len(Z)} connected components. HDBSCAN "
            "cannot be performed on a disconnected graph. Store more distances, or give a "
            "`max_distance` in `metric_params` for those that are missing."
        )
    star = np.column_stack([np.zeros(count, ends.dtype), np.arange(count, dtype=ends.dtype)])
    lengths = np.append(Z[:, 2], np.full(count, Z[:, 2].max(initial=max_distance)))
    return _single_linkage(np.vstack([ends, star]), lengths, count, max_distance, team)


def _centroid(X: Any, weights: Array, metric: Metric) -> Array:
    """Places are averaged in space, since the mean of 179 and -179 degrees is not 0."""
    if not metric.scale.radius:
        return X.T @ weights / weights.sum()
    unit = np.pi / 180 if metric.name == "haversine_km" else 1
    latitude, longitude = unit * as_rows(X).take(np.arange(X.shape[0])).T.astype(np.float64)
    level = weights @ (np.cos(latitude) * np.exp(1j * longitude))
    east = np.angle(level) % (2 * np.pi) if longitude.max() > np.pi else np.angle(level)
    return np.array([np.arctan2(weights @ np.sin(latitude), abs(level)), east]) / unit


def _check_max_distance(value: Any) -> float:
    if not (isinstance(value, Real) and float(value) >= 0):
        raise ValueError(f"max_distance must be a number of at least 0, not {value!r}.")
    return float(value)


def _check_symmetric(X: Any) -> None:
    """Dense distances may be infinite, where they are missing."""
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
