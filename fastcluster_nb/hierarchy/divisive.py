"""`DivisiveClustering`: a tree built top-down, by 2-means or DIANA."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from ..geometry.data.rows import DenseRows, dense_rows
from ..geometry.distance.condensed import condensed_from_blocks
from ..inputs.estimator import COUNT, N_JOBS, Clusterer
from ..inputs.metrics import METRIC, Metric
from ..inputs.sklearn_private import StrOptions, fit_context
from ..inputs.validation import require_dense, team_for
from ..kmeans.backends.in_memory import InMemory
from ..kmeans.drivers.bisect import bisect
from ..kmeans.drivers.bisect_levels import bisect_fully
from ..kmeans.drivers.lloyd import Lloyd
from ..kmeans.seed.plus_plus import plus_plus
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.threads import Team
from .cut import cut_tree
from .linkage import check_observations
from .split.diana import split_by_splinters
from .tree.merges import in_order_of_height, linkage_matrix

#: Iterations of each 2-means. A tolerance would not do: it has no one scale for all the levels.
MAX_ITER = 30


class DivisiveClustering(Clusterer):
    """Top-down hierarchical clustering: split the highest cluster, again and again.

    Parameters
    ----------
    n_clusters : int or None, default=2
        Where to stop. None goes on to single rows.
    method : {"kmeans", "diana"}, default="kmeans"
        "kmeans" splits by 2-means, and suits millions of rows. A cluster's height is the root of
        twice its sum of squared errors, which for two rows is their distance. "diana" grows a
        splinter group under any metric, in quadratic memory; a cluster's height is its diameter.
    metric : str or callable, default="euclidean"
        For "diana", any that `linkage` takes. "kmeans" takes only "euclidean".
    random_state : int or RandomState, optional
        Seeds each 2-means. "diana" needs none.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, numbered in order of first row.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The tree, in SciPy's form. The rows of a cluster that was not split join at height zero.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    BisectingKMeans : Splits by 2-means too, and labels new rows.
    AgglomerativeClustering : A tree from the bottom up.

    Notes
    -----
    "kmeans" takes linear memory, and linear time for each level of the tree. "diana" takes 4 n²
    bytes, and quadratic time for each level.

    References
    ----------
    L. Kaufman and P. J. Rousseeuw, "Finding Groups in Data" (1990), chapter 6.

    Examples
    --------
    >>> from fastcluster_nb import DivisiveClustering
    >>> DivisiveClustering(2, method="diana").fit_predict([[0], [1], [5], [7]])
    array([0, 0, 1, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, None],
        "method": [StrOptions({"kmeans", "diana"})],
        "metric": METRIC,
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        method: str = "kmeans",
        metric: Any = "euclidean",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the tree over the rows of a dense `X`. `y` is ignored."""
        if self.method == "kmeans" and self.metric not in ("euclidean", "l2"):
            raise ValueError(
                f"2-means is Euclidean; for metric={self.metric!r} use method='diana'."
            )
        team, metric = team_for(self.n_jobs, self.verbose), Metric(self.metric)
        X = check_observations(X, metric, team, estimator=self)
        require_dense(X, self)
        count = X.shape[0]
        clusters = int(self.n_clusters or count)
        if clusters > count:
            raise ValueError(f"n_samples={count} should be >= n_clusters={clusters}.")
        if self.method == "diana":
            values = condensed_from_blocks(metric.embed(X, team), team)
            ends, heights = _as_merges(*split_by_splinters(values, count, clusters, team))
        else:
            ends, errors = self._split_by_means(dense_rows(X), team)
            heights = np.sqrt(2 * errors)
        # The splits came parents first, so in a tie of heights the reverse puts children first.
        ends, heights = in_order_of_height(ends[::-1].astype(np.int32), heights[::-1], team)
        self.linkage_matrix_ = linkage_matrix(ends, heights, count)
        self.labels_ = cut_tree(self.linkage_matrix_, clusters)
        return self

    def _split_by_means(self, X: DenseRows, team: Team) -> tuple[Array, Array]:
        random = check_random_state(self.random_state)
        lloyd = Lloyd(MAX_ITER, 0.0, np.dtype(np.float64))
        if self.n_clusters is None:
            return bisect_fully(X, lloyd, random, team)

        def start(backend: InMemory, rows: Array) -> Array:
            return plus_plus(backend, 2, random)

        order, splits = bisect(
            X, ALL_ONES, int(self.n_clusters), lloyd, 1, start, random, team, recentre=True
        )
        return _as_merges(order, [(s.start, s.middle, s.stop, s.sse) for s in splits])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def _as_merges(order: Array, splits: list[tuple[int, int, int, float]]) -> tuple[Array, Array]:
    """Every two neighbours in the order are parted by one split, or by none."""
    middles = np.array([split[1] for split in splits], np.intp)
    unsplit = np.ones(len(order), np.bool_)
    unsplit[middles] = unsplit[0] = False
    gaps = np.concatenate([middles, np.flatnonzero(unsplit)])
    heights = np.zeros(len(gaps))
    heights[: len(splits)] = np.minimum.accumulate([split[3] for split in splits])
    return np.column_stack([order[gaps - 1], order[gaps]]), heights
