"""`HDBSCAN`."""

from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..geometry.search.index import Index
from ..geometry.spaces.space import Space
from ..inputs.estimator import COUNT, N_JOBS, RADIUS, RECALL, Clusterer, Kept
from ..inputs.metrics import METRIC, Metric, check_precomputed, off_sphere, on_sphere
from ..inputs.sklearn_private import Hidden, Interval, StrOptions, fit_context, validate_params
from ..inputs.validation import (
    as_float_matrix,
    as_rows,
    check_matrix,
    check_weights,
    require_dense,
    team_for,
)
from ..runtime.arrays import ALL_ONES, Array, read_only
from ..runtime.threads import ALONE, Team
from .cut import children_of, cut_tree
from .linkage import is_symmetric
from .spanning.reachability import reachability
from .tree import from_graph, scores
from .tree.condensed import ROUNDING
from .tree.hierarchy import Hierarchy
from .tree.membership import Memberships, Predictor
from .tree.stability import Rule

#: The labels of noise, and of rows that hold an infinity or a NaN.
NOISE, INFINITE, MISSING = -1, -2, -3
#: Precomputed distances may differ from their transpose by rounding: relatively, and near zero.
SYMMETRY_RTOL, SYMMETRY_ATOL = 1e-6, 1e-9


def _has_rows(model: "HDBSCAN") -> bool:
    if model.metric == "precomputed":
        raise AttributeError("This needs the rows themselves, and not metric='precomputed'.")
    return True


