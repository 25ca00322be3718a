"""`OPTICS` and `cluster_optics_xi`: an order of the rows that shows every density at once."""

import sys
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.cluster import cluster_optics_dbscan
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS
from sklearn.utils.validation import check_memory

from ..inputs.estimator import COUNT, N_JOBS, Clusterer
from ..inputs.metrics import METRIC, POWER, Metric, check_precomputed
from ..inputs.sklearn_private import (
    HasMethods,
    Interval,
    RealNotInt,
    StrOptions,
    fit_context,
    validate_params,
)
from ..inputs.validation import check_matrix, team_for
from ..runtime.arrays import Array
from .engine.optics.plan import Ordering, order_rows
from .engine.optics.valleys import find_valleys, label_innermost

_SIZE = [Interval(Integral, 2, None, closed="left"), Interval(RealNotInt, 0, 1, closed="both")]
_DISTANCE = Interval(Real, 0, None, closed="both")
_XI_ARGUMENTS: dict[str, list[Any]] = {
    "min_samples": _SIZE,
    "min_cluster_size": [*_SIZE, None],
    "xi": [Interval(Real, 0, 1, closed="both")],
    "predecessor_correction": ["boolean"],
}


class OPTICS(Clusterer):
    """Order the rows so that clusters of every density show as valleys in their reachability.

    Parameters
    ----------
    min_samples : int or float, default=5
        A row's core distance is that of this neighbour, the row itself being the first. A float is
        a share of the rows. A steep slope may also flatten for this many rows.
    max_eps : float, default=inf
        Greater distances count as infinite. It need not be lowered for speed.
    metric : str or callable, default="minkowski"
        Any metric of `DBSCAN`, or "precomputed" with a dense or sparse matrix of distances.
    p : float, default=2
        The power of "minkowski".
    metric_params : dict, optional
        The metric's other parameters.
    cluster_method : {"xi", "dbscan"}, default="xi"
        Clusters are the valleys between steep slopes, or what lies under the level `eps`.
    eps : float, optional
        The level for "dbscan": at most `max_eps`, which is the default.
    xi : float, default=0.05
        For "xi", the share by which reachability must change from one row to the next to be steep.
    predecessor_correction : bool, default=True
        For "xi", drop rows from the end of a valley that were not reached from inside it.
    min_cluster_size : int or float, optional
        For "xi", the fewest rows in a cluster, or their share. By default `min_samples`.
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        Has no effect: the method is chosen from the data.
    leaf_size : int, default=30
        Has no effect either.
    memory : str or joblib.Memory, optional
        Where to cache the ordering, so that another extraction need not repeat it.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : int, default=0
        If not zero, show progress bars.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise. With "xi", the clusters that hold no other.
    ordering_ : ndarray of shape (n_samples,)
        The rows in the order of the walk. Of rows that are equally reachable, the first comes first.
    reachability_ : ndarray of shape (n_samples,)
        For each row, the least radius at which an earlier core row reaches it, or infinity.
    core_distances_ : ndarray of shape (n_samples,)
        For each row, the least radius at which it is core, or infinity beyond `max_eps`.
    predecessor_ : ndarray of shape (n_samples,)
        The earliest row that reaches each at its reachability, or -1.
    cluster_hierarchy_ : ndarray of shape (n_clusters, 2)
        With "xi", the first and last place in `ordering_` of every valley, inner ones first.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if `X` has names that are all strings.

    See Also
    --------
    cluster_optics_xi : Other clusters from the same ordering.
    HDBSCAN : Clusters of several densities, chosen by their stability.
    DBSCAN : Clusters of one density, several times faster.
    fastcluster_nb.plot.reachability : The valleys as a picture.

    Notes
    -----
    Memory is linear. In a few columns time is about n log n, and the walk takes one thread. On wide
    or sparse rows, and under metrics without a tree, every pair is measured, on all threads.

    References
    ----------
    .. [1] M. Ankerst, M. M. Breunig, H.-P. Kriegel and J. Sander, "OPTICS: ordering points to
       identify the clustering structure", SIGMOD 1999.
    .. [2] E. Schubert and M. Gertz, "Improving the cluster structure extracted from OPTICS plots",
       LWDA 2018.

    Examples
    --------
    >>> from fastcluster_nb import OPTICS
    >>> model = OPTICS(min_samples=2).fit([[0], [1], [2], [30], [34], [38]])
    >>> model.reachability_.tolist()
    [inf, 1.0, 1.0, 28.0, 4.0, 4.0]
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_XI_ARGUMENTS,
        "min_cluster_size": [_SIZE[0], Interval(RealNotInt, 0, 1, closed="right"), None],
        "max_eps": [_DISTANCE],
        "metric": METRIC,
        "p": POWER,
        "metric_params": [dict, None],
        "cluster_method": [StrOptions({"dbscan", "xi"})],
        "eps": [_DISTANCE, None],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [COUNT],
        "memory": [str, HasMethods("cache"), None],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        *,
        min_samples: float = 5,
        max_eps: float = np.inf,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: float | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.min_samples = min_samples
        self.max_eps = max_eps
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_method = cluster_method
        self.eps = eps
        self.xi = xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size = min_cluster_size
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Order and cluster the rows of `X`. `y` is ignored."""
        eps, by_xi = self.max_eps if self.eps is None else self.eps, self.cluster_method == "xi"
        if not by_xi and eps > self.max_eps:
            raise ValueError(f"Specify an epsilon smaller than {self.max_eps}. Got {eps}.")
        X = self._checked(X)
        min_samples = _in_rows(self.min_samples, X.shape[0], "min_samples")
        if by_xi and self.min_cluster_size is not None:
            _in_rows(self.min_cluster_size, X.shape[0], "min_cluster_size")
        order = _order
        if self.memory is not None:
            order = check_memory(self.memory).cache(_order, ignore=["n_jobs", "verbose"])
        distance = self.metric, None if self.p == 2 else self.p, self.metric_params
        found = order(X, distance, min_samples, float(self.max_eps), self.n_jobs, self.verbose)
        self.ordering_, self.core_distances_, self.reachability_, self.predecessor_ = found
        if self.reachability_.min() == np.inf:
            warnings.warn(
                "All reachability values are inf. Set a larger max_eps or all data will be "
                "considered outliers.",
                stacklevel=3,
            )
        walk = {"reachability": self.reachability_, "ordering": self.ordering_}
        if by_xi:
            options = {name: getattr(self, name) for name in _XI_ARGUMENTS}
            self.labels_, self.cluster_hierarchy_ = cluster_optics_xi(
                predecessor=self.predecessor_, **walk, **options
            )
        else:
            self.__dict__.pop("cluster_hierarchy_", None)
            eps = min(eps, sys.float_info.max)  # a row that nothing reaches must lie above it
            self.labels_ = cluster_optics_dbscan(
                core_distances=self.core_distances_, eps=eps, **walk
            )
        return self

    def _checked(self, X: Any) -> Any:
        if self.metric in PAIRWISE_BOOLEAN_FUNCTIONS and getattr(X, "dtype", bool) != bool:  # noqa: E721
            warnings.warn(
                f"Data will be converted to boolean for metric {self.metric}, to avoid this warning, "
                "you may convert the data prior to calling fit.",
                DataConversionWarning,
                stacklevel=4,
            )
        X = check_matrix(X, team_for(self.n_jobs), estimator=self)
        if self.metric == "precomputed":
            check_precomputed(X, square=True)
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = True
        return tags


