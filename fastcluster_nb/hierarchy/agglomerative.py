"""`AgglomerativeClustering`: a linkage tree and its cut, as an estimator."""

import heapq
import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.utils import check_array
from sklearn.utils.validation import check_memory

from ..geometry.spaces.scale import Arcs, Roots
from ..inputs.estimator import COUNT, N_JOBS, Clusterer
from ..inputs.metrics import METRIC, Metric
from ..inputs.sklearn_private import HasMethods, Interval, StrOptions, fit_context
from ..inputs.sparse_checks import check_structure
from ..inputs.validation import team_for
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.threads import Team
from .linkage import check_observations, method_number
from .merge.connected import link_along
from .merge.methods import METHODS, SINGLE
from .merge.pieces import graph_edges
from .merge.plan import link_rows
from .spanning.reachability import single_linkage
from .tree.branches import branch_of_rows, highest_below

#: scikit-learn's rule: "auto" builds the full tree below this many clusters, or this share of rows.
FULL_TREE_CLUSTERS, FULL_TREE_SHARE = 100, 0.02


class AgglomerativeClustering(Clusterer):
    """Exact bottom-up hierarchical clustering.

    Parameters
    ----------
    n_clusters : int or None, default=2
        Where to cut the tree. Must be None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        The distance between two rows: any that `linkage` names, or "precomputed" for a square
        matrix. As in scikit-learn, a callable takes `X` and returns all distances, but with
        `connectivity` it takes two rows. Under "cosine" a zero row is at distance 1 from every other.
    memory : str or joblib.Memory, optional
        Where to cache the tree, so that another `n_clusters` does not build it again.
    connectivity : array-like, sparse matrix or callable, optional
        A graph over the rows, or a function from `X` to one. Only clusters that it joins may merge.
        If it is in several pieces, they are joined where they are nearest, with a warning.
    compute_full_tree : "auto" or bool, default="auto"
        With `connectivity`, whether `children_` goes on past `n_clusters`.
    linkage : {"ward", "complete", "average", "single", "weighted", "centroid", "median"}, \
            default="ward"
        The distance between two clusters. Ward, centroid and median are Euclidean only.
    distance_threshold : float, optional
        Clusters at this distance or more are not merged.
    compute_distances : bool, default=False
        Whether to set `distances_` even without `distance_threshold`.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    n_clusters_ : int
        The number of clusters.
    n_leaves_ : int
        The number of rows.
    n_connected_components_ : int
        The pieces that `connectivity` had before they were joined.
    children_ : ndarray of shape (n_samples - 1, 2)
        Row i has the two nodes that merge into node `n_samples + i`.
    distances_ : ndarray of shape (n_samples - 1,)
        The height of each merge. Only with `distance_threshold` or `compute_distances`.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The whole tree, for `cut_tree` and SciPy's tools.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    linkage : The tree alone, with weights, and what each method costs.
    FeatureAgglomeration : The same for columns.
    DivisiveClustering : A tree from the top down.

    Notes
    -----
    Ward's method takes linear memory, and about n log n time in a few columns or quadratic time in
    many. With `connectivity`, time and memory follow the graph's edges.

    References
    ----------
    J. H. Ward, "Hierarchical grouping to optimize an objective function", JASA 58 (1963).

    Examples
    --------
    >>> from fastcluster_nb import AgglomerativeClustering
    >>> AgglomerativeClustering(2).fit_predict([[0], [1], [5], [7]])
    array([1, 1, 0, 0])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, None],
        "metric": METRIC,
        "memory": [str, HasMethods("cache"), None],
        "connectivity": ["array-like", "sparse matrix", callable, None],
        "compute_full_tree": [StrOptions({"auto"}), "boolean"],
        "linkage": [StrOptions(set(METHODS))],
        "distance_threshold": [Interval(Real, 0, None, closed="left"), None],
        "compute_distances": ["boolean"],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: str | bool = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree over the rows of `X`, and cut it. `y` is ignored."""
        return self._fit(X, record_features=True)

    def _fit(self, X: Any, record_features: bool) -> Self:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                "Exactly one of n_clusters and distance_threshold has to be set, and the other "
                "needs to be None."
            )
        if self.distance_threshold is not None and not self.compute_full_tree:
            raise ValueError("compute_full_tree must be True if distance_threshold is set.")
        method, team = method_number(self.linkage, self.metric), team_for(self.n_jobs, self.verbose)
        X = check_observations(X, Metric(self.metric), team, self if record_features else None)
        if (self.n_clusters or 0) > X.shape[0]:
            raise ValueError(
                f"Cannot extract more clusters than samples: {self.n_clusters} clusters were given for a "
                f"tree with {X.shape[0]} leaves."
            )
        graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        build = _build_tree
        if self.memory:
            build = check_memory(self.memory).cache(_build_tree, ignore=["team"])
        Z, components = build(X, method, self.metric, graph, team)
        self.n_connected_components_ = int(components)
        if self.n_connected_components_ > 1:
            warnings.warn(
                f"the number of connected components of the connectivity matrix is "
                f"{self.n_connected_components_} > 1. Completing it to avoid stopping the tree early.",
                stacklevel=4,
            )
        self._cut(Z[:, :2].astype(np.intp), Z[:, 2].copy())
        smaller, larger = np.minimum(Z[:, 0], Z[:, 1]), np.maximum(Z[:, 0], Z[:, 1])
        self.linkage_matrix_ = np.column_stack([smaller, larger, Z[:, 2:]])
        return self

    def _cut(self, children: Array, heights: Array) -> None:
        rows = self.n_leaves_ = len(children) + 1
        if self.n_clusters is None:  # where heights fall, a low merge may rest on a high one
            made = highest_below(children, heights) < self.distance_threshold
        else:
            made = np.arange(rows - 1) < rows - int(self.n_clusters)
        count = self.n_clusters_ = rows - int(np.count_nonzero(made))
        whole = self.compute_full_tree
        if whole == "auto":
            few = count < max(FULL_TREE_CLUSTERS, FULL_TREE_SHARE * rows)
            whole = self.n_clusters is None or few
        whole = whole or self.connectivity is None
        tops, numbers = branch_of_rows(children, made), np.empty(2 * rows, np.intp)
        as_heap = whole and made[: rows - count].all()
        branches = _branches_as_numbered(children, count) if as_heap else np.unique(tops)
        numbers[branches] = np.arange(count)
        shown = slice(None if whole else rows - count)
        self.labels_, self.children_ = numbers[tops], children[shown]
        if self.compute_distances or self.distance_threshold is not None:
            self.distances_ = heights[shown]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric != "precomputed"
        return tags


def _build_tree(X: Any, method: int, name: Any, connectivity: Any, team: Team) -> tuple[Array, int]:
    if connectivity is None and callable(name):
        X, name = check_observations(name(X), Metric("precomputed"), team), "precomputed"
    space = Metric(name).embed(X, team)
    if connectivity is None and method == SINGLE and isinstance(space.scale, Roots | Arcs):
        return single_linkage(space, team, keep_sides=True), 1
    if connectivity is None:
        return link_rows(method, space, ALL_ONES, team), 1
    if scipy.sparse.issparse(connectivity):
        check_structure(connectivity)
    edges, components = graph_edges(check_array(connectivity, accept_sparse=True), space, team)
    return link_along(edges, method, space, team), components


def _branches_as_numbered(children: Array, count: int) -> list[int]:
    """scikit-learn numbers branches as they lie in a max-heap that splits the newest one each time."""
    rows = len(children) + 1
    heap = [2 - 2 * rows]
    for left, right in children[rows - count :][::-1].tolist():
        heapq.heappush(heap, -left)
        heapq.heapreplace(heap, -right)
    return [-node for node in heap]