class HDBSCAN(Clusterer):
    """Exact HDBSCAN: density-based clusters, each at its own density, and noise.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The fewest rows, or the least total weight, that make a cluster.
    min_samples : int, optional
        The neighbours, the row itself included, whose farthest gives its core distance. More make the
        densities smoother and call more rows noise. By default `min_cluster_size`. The hdbscan package
        does not count the row itself, so its value is one less.
    cluster_selection_epsilon : float, default=0.0
        Clusters that are nearer than this are not split.
    max_cluster_size : int, optional
        The largest cluster that "eom" may choose.
    metric : str or callable, default="euclidean"
        A metric of scikit-learn's `pairwise_distances`, "haversine_km" for latitude and longitude in
        degrees, or "precomputed" for a symmetric matrix of distances, dense or sparse.
    metric_params : dict, optional
        The metric's parameters. For a sparse matrix of distances, "max_distance" stands for those that
        are missing, where a row has too few or the graph is in pieces.
    alpha : float, default=1.0
        Distances between rows, but not core distances, are divided by this.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}, default="auto"
        Has no effect: the search is chosen from the data. As in scikit-learn, a tree is refused with a
        metric that scikit-learn's tree lacks.
    leaf_size : int, default=40
        Has no effect.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The most stable clusters, or the finest.
    allow_single_cluster : bool, default=False
        Whether the root of the tree may be chosen. It then has the rows that stay in it longest, or until
        `cluster_selection_epsilon`.
    store_centers : {"centroid", "medoid", "both"}, optional
        Which centres to compute. Medoids take time quadratic in each cluster's size.
    copy : bool, default=True
        Whether the rows that are kept for `predict` are a copy. A memory-mapped file is never copied, and
        `X` is never modified.
    verbose : int or bool, default=False
        Whether to show progress.
    recall : float, default=1.0
        Below 1, neighbours are those of `approximate_neighbors` at this recall, with a fixed seed.
        That is far quicker on many wide rows. The tree is then the lightest among those neighbours and all
        pairs of a sample, which also joins the pieces that the neighbours leave.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 is noise; -2 marks a row with an infinity, and -3 one with NaN.
    probabilities_ : ndarray of shape (n_samples,)
        How long each row stays in its cluster, from 0 for noise to 1.
    centroids_ : ndarray of shape (n_clusters, n_features)
        The means, weighted by `probabilities_`; for places, on the sphere. Only if `store_centers` asks.
    medoids_ : ndarray of shape (n_clusters, n_features)
        The rows with the least sum of distances, weighted alike. Only if `store_centers` asks.
    outlier_scores_ : ndarray of shape (n_samples,)
        GLOSH [2]_: how much sparser a row is than the densest part of its branch, from 0 to 1.
    cluster_persistence_ : ndarray of shape (n_clusters,)
        How long each cluster's rows stay in it on average, as a share of the greatest density.
    exemplars_ : list of ndarray
        For each cluster, the rows at its densest places.
    relative_validity_ : float
        A quick estimate of DBCV [3]_, from -1 to 1. Higher is better among fits of the same rows.
    condensed_tree_ : structured ndarray
        An entry for each row and each cluster but the root: its "parent", its own number as "child", the
        density "lambda_val" at which it leaves the parent, and its weight as "child_size". Clusters are
        numbered from `n_samples`, which is the root.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The single-linkage tree of mutual reachability, in SciPy's form. Rows that took no part join at
        infinity.
    minimum_spanning_tree_ : ndarray of shape (n_edges, 3)
        The two rows and the mutual reachability of each edge, shortest first.
    n_features_in_ : int
        The columns of `X`.
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    DBSCAN : Clusters at one density.
    fastcluster_nb.plot.condensed_tree : Which clusters were chosen, and why.

    Notes
    -----
    A fit takes linear memory. Its time is about n log n in few columns, and quadratic in many. The
    attributes from `outlier_scores_` on are computed when they are read.

    Edges of equal length are removed together, so the order of the rows does not change the clusters.

    References
    ----------
    .. [1] R. Campello, D. Moulavi and J. Sander, "Density-based clustering based on hierarchical
       density estimates", PAKDD 2013.
    .. [2] R. Campello, D. Moulavi, A. Zimek and J. Sander, "Hierarchical density estimates for data
       clustering, visualization, and outlier detection", ACM TKDD 10(1), 2015.
    .. [3] D. Moulavi, P. Jaskowiak, R. Campello, A. Zimek and J. Sander, "Density-based clustering
       validation", SDM 2014.

    Examples
    --------
    >>> from fastcluster_nb import HDBSCAN
    >>> model = HDBSCAN(3).fit([[0], [1], [2], [50], [55], [60], [500]])
    >>> model.labels_
    array([ 0,  0,  0,  1,  1,  1, -1])
    >>> model.predict([[58], [-900]])
    array([ 1, -1])
    >>> model.outlier_scores_.round(2)
    array([0., 0., 0., 0., 0., 0., 1.])
    """

    _derived = ("_hierarchy",)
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
        "verbose": ["verbose"],
        "recall": [RECALL],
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
        verbose: int = False,
        recall: float = 1.0,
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
        self.verbose = verbose
        self.recall = recall

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows, or for "precomputed", the distances between them.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), optional
            A row counts as this many copies of itself. One of weight zero takes no part, and is then
            labelled as a new row would be.

        Returns
        -------
        self : HDBSCAN
            The fitted model.
        """
        if self.metric == "precomputed" and self.store_centers:
            raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        self._check_algorithm()
        params = dict(self.metric_params or {})
        max_distance = _check_max_distance(params.pop("max_distance", 0.0))
        team, metric = team_for(self.n_jobs, self.verbose), Metric(self.metric, None, params)
        table = as_float_matrix(X, estimator=self)
        marks = _check_distances(table) if self.metric == "precomputed" else _marks(table)
        weights, kept = check_weights(sample_weight, table), marks == NOISE
        if weights.size:
            kept &= weights > 0
            weights = weights[kept]
        rows = self._rows_of(table, kept, team)
        min_samples = self._checked_min_samples(rows.shape[0], weights)
        metric = metric.fitted_to(rows)
        index = Index(metric.embed(rows, team), self.recall)
        self._tree, self._edges, cores = _span(
            index, weights, min_samples, float(self.alpha), max_distance, team
        )
        del index  # with all that it built
        self._kept, self._weights, self._cores = kept, weights, cores if weights.size else ALL_ONES
        self._min_samples, self._metric_params = min_samples, metric.params
        self._rule = self._choice()
        self._rows: Any = None if self.metric == "precomputed" else self._own(rows, X)
        self._hierarchy = found = self._condensed(team)

        self.labels_, self.probabilities_ = _spread((found.labels, found.strengths()), kept, marks)
        if self.store_centers:
            self._store_centres(metric, team)
        if self._rows is not None and (light := ~kept & (marks == NOISE)).any():
            self.labels_[light], self.probabilities_[light] = self._label(table[light], team)
        return self

    @available_if(_has_rows)
    def predict(self, X: Any, return_strength: bool = False) -> Any:
        """Label new rows by the fitted clusters, which stay as they are.

        This is the hdbscan package's `approximate_predict`. A row joins the fitted row that it reaches at
        the highest density, and is noise if that row's cluster is not yet born there.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The new rows.
        return_strength : bool, default=False
            Whether to return the strengths of membership too.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
            Numbered as in `labels_`.
        strengths : ndarray of shape (n_queries,)
            On the scale of `probabilities_`; only if `return_strength` is true.
        """
        X, marks, team = self._check_new(X)
        finite = marks == NOISE
        found: Any = self._label(X if finite.all() else X[finite], team) if finite.any() else (0, 0)
        labels, strengths = _spread(found, finite, marks)
        return (labels, strengths) if return_strength else labels

    @available_if(_has_rows)
    def predict_proba(self, X: Any = None) -> Array:
        """Return soft memberships of every cluster, for new rows or for the fitted ones.

        These are the hdbscan package's `membership_vector` and `all_points_membership_vectors`.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            New rows, which must be dense. By default the fitted ones, rated by their own places in the tree.

        Returns
        -------
        ndarray of shape (n_queries, n_clusters)
            What a row's sum lacks of one is its chance of being noise. It is zero for a row that is not
            finite, and for a fitted one of no weight.
        """
        if X is None:
            team = team_for(self.n_jobs, self.verbose)
            space = self._space(team)
            shares = self._memberships(team).of(space, np.arange(space.count), None, team)
            return _among_all(shares, self._kept, 0)
        require_dense(X, "predict_proba")
        X, marks, team = self._check_new(X)
        finite, shares = marks == NOISE, np.empty((0, len(self._hierarchy.chosen.clusters)))
        if finite.any():
            queries = self._embed(X if finite.all() else X[finite], team)
            neighbours, heights = self._predictor(team).attach(queries, team)
            shares = self._memberships(team).of(queries, neighbours, heights, team)
        return _among_all(shares, finite, 0)

    @validate_params(
        {"cut_distance": [Real], "min_cluster_size": [Real]}, prefer_skip_nested_validation=True
    )
    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """Return the labels of DBSCAN without border points, at any radius, from the fitted tree.

        Parameters
        ----------
        cut_distance : float
            Rows are joined if their mutual reachability is below this.
        min_cluster_size : int, default=5
            Smaller groups are noise.

        Returns
        -------
        ndarray of shape (n_samples,)
            Clusters are numbered in order of their first row. Rows of no weight are noise.
        """
        check_is_fitted(self, "labels_")
        branches = cut_tree(self._tree, 1 + int(np.count_nonzero(self._tree[:, 2] >= cut_distance)))
        weights = getattr(self, "_weights", ALL_ONES)
        if weights.size:  # the copies that a row stands for are joined only above its core distance
            sizes = np.bincount(
                branches, np.where(self._cores < cut_distance, weights, weights.clip(0, 1))
            )
        else:
            sizes = np.bincount(branches)
        large, labels = sizes >= min_cluster_size * (1 - ROUNDING), np.minimum(self.labels_, NOISE)
        labels[self._kept] = np.where(large, large.cumsum() - 1, NOISE)[branches]
        return labels

    @property
    def outlier_scores_(self) -> Array:
        return _among_all(self._hierarchy.outlier_scores, self._kept, np.nan)

    @property
    def cluster_persistence_(self) -> Array:
        return self._hierarchy.persistence

    @property
    def exemplars_(self) -> list[Array]:
        _has_rows(self)
        return [self._rows[rows] for rows in self._hierarchy.exemplars]

    @property
    def relative_validity_(self) -> float:
        found, ends = self._hierarchy, self._stored("_edges")
        return scores.relative_validity(found.tree, found.labels, ends, self._tree[:, 2])

    @property
    def condensed_tree_(self) -> Array:
        return scores.as_table(self._hierarchy.tree, self._kept, self._weights.size > 0)

    @property
    def linkage_matrix_(self) -> Array:
        return from_graph.with_rows_set_aside(self._stored("_tree"), self._kept)

    @property
    def minimum_spanning_tree_(self) -> Array:
        ends = self._stored("_edges")
        return np.column_stack([np.flatnonzero(self._kept)[ends], self._tree[:, 2]])

    @property
    def _unused_by_predict(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("labels_", "probabilities_", "_edges") if hasattr(self, "predict") else ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "labels_" in state and "_kept" not in state:  # before 0.3.0
            self._kept = self.labels_ >= NOISE

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    def _choice(self) -> tuple[Any, ...]:
        """Return the fields of a `Rule`, as plain values that any file can hold."""
        return (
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

    def _rows_of(self, table: Any, kept: Array, team: Team) -> Any:
        is_matrix = self.metric == "precomputed"
        if not kept.all():
            table = table[kept][:, kept] if is_matrix else table[kept]
        return (
            table if is_matrix and not scipy.sparse.issparse(table) else check_matrix(table, team)
        )

    def _checked_min_samples(self, count: int, weights: Array) -> int:
        min_samples = int(self.min_samples or self.min_cluster_size)
        if count == 1:
            raise ValueError("n_samples=1 while HDBSCAN requires more than one sample")
        if weights.size and min_samples > (total := float(weights.sum())) * (1 + ROUNDING):
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the sum of sample_weight ({total:g}). "
                "A weight is a number of copies."
            )
        if not weights.size and min_samples > count:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of samples in X ({count})"
            )
        return min_samples

    def _own(self, rows: Any, given: Any) -> Any:
        """Return the checked rows, which a later change to the `given` ones must not reach."""
        is_new = isinstance(rows, np.ndarray) and rows.flags.owndata and rows is not given
        wanted = self.copy and self.copy != "warn" and not isinstance(given, np.memmap)
        return rows.copy() if wanted and not is_new else rows

    def _stored(self, name: str) -> Any:
        check_is_fitted(self)
        if not hasattr(self, name):
            raise NotFittedError(
                "This HDBSCAN does not hold what that needs, so fit it again. Releases before 0.3.0 kept "
                "only the labels and the linkage matrix, and `save` keeps only what `predict` needs."
            )
        return getattr(self, name)

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        """A model that was read from a file is checked before any kernel follows its row numbers."""
        self._stored("_rule")
        count = len(children_of(self._tree)[0]) + 1
        sizes = {len(self._weights) or count, len(self._cores) or count, int(self._kept.sum())}
        if sizes | {count if self._rows is None else self._rows.shape[0]} != {count}:
            raise ValueError("The parts of this HDBSCAN do not fit together.")
        return self._condensed(ALONE)

    def _condensed(self, team: Team) -> Hierarchy:
        weights, cores = read_only(self._weights), read_only(self._cores)
        return Hierarchy(self._tree, weights, cores, Rule(*self._rule), team)

    def _check_new(self, X: Any) -> tuple[Any, Array, Team]:
        self._stored("_rows")
        X = as_float_matrix(X, estimator=self, reset=False)
        return X, _marks(X), team_for(self.n_jobs, self.verbose)

    def _space(self, team: Team) -> Space:
        """This and the next two are kept in the hierarchy, and so go with it at a refit."""
        return Kept.of(self._hierarchy, "space").get(lambda: self._metric().embed(self._rows, team))

    def _predictor(self, team: Team) -> Predictor:
        found, weights = self._hierarchy, read_only(self._weights)
        return Kept.of(found, "predictor").get(
            lambda: Predictor(
                self._space(team), weights, self._min_samples, found.tree, found.chosen, team
            )
        )

    def _memberships(self, team: Team) -> Memberships:
        found = self._hierarchy
        return Kept.of(found, "memberships").get(
            lambda: Memberships(self._space(team), found.exemplars, found.tree, found.chosen)
        )

    def _metric(self) -> Metric:
        return Metric(self.metric, None, self._metric_params)

    def _embed(self, X: Any, team: Team) -> Space:
        return self._metric().embed(
            check_matrix(X, team, reset=False), team, like=self._space(team)
        )

    def _label(self, X: Any, team: Team) -> tuple[Array, Array]:
        return self._predictor(team).label(self._embed(X, team), team)

    def _store_centres(self, metric: Metric, team: Team) -> None:
        X, groups = self._rows, scores.members(self._hierarchy.labels)
        weights = self.probabilities_[self._kept] * self._hierarchy.tree.weights
        if self.store_centers != "medoid":
            means = [_centroid(X[rows], weights[rows], metric) for rows in groups]
            self.centroids_ = np.reshape(means, (-1, X.shape[1]))
        if self.store_centers != "centroid":
            blocks = self._space(team).blocks
            costs = (
                np.concatenate([block @ weights[rows] for _, block in blocks(rows, rows, team)])
                for rows in groups
            )
            medoids = [rows[cost.argmin()] for rows, cost in zip(groups, costs, strict=True)]
            self.medoids_ = as_rows(X).take(np.array(medoids, np.intp))


def _span(
    index: Index, weights: Array, min_samples: int, alpha: float, max_distance: float, team: Team
) -> tuple[Array, Array, Array]:
    """Return the linkage matrix of mutual reachability, the edge of each merge, and the core distances."""
    space = index.space
    ends, lengths, cores = reachability(
        index, min_samples, alpha, max_distance, team, read_only(weights)
    )
    Z, ends = from_graph.single_linkage(ends, lengths, space.count, team)
    if len(Z) == space.count - 1:
        return Z, ends, cores
    if not max_distance:
        raise ValueError(
            f"Sparse mutual reachability matrix has {space.count - len(Z)} connected components. HDBSCAN "
            "cannot be performed on a disconnected graph. Store more distances, or give a "
            "`max_distance` in `metric_params` for those that are missing."
        )
    height = max(max_distance / alpha, cores.max())
    return *from_graph.joined(ends, Z[:, 2], space.count, height, team), cores


def _marks(X: Any) -> Array:
    """Return labels in which the finite rows are noise, and the others are marked."""
    marks, sparse = np.full(X.shape[0], NOISE), scipy.sparse.issparse(X)
    values = X.data if sparse else X
    if not np.isfinite(values).all():
        for mark, test in (INFINITE, np.isinf), (MISSING, np.isnan):
            marks[X.tocoo().row[test(values)] if sparse else test(values).any(axis=1)] = mark
    return marks


def _spread(found: tuple[Array, Array], kept: Array, marks: Array) -> tuple[Array, Array]:
    """Turn the labels and strengths of the `kept` rows into those of all."""
    labels, strengths = marks.copy(), np.where(marks == MISSING, np.nan, 0)
    labels[kept], strengths[kept] = found
    return labels, strengths


def _among_all(values: Array, kept: Array, other: float) -> Array:
    if len(values) == len(kept):
        return values
    spread = np.full((len(kept), *values.shape[1:]), other, np.float64)
    spread[kept] = values
    return spread


def _centroid(X: Any, weights: Array, metric: Metric) -> Array:
    """Places are averaged in space, since the mean of 179 and -179 degrees is not 0."""
    if not metric.scale.radius:
        return X.T @ weights / weights.sum()
    places = as_rows(X).take(np.arange(X.shape[0]))
    (centre,) = off_sphere(weights[None] @ on_sphere(places, metric.name), metric.name)
    turn = 360 if metric.name == "haversine_km" else 2 * np.pi
    if places[:, 1].max() > turn / 2:  # these longitudes run from zero to a full turn
        centre[1] %= turn
    return centre


def _check_max_distance(value: Any) -> float:
    if not (isinstance(value, Real) and float(value) >= 0):
        raise ValueError(f"max_distance must be a number of at least 0, not {value!r}.")
    return float(value)


def _check_distances(X: Any) -> Array:
    """Return the rows' marks: all noise, since dense distances may be infinite where they are missing."""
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
    return np.full(X.shape[0], NOISE)
