"""`HDBSCAN`: its parameters and its fit."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse

from ..geometry.search.index import Index
from ..inputs.estimator import COUNT, N_JOBS, RADIUS, RECALL
from ..inputs.metrics import METRIC, Metric
from ..inputs.sklearn_private import Hidden, Interval, StrOptions, fit_context
from ..inputs.validation import (
    as_float_matrix,
    as_rows,
    check_matrix,
    check_weights,
    team_for,
)
from ..runtime.arrays import ALL_ONES, Array, read_only
from ..runtime.threads import Team
from .centres import centroids, medoids
from .hdbscan_inputs import (
    NOISE,
    check_algorithm,
    check_distances,
    check_max_distance,
    check_min_samples,
    marks_of,
    spread,
)
from .hdbscan_model import FittedHierarchy
from .spanning.reachability import reachability
from .tree import from_graph, scores


class HDBSCAN(FittedHierarchy):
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
        check_algorithm(self.algorithm, self.metric)
        params = dict(self.metric_params or {})
        max_distance = check_max_distance(params.pop("max_distance", 0.0))
        team, metric = team_for(self.n_jobs, self.verbose), Metric(self.metric, None, params)
        table = as_float_matrix(X, estimator=self)
        marks = check_distances(table) if self.metric == "precomputed" else marks_of(table)
        weights, kept = check_weights(sample_weight, table), marks == NOISE
        if weights.size:
            kept &= weights > 0
            weights = weights[kept]
        rows = self._rows_of(table, kept, team)
        min_samples = int(self.min_samples or self.min_cluster_size)
        check_min_samples(min_samples, rows.shape[0], weights)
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

        self.labels_, self.probabilities_ = spread((found.labels, found.strengths()), kept, marks)
        if self.store_centers:
            self._store_centres(metric, team)
        if self._rows is not None and (light := ~kept & (marks == NOISE)).any():
            self.labels_[light], self.probabilities_[light] = self._label(table[light], team)
        return self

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

    def _rows_of(self, table: Any, kept: Array, team: Team) -> Any:
        is_matrix = self.metric == "precomputed"
        if not kept.all():
            table = table[kept][:, kept] if is_matrix else table[kept]
        return (
            table if is_matrix and not scipy.sparse.issparse(table) else check_matrix(table, team)
        )

    def _own(self, rows: Any, given: Any) -> Any:
        """Return the checked rows, which a later change to the `given` ones must not reach."""
        is_new = isinstance(rows, np.ndarray) and rows.flags.owndata and rows is not given
        wanted = self.copy and self.copy != "warn" and not isinstance(given, np.memmap)
        return rows.copy() if wanted and not is_new else rows

    def _store_centres(self, metric: Metric, team: Team) -> None:
        found = self._hierarchy
        groups, weights = scores.members(found.labels), found.strengths() * found.tree.weights
        if self.store_centers != "medoid":
            self.centroids_ = centroids(self._rows, groups, weights, metric)
        if self.store_centers != "centroid":
            self.medoids_ = as_rows(self._rows).take(
                medoids(self._space(team), groups, weights, team)
            )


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
