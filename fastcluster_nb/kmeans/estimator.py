"""`KMeans` and `kmeans_plusplus`."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import RandomState
from sklearn.base import (
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    _fit_context,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, validate_params
from sklearn.utils.validation import check_is_fitted

from ..base import COUNT, N_JOBS, Clusterer
from ..geometry.pairwise import ROOT, all_distances
from ..geometry.rows import Rows
from ..geometry.summaries import largest_magnitude, mean_variance
from ..runtime.arrays import Array
from ..runtime.threads import Team
from ..validation import as_rows, check_matrix, check_weights, team_for, unit_rows
from .empty import STRATEGIES
from .lloyd import Clustering, Lloyd, sum_of_squares
from .search import Search, nearest_centres
from .seeding import choose_seeds, default_trials

#: Runs that `n_init="auto"` makes from starts that are worse than k-means++.
_RANDOM_STARTS = 10
#: Iterations that a run is expected to last, when choosing what to build for it.
_USUAL_ITERATIONS = 30


def _check_enough_rows(X: Any, n_clusters: int) -> None:
    if X.shape[0] < n_clusters:
        raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={n_clusters}.")


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "n_clusters": [COUNT],
        "sample_weight": ["array-like", None],
        "x_squared_norms": ["array-like", None],
        "random_state": ["random_state"],
        "n_local_trials": [COUNT, None],
        "n_jobs": N_JOBS,
    },
    prefer_skip_nested_validation=True,
)
def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_jobs: int | None = None,
) -> tuple[Array, Array]:
    """Choose starting centres by greedy k-means++.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    n_clusters : int
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative. A row of weight zero is never chosen.
    x_squared_norms : array-like of shape (n_samples,), optional
        Accepted as scikit-learn accepts it; direct differences do not need it.
    random_state : int, RandomState or None
        The same value gives scikit-learn's seeds on float64 data.
    n_local_trials : int, optional
        Candidates for each centre: `2 + log(n_clusters)` by default, and 1 for plain k-means++.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
    indices : ndarray of shape (n_clusters,)
        The rows of `X` that the centres are.
    """
    team = team_for(n_jobs)
    X = check_matrix(X, team)
    weights, rows = check_weights(sample_weight, X), as_rows(X)
    _check_enough_rows(X, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != X.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of "
            f"n_samples {X.shape[0]}."
        )
    clusters, trials = int(n_clusters), int(n_local_trials or default_trials(n_clusters))
    search = Search(rows, clusters, trials, team)
    seeds = choose_seeds(search, weights, clusters, trials, check_random_state(random_state))
    return rows.take(seeds).astype(X.dtype), seeds


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    """Exact k-means clustering.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        Greedy k-means++, distinct random rows, the centres themselves, or a function
        `init(X, n_clusters, random_state=...)` that returns them.
    n_init : int or "auto", default="auto"
        Runs, of which the one of least inertia is kept. "auto" is 10 for "random" and for a
        callable, and otherwise 1.
    max_iter : int, default=300
    tol : float, default=1e-4
        A run stops when the centres' squared shifts add up to no more than `tol` times the mean
        variance of the features. It also stops when no row moves, and when the labels cycle.
    verbose : int, default=0
        If not zero, show progress bars.
    random_state : int, RandomState or None
        The same value gives scikit-learn's result on float64 data.
    copy_x : bool, default=True
        Has no effect: `X` is never modified.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both name the same result, and the method is chosen from the data.
    metric : {"euclidean", "cosine"}, default="euclidean"
        "cosine" is spherical k-means: rows count by direction alone, and centres have length one.
    empty_cluster : {"farthest", "random", "highest_sse"}, default="farthest"
        The row that restarts an empty cluster: the one farthest from its centre, a random one, or
        a random one of the cluster with the highest sum of squared errors.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre; the first, in a tie.
    inertia_ : float
        The weighted sum of the rows' squared distances to their centres, or of cosine distances.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from fastcluster_nb import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> sorted(model.cluster_centers_.tolist())
    [[0.0, 1.0], [9.0, 1.0]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), COUNT],
        "max_iter": [COUNT],
        "tol": [Interval(Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "metric": [StrOptions({"euclidean", "cosine"})],
        "empty_cluster": [StrOptions(set(STRATEGIES))],
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        empty_cluster: str = "farthest",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.empty_cluster = empty_cluster
        self.n_jobs = n_jobs

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`, which may be dense, sparse or a frame. `y` is ignored."""
        team, random = team_for(self.n_jobs), check_random_state(self.random_state)
        X = check_matrix(X, team, estimator=self)
        _check_enough_rows(X, self.n_clusters)
        weights, rows, runs = check_weights(sample_weight, X), self._rows(X, team), self._runs()
        tolerance = self.tol * mean_variance(rows, team) if self.tol else 0.0
        lloyd = Lloyd(
            self.max_iter,
            tolerance,
            self.empty_cluster,
            self._spherical,
            X.dtype,
            bool(self.verbose),
        )
        search = Search(
            rows, int(self.n_clusters), runs * min(self.max_iter + 1, _USUAL_ITERATIONS), team
        )
        best = lloyd.best_of(
            runs, search, weights, lambda: self._start(X, search, weights, random), random
        )
        self._keep(best, X.dtype)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows of `X` and return their labels."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Cluster the rows of `X` and return their distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """Return each row's nearest centre."""
        X, centres, team = self._check_new(X)
        return nearest_centres(self._rows(X, team), centres, team)

    def transform(self, X: Any) -> Any:
        """Return each row's Euclidean or cosine distance to each centre."""
        X, centres, team = self._check_new(X)
        return all_distances(
            self._rows(X, team), centres, team, 0.5 if self._spherical else ROOT, X.dtype
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X` around the fitted centres."""
        X, centres, team = self._check_new(X)
        weights, rows = check_weights(sample_weight, X), self._rows(X, team)
        labels = nearest_centres(rows, centres, team)
        return -self._inertia(sum_of_squares(rows, weights, centres, labels, team))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _spherical(self) -> bool:
        return self.metric == "cosine"

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _inertia(self, sse: float) -> float:
        return sse / 2 if self._spherical else sse  # on unit vectors, 1 - cos is half the square

    def _rows(self, X: Any, team: Team, name: str = "X") -> Rows:
        return unit_rows(as_rows(X), team, name) if self._spherical else as_rows(X)

    def _check_new(self, X: Any) -> tuple[Any, Array, Team]:
        check_is_fitted(self, "cluster_centers_")
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=self, reset=False)
        centres = np.ascontiguousarray(self.cluster_centers_, np.float64)
        if (
            centres.shape[1:] != X.shape[1:]
            or not centres.size
            or largest_magnitude(centres, team) == np.inf
        ):
            raise ValueError(f"cluster_centers_ must be finite rows of {X.shape[1]} features.")
        return X, centres, team

    def _runs(self) -> int:
        given = not (isinstance(self.init, str) or callable(self.init))
        if self.n_init == "auto":
            return 1 if given or self.init == "k-means++" else _RANDOM_STARTS
        if given and self.n_init != 1:
            warnings.warn(
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=4,
            )
        return 1 if given else int(self.n_init)

    def _start(self, X: Any, search: Search, weights: Array, random: RandomState) -> Array:
        """Return the float64 centres that one run starts from."""
        clusters, count = int(self.n_clusters), X.shape[0]
        if not isinstance(self.init, str):
            given = (
                self.init(X, clusters, random_state=random) if callable(self.init) else self.init
            )
            return self._check_start(given, X.shape[1], search.team)
        if self.init == "k-means++":
            seeds = choose_seeds(
                search, weights, clusters, default_trials(clusters), random, bool(self.verbose)
            )
            return search.X.take(seeds)
        if weights.size and np.count_nonzero(weights) < clusters:
            raise ValueError(f"init='random' needs {clusters} rows of non-zero sample_weight.")
        shares = weights / weights.sum() if weights.size else np.full(count, 1 / count)
        return search.X.take(random.choice(count, clusters, replace=False, p=shares))

    def _check_start(self, given: Any, width: int, team: Team) -> Array:
        centres = check_matrix(given, team, reset=False, name="init")
        for found, wanted, what in zip(
            centres.shape,
            (self.n_clusters, width),
            ("clusters", "features of the data"),
            strict=True,
        ):
            if found != wanted:
                raise ValueError(
                    f"The shape of the initial centers {centres.shape} does not match the number of "
                    f"{what} {wanted}."
                )
        return self._rows(centres, team, "init").take(np.arange(self.n_clusters))

    def _keep(self, best: Clustering, dtype: np.dtype) -> None:
        for step in 1 + len(best.labels) // (64 * self.n_clusters), 1:  # a sample usually shows all
            distinct = np.count_nonzero(np.bincount(best.labels[::step]))
            if distinct == self.n_clusters:
                break
        if distinct < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.cluster_centers_ = best.centres.astype(dtype)
        self.labels_ = best.labels
        self.inertia_ = self._inertia(best.sse)
        self.n_iter_ = best.iterations
