"""`GraphClustering`: communities of the neighbour graph, by the Leiden method."""

import math
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.random import Generator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, check_non_negative

from ..geometry.search.copies import first_copies
from ..geometry.search.index import Index
from ..inputs.estimator import COUNT, N_JOBS, RADIUS, RECALL, Clusterer, Kept
from ..inputs.metrics import METRIC, Metric, check_precomputed
from ..inputs.sklearn_private import Interval, StrOptions, fit_context, validate_params
from ..inputs.validation import as_rows, team_for
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .engine.communities import at_own_resolution, at_resolution, coarser_levels, in_number
from .engine.leiden import modularity
from .engine.ranks import by_rank, ranked_matrix
from .engine.weighted import (
    Graph,
    contract,
    from_matrix,
    from_neighbours,
    heaviest_in_rows,
    weight_inside,
)

#: The neighbours of a row by default. Small data get fewer, so that a small cluster can hold them all.
USUAL_NEIGHBOURS = 20
LEVEL = Interval(Integral, None, None, closed="neither")


class GraphClustering(Clusterer):
    """Clusters of embeddings: the Leiden method on the graph of nearest neighbours.

    Each row is linked to its nearest neighbours, the nearer the more heavily, and the graph is cut
    where few links cross. No number of clusters is needed, and every row gets a cluster.

    Parameters
    ----------
    n_clusters : int, optional
        Exactly this many clusters. Each is connected in the graph, unless the graph has more pieces
        than this.
    resolution : float, optional
        Modularity's resolution: the higher, the more and smaller the clusters. By default it is
        estimated from the graph; start from `resolution_` to adjust it. Not with `n_clusters`.
    n_neighbors : int, optional
        The other rows that each row links to. By default 20, or on few rows the square root of their
        number. The link to the r-th nearest weighs ``r ** -0.75``.
    metric : str or callable, default="euclidean"
        Any metric of `nearest_neighbors`. With "precomputed", `X` holds distances: all of them, or in
        a sparse matrix those to each row's neighbours.
    metric_params : dict, optional
        The metric's own arguments.
    affinity : {"nearest_neighbors", "precomputed"}, default="nearest_neighbors"
        With "precomputed", `X` is the graph itself: a square matrix of weights, usually sparse. An
        edge gets the mean of its two directions.
    recall : float, default=0.9
        The share of the true neighbours that the graph must hold, as in `approximate_neighbors`.
    random_state : int or RandomState, optional
        Seeds the search for neighbours and the order in which rows are visited.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster; 0 is the largest. Equal rows share one node of the graph, and so one label.
    n_clusters_ : int
        The number of clusters.
    probabilities_ : ndarray of shape (n_samples,)
        The strength of each row's membership: the share of its links' weight that stays in its cluster.
    levels_ : ndarray of shape (n_levels, n_samples)
        Labels from fine to coarse. The first are `labels_`; each later level joins whole clusters of
        the one before.
    resolution_ : float
        The resolution that was given or found.
    modularity_ : float
        The modularity of the clusters at that resolution.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    approximate_neighbors : The search that builds the graph.
    HDBSCAN : Clusters by density, with noise, for rows of few columns.
    SpectralClustering : Cuts the same kind of graph by its eigenvectors.

    Notes
    -----
    After the search, time and memory grow as ``n_samples * n_neighbors``. The model refers to `X`,
    which `predict` searches, so a pickle holds all of it.

    The default resolution is in proportion to Newman's estimate for the clusters that it gives. Unlike
    a fixed one, it does not join small clusters merely because the data hold many others.

    References
    ----------
    V. A. Traag, L. Waltman and N. J. van Eck, "From Louvain to Leiden: guaranteeing well-connected
    communities", Scientific Reports 9, 2019.

    M. E. J. Newman, "Equivalence between modularity optimization and maximum likelihood methods for
    community detection", Physical Review E 94, 2016.

    Examples
    --------
    >>> from fastcluster_nb import GraphClustering
    >>> model = GraphClustering(random_state=0).fit([[0], [1], [2], [3], [50], [51], [52]])
    >>> model.labels_
    array([0, 0, 0, 0, 1, 1, 1])
    >>> model.predict([[4], [60]])
    array([0, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, None],
        "resolution": [RADIUS, None],
        "n_neighbors": [COUNT, None],
        "metric": METRIC,
        "metric_params": [dict, None],
        "affinity": [StrOptions({"nearest_neighbors", "precomputed"})],
        "recall": [RECALL],
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }
    _derived = ("_index",)
    _unused_by_predict = ("labels_", "probabilities_", "_rows", "_typicality")

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        resolution: float | None = None,
        n_neighbors: int | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        affinity: str = "nearest_neighbors",
        recall: float = 0.9,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.resolution = resolution
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.metric_params = metric_params
        self.affinity = affinity
        self.recall = recall
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        if self.n_clusters is not None and self.resolution is not None:
            raise ValueError("Give n_clusters or resolution, not both: each decides the other.")
        team = team_for(self.n_jobs, self.verbose)
        X = self._checked(X, team, reset=True)
        self._seed = check_random_state(self.random_state).randint(2**31)
        random, count = np.random.default_rng(self._seed), X.shape[0]
        firsts = np.arange(count) if self._is_pairwise else first_copies(as_rows(X), team)
        is_first = firsts == np.arange(count)
        self._rows, node_of = np.flatnonzero(is_first), is_first.cumsum()[firsts] - 1
        if (self.n_clusters or 1) > len(self._rows):
            raise ValueError(
                f"n_samples={count}, of which {len(self._rows)} are distinct, should be >= "
                f"n_clusters={self.n_clusters}."
            )
        self._X = None if self._is_pairwise else X
        self._index = Kept()
        usual = min(USUAL_NEIGHBOURS, math.isqrt(len(self._rows)))
        self._k = int(self.n_neighbors or usual)
        graph = self._graph(X, self._rows, team)
        with team.stage("Clusters", 25 * graph.pass_ns):
            labels, self.resolution_ = self._communities(graph, X, self._rows, random, team)
        labels = _largest_first(labels, node_of)
        communities, inside = contract(graph, labels, team), weight_inside(graph, labels, team)
        coarser = coarser_levels(communities, self.resolution_, random, team)
        self._labels, self.n_clusters_ = labels[node_of], communities.nodes
        self.labels_ = self._labels.astype(np.intp)
        levels = [_largest_first(groups, self._labels) for groups in coarser]
        self._levels = np.array([np.arange(communities.nodes), *levels])
        self.modularity_ = modularity(communities, self.resolution_)
        linked = weight_inside(graph, np.zeros_like(labels), team)
        shares = np.divide(inside, linked, out=np.ones_like(inside), where=linked > 0)
        self.probabilities_, self._typicality = shares[node_of], inside * shares
        return self

    @property
    def levels_(self) -> Array:
        """Each row's label at each level, from fine to coarse."""
        return self._levels[:, self._labels]

    @validate_params(
        {"level": [LEVEL], "return_strength": ["boolean"]}, prefer_skip_nested_validation=True
    )
    def predict(self, X: Any, level: int = 0, return_strength: bool = False) -> Any:
        """Give each new row the cluster to which its links would weigh most.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            New rows. One that was fitted gets its own label, with strength 1. With a precomputed metric
            or affinity, there is a column for each fitted row, and a row with no link gets -1.
        level : int, default=0
            Which of `levels_` the labels belong to.
        return_strength : bool, default=False
            Whether to return the strengths too.

        Returns
        -------
        labels : ndarray of shape (n_queries,)
        strengths : ndarray of shape (n_queries,)
            The share of each row's links, by weight, that go to its cluster of `labels_`.
        """
        votes, coarse = self._votes(X), self._level(level)
        labels, strengths = np.full(votes.shape[0], -1), np.zeros(votes.shape[0])
        best, linked = heaviest_in_rows(votes.indptr, votes.data), np.diff(votes.indptr) > 0
        labels[linked] = coarse[votes.indices[best]]
        strengths[linked] = votes.data[best] / votes.sum(axis=1)[linked]
        return (labels, strengths) if return_strength else labels

    @validate_params({"n": [COUNT], "level": [LEVEL]}, prefer_skip_nested_validation=True)
    def typical_rows(self, n: int = 5, level: int = 0) -> list[Array]:
        """Return the most typical rows of each cluster: those that its other rows link to most.

        Parameters
        ----------
        n : int, default=5
            The most rows for one cluster. No two of them are equal.
        level : int, default=0
            Which of `levels_` the clusters belong to.

        Returns
        -------
        rows : list of ndarray
            For each cluster, the numbers of its rows, the most typical first.
        """
        check_is_fitted(self, "_typicality")
        labels = self._level(level)[self._labels[self._rows]]
        rows = self._rows[np.lexsort((-self._typicality, labels))]
        return [members[:n] for members in np.split(rows, np.bincount(labels).cumsum()[:-1])]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._is_pairwise
        return tags

    @property
    def _is_pairwise(self) -> bool:
        return "precomputed" in (self.affinity, self.metric)

    @property
    def _metric(self) -> Metric:
        return Metric(self.metric, None, self.metric_params)

    def _checked(self, X: Any, team: Team, reset: bool) -> Any:
        X = self._metric.check(
            X, team, 1 if self._is_pairwise else self.recall, estimator=self, reset=reset
        )
        if self.affinity == "precomputed":
            check_non_negative(X, type(self).__name__)
        if self._is_pairwise:
            check_precomputed(X, square=reset)
        return X

    def _level(self, level: int) -> Array:
        """Return the label of each cluster at a level."""
        if not -len(self._levels) <= level < len(self._levels):
            raise ValueError(f"There is no level {level}: levels_ has {len(self._levels)}.")
        return np.asarray(self._levels[int(level)])

    def _fitted_index(self, team: Team) -> Index:
        def build() -> Index:
            return Index(self._metric.embed(self._X, team), self.recall, self._seed)

        return Kept.of(self, "_index").get(build, self.recall)

    def _graph(self, X: Any, rows: Array, team: Team) -> Graph:
        if self.affinity == "precomputed":
            return from_matrix(X)
        if self.metric == "precomputed":
            among = X if len(rows) == X.shape[0] else X[rows][:, rows]
            return from_matrix(ranked_matrix(among, self._k, without_own=True))
        lists = self._fitted_index(team).nearest_among(rows, min(self._k + 1, len(rows)), team)
        return from_neighbours(lists, by_rank(np.arange(lists.shape[1]).clip(1)), team)

    def _communities(
        self, graph: Graph, X: Any, rows: Array, random: Generator, team: Team
    ) -> tuple[Array, float]:
        if self.resolution is not None:
            return at_resolution(graph, self.resolution, random, team), float(self.resolution)
        if self.n_clusters is None:
            return at_own_resolution(graph, random, team)
        labels, resolution = in_number(graph, int(self.n_clusters), random, team)
        if labels.max() < self.n_clusters:
            return labels, resolution
        # The graph has too many pieces. One row of each stands for it, in a graph of their own.
        order = np.lexsort((-graph.volumes, labels))
        hubs = rows[order[np.flatnonzero(np.diff(labels[order], prepend=-1))]]
        if self.affinity == "precomputed" or not len((among := self._graph(X, hubs, team)).targets):
            return _largest_first(labels, slice(None)).clip(max=self.n_clusters - 1), resolution
        return self._communities(among, X, hubs, random, team)[0][labels], resolution

    def _votes(self, X: Any) -> Any:
        """Return the weight of each new row's links to each cluster, as a sparse matrix."""
        check_is_fitted(self, "_labels")
        team = team_for(self.n_jobs, self.verbose)
        X = self._checked(X, team, reset=False)
        if self.affinity == "precomputed":
            links = scipy.sparse.csr_array(X)
        elif self.metric == "precomputed":
            links = ranked_matrix(X, self._k, without_own=False)
        else:
            index = self._fitted_index(team)
            queries = self._metric.embed(X, team, like=index.space)
            found = index.nearest(queries, min(self._k, len(self._labels)), team)
            count, k = found.rows.shape
            weights = np.tile(by_rank(np.arange(1, k + 1)), (count, 1))
            weights[found.distances[:, 0] == 0, 1:] = 0
            parts = weights.reshape(-1), found.rows.reshape(-1), np.arange(count + 1) * k
            links = scipy.sparse.csr_array(parts, (count, len(self._labels)))
        parts = links.data.astype(np.float64), self._labels[links.indices], links.indptr.copy()
        votes = scipy.sparse.csr_array(parts, (X.shape[0], self.n_clusters_))
        votes.sum_duplicates()
        votes.eliminate_zeros()
        return votes


def _largest_first(labels: Array, members: Array | slice) -> Array:
    """Number the labels by how many of `labels[members]` have each."""
    order = np.argsort(-np.bincount(labels[members]), stable=True)
    return order.argsort().astype(np.int32)[labels]