def _order(
    X: Any, distance: Any, min_samples: int, max_eps: float, n_jobs: int | None, verbose: int
) -> Ordering:
    """A function of plain values, which `memory` can cache."""
    team = team_for(n_jobs, verbose)
    return order_rows(Metric(*distance).embed(X, team), min_samples, max_eps, team)


def _in_rows(size: float, count: int, name: str) -> int:
    rows = int(size) if size > 1 else max(2, int(size * count))
    if rows > count:
        raise ValueError(
            f"{name} must be no greater than the number of samples ({count}). Got {rows}, "
            f"with n_samples={count}."
        )
    return rows


@validate_params(
    {
        **_XI_ARGUMENTS,
        **{name: [np.ndarray] for name in ("reachability", "predecessor", "ordering")},
    },
    prefer_skip_nested_validation=True,
)
def cluster_optics_xi(
    *,
    reachability: Array,
    predecessor: Array,
    ordering: Array,
    min_samples: float,
    min_cluster_size: float | None = None,
    xi: float = 0.05,
    predecessor_correction: bool = True,
) -> tuple[Array, Array]:
    """Find the valleys between steep slopes in an ordering from `OPTICS`.

    Parameters
    ----------
    reachability : ndarray of shape (n_samples,)
        The model's `reachability_`.
    predecessor : ndarray of shape (n_samples,)
        Its `predecessor_`.
    ordering : ndarray of shape (n_samples,)
        Its `ordering_`.
    min_samples : int or float
        The rows, or their share, for which a steep slope may flatten.
    min_cluster_size : int or float, optional
        The fewest rows in a cluster, or their share. By default `min_samples`.
    xi : float, default=0.05
        The share by which reachability must change from one row to the next to be steep.
    predecessor_correction : bool, default=True
        Drop rows from the end of a valley that were not reached from inside it.

    Returns
    -------
    labels : ndarray of shape (n_samples,)
        Each row's cluster, among those that hold no other, or -1.
    clusters : ndarray of shape (n_clusters, 2)
        The first and last place in `ordering` of every valley, inner ones first.

    See Also
    --------
    OPTICS : Makes the ordering.
    sklearn.cluster.cluster_optics_dbscan : Cuts it at one level.

    Notes
    -----
    Time is in proportion to the rows, times the depth to which valleys nest.

    References
    ----------
    .. [1] M. Ankerst, M. M. Breunig, H.-P. Kriegel and J. Sander, "OPTICS: ordering points to
       identify the clustering structure", SIGMOD 1999.

    Examples
    --------
    >>> from fastcluster_nb import OPTICS, cluster_optics_xi
    >>> model = OPTICS(min_samples=2).fit([[0], [1], [2], [30], [34], [38]])
    >>> labels, clusters = cluster_optics_xi(
    ...     reachability=model.reachability_, predecessor=model.predecessor_,
    ...     ordering=model.ordering_, min_samples=2, min_cluster_size=4,
    ... )
    >>> clusters.tolist()
    [[0, 5]]
    """
    steps = _steps_of_rows(reachability, predecessor, ordering)
    pause = _in_rows(min_samples, len(ordering), "min_samples")
    size = pause if min_cluster_size is None else min_cluster_size
    least_size = _in_rows(size, len(ordering), "min_cluster_size")
    sources = steps[predecessor[ordering]] if predecessor_correction else steps[:0]
    valleys = find_valleys(reachability[ordering].astype(float), sources, xi, pause, least_size)
    labels = np.full(len(ordering), -1)
    label_innermost(valleys, labels)
    return labels[steps[:-1]], valleys


def _steps_of_rows(reachability: Array, predecessor: Array, ordering: Array) -> Array:
    """Invert `ordering`. A last entry of -1 is the step of the predecessor -1."""
    count = ordering.size
    if not (reachability.shape == predecessor.shape == ordering.shape == (count,)):
        raise ValueError("reachability, predecessor and ordering must be vectors of one length.")
    for name, rows, least in ("ordering", ordering, 0), ("predecessor", predecessor, -1):
        if rows.dtype.kind not in "iu" or not least <= rows.min() <= rows.max() < count:
            raise ValueError(f"{name} must hold whole numbers from {least} to {count - 1}.")
    steps = np.full(count + 1, -1)
    steps[ordering] = np.arange(count)
    if steps[:-1].min() < 0:
        raise ValueError("ordering must name every row once.")
    return steps
