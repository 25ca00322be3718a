"""`KMedoids`: the k rows with the least sum of distances from all others to their nearest."""

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..geometry.data.rows import dense_rows
from ..geometry.spaces.given import MatrixSpace
from ..geometry.spaces.space import Space
from ..inputs.chunking import row_by_row
from ..inputs.estimator import COUNT, N_JOBS, Clusterer
from ..inputs.metrics import METRIC, Metric, check_precomputed
from ..inputs.sklearn_private import StrOptions, fit_context
from ..inputs.validation import check_matrix, check_weights, require_dense, team_for
from ..runtime.arrays import Array, row_blocks
from ..runtime.threads import Team
from .engine.plan import Found, Plan

#: CLARA's samples have this many rows, and at least so many for each cluster.
SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 10_000, 40
#: The choices of other packages. Each is accepted, and means the default.
OTHER_METHODS = {"pam", "fastpam1", "alternate"}
OTHER_STARTS = {"build", "first", "heuristic", "k-medoids++"}
SAMPLES, MANY_CLUSTERS = 5, 64


class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """Choose `n_clusters` of the rows as centres, so that the sum of distances to them is least.

    Unlike k-means it takes any metric, heeds outliers little, and gives centres that are real rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of medoids.
    metric : str or callable, default="euclidean"
        Any metric of `DBSCAN`. For "precomputed", `X[i, j]` is the cost of serving row i by row j. For
        Gower's distance, use "manhattan" on the output of `TableEncoder("gower")`.
    metric_params : dict, optional
        The metric's arguments, such as `{"p": 3}` for "minkowski".
    method : {"fasterpam", "clara"}, default="fasterpam"
        "fasterpam" goes on until no swap of a medoid for another row lowers the sum. "clara" does that
        on samples, and keeps the medoids that serve all rows best. "pam", "fastpam1" and "alternate"
        mean "fasterpam", whose result none of them could improve.
    init : "random" or array-like of shape (n_clusters,), default="random"
        The row numbers of the first medoids. "random" takes the best of `n_init` searches, each from
        random medoids on a sample of an eighth of the rows, or of 16 for each cluster if that is more.
        "build", "first", "heuristic" and "k-medoids++" mean "random".
    n_init : int or "auto", default="auto"
        The number of samples, for the start or for "clara". "auto" is 5, or 1 above 64 clusters, where
        one search is about as good as another.
    sample_size : int, optional
        About how many rows each of "clara"'s samples has. By default 10,000, or 40 for each cluster if
        that is more. Rows that are served badly are drawn more often, and count for less.
    max_iter : int, default=300
        The most passes over the rows.
    random_state : int or RandomState, optional
        Seeds the samples and the start.
    n_jobs : int, optional
        The number of threads. None and -1 mean every usable core. The result does not depend on it.
    verbose : int, default=0
        If true, show progress bars.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The medoids' row numbers, ascending.
    cluster_centers_ : ndarray or sparse matrix of shape (n_clusters, n_features)
        Those rows, or None for "precomputed".
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest medoid, and of several the first.
    inertia_ : float
        The weighted sum of the distances from the rows to their medoids.
    n_iter_ : int
        The number of passes over the rows, or over the best sample.
    n_features_in_ : int
        The number of columns in the fitted data.
    feature_names_in_ : ndarray of str
        Their names, if it was a frame.

    See Also
    --------
    KMeans : Far faster, where means make sense.
    TableEncoder : Rows for Gower's distance.

    Notes
    -----
    A pass measures all pairs of rows, and two or three passes are usual, so use "clara" beyond about
    100,000 rows. Its time is linear in the rows. Memory is linear: no matrix of distances is kept.

    References
    ----------
    E. Schubert and P. J. Rousseeuw, "Fast and eager k-medoids clustering: O(k) runtime improvement of the
    PAM, CLARA, and CLARANS algorithms", Information Systems 101, 2021.

    Examples
    --------
    >>> from fastcluster_nb import KMedoids
    >>> model = KMedoids(2, metric="manhattan").fit([[0], [1], [2], [20], [21], [29]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[1.0], [21.0]], 11.0)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT],
        "metric": METRIC,
        "metric_params": [dict, None],
        "method": [StrOptions({"fasterpam", "clara", *OTHER_METHODS})],
        "init": [StrOptions({"random", *OTHER_STARTS}), "array-like"],
        "n_init": [StrOptions({"auto"}), COUNT],
        "sample_size": [COUNT, None],
        "max_iter": [COUNT],
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }
    _unused_by_predict = ("labels_",)

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        method: str = "fasterpam",
        init: Any = "random",
        n_init: int | str = "auto",
        sample_size: int | None = None,
        max_iter: int = 300,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.method = method
        self.init = init
        self.n_init = n_init
        self.sample_size = sample_size
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. A row of weight zero is never a medoid. `y` is ignored."""
        team = team_for(self.n_jobs, self.verbose)
        X = self._check(X, team, fitting=True)
        metric = Metric(self.metric, None, self.metric_params).fitted_to(X)
        space, weights = metric.embed(X, team), check_weights(sample_weight, X)
        weights = np.array(weights) if weights.size else np.ones(space.count)
        found = self._search(space, weights, team)
        self.medoid_indices_, self.n_iter_ = np.sort(found.medoids), found.passes
        self.cluster_centers_ = None if self.metric == "precomputed" else X[self.medoid_indices_]
        self._metric_params = metric.params
        self.labels_, distances = _nearest(space, space, self.medoid_indices_, team)
        self.inertia_ = float((weights * distances).sum())
        if not found.converged:
            warnings.warn(
                "Swaps still helped after max_iter passes.", ConvergenceWarning, stacklevel=3
            )
        if (distinct := np.count_nonzero(np.bincount(self.labels_))) < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    @row_by_row
    def predict(self, X: Any) -> Array:
        """Return each row's nearest medoid. For "precomputed", `X` has a column for each fitted row."""
        return _nearest(*self._beside_medoids(X))[0]

    @row_by_row
    def transform(self, X: Any) -> Any:
        """Return each row's distance to each medoid."""
        space, others, medoids, team = self._beside_medoids(X)
        return space.scale.expand(space.measure(np.arange(space.count), others, medoids, team))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed"
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.medoid_indices_)

    def _check(self, X: Any, team: Team, fitting: bool) -> Any:
        X = check_matrix(X, team, estimator=self, reset=fitting)
        if self.metric == "precomputed":
            require_dense(X, "KMedoids(metric='precomputed')")
            check_precomputed(X, square=fitting)
        return X

    def _search(self, space: Space, weights: Array, team: Team) -> Found:
        rows, clusters = np.flatnonzero(weights), int(self.n_clusters)
        if len(rows) < clusters:
            some = "" if len(rows) == space.count else ", counting rows of non-zero sample_weight"
            raise ValueError(f"n_samples={len(rows)} should be >= n_clusters={clusters}{some}.")
        start = None if isinstance(self.init, str) else self._start_among(rows)
        if len(rows) < space.count:
            space, weights = space.subset(rows, team), weights[rows]
        random = check_random_state(self.random_state)
        usual = SAMPLES if clusters <= MANY_CLUSTERS else 1
        samples = usual if self.n_init == "auto" else int(self.n_init)
        plan = Plan(clusters, samples, int(self.max_iter), random, team)
        if self.method == "clara":
            size = self.sample_size or max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * clusters)
            found = plan.clara(space, weights, int(size), start)
        else:
            found = plan.fasterpam(space, weights, start)
        return found._replace(medoids=rows[found.medoids])

    def _start_among(self, rows: Array) -> Array:
        given = np.asarray(self.init)
        fits = given.shape == (self.n_clusters,) and given.dtype.kind in "iu"
        if not fits or len(np.intersect1d(given, rows)) < len(given):
            raise ValueError(
                f"init must be the numbers of {self.n_clusters} different rows of non-zero weight."
            )
        return rows.searchsorted(given)

    def _beside_medoids(self, X: Any) -> tuple[Space, Space, Array, Team]:
        """Return the space of new rows, and a space with the medoids' places in it."""
        check_is_fitted(self, "medoid_indices_")
        team, metric = team_for(self.n_jobs), Metric(self.metric, None, self._metric_params)
        X = self._check(X, team, fitting=False)
        if self.metric == "precomputed":
            distances = dense_rows(np.ascontiguousarray(X[:, self.medoid_indices_]))
            places = np.arange(distances.shape[1])
            return MatrixSpace(distances), MatrixSpace(distances, places), places, team
        centres = check_matrix(self.cluster_centers_, team, reset=False, name="cluster_centers_")
        if centres.shape[1] != X.shape[1]:
            raise ValueError(f"cluster_centers_ must be rows of {X.shape[1]} features.")
        space = metric.embed(X, team)
        others = metric.embed(centres, team, "cluster_centers_", like=space)
        return space, others, np.arange(others.count), team


def _nearest(space: Space, others: Space, medoids: Array, team: Team) -> tuple[Array, Array]:
    """Return each row's nearest medoid, and the distance to it."""
    rows = np.arange(space.count)
    labels, reduced = np.empty(space.count, np.intp), np.empty(space.count)
    for some in row_blocks(space.count, len(medoids)):
        block = space.measure(rows[some], others, medoids, team)
        labels[some] = block.argmin(axis=1)
        reduced[some] = np.take_along_axis(block, labels[some, None], 1)[:, 0]
    return labels, space.scale.expand(reduced)
