"""`BisectingKMeans`: clusters made by splitting one in two, again and again."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from ..inputs.chunking import row_by_row
from ..inputs.estimator import COUNT
from ..inputs.sklearn_private import StrOptions, fit_context
from ..inputs.validation import as_rows
from ..runtime.arrays import Array
from .backends.clustering import measured
from .backends.in_memory import InMemory
from .backends.sums import cluster_means
from .drivers.bisect import bisect
from .drivers.descend import descend
from .drivers.lloyd import Lloyd
from .model import INERT_ARGUMENTS, SHARED_ARGUMENTS, CentreModel
from .starts import starting_centres


class BisectingKMeans(CentreModel):
    """k-means by splitting one cluster in two at a time.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters at which splitting stops.
    init : {"k-means++", "random"} or callable, default="random"
        How each split starts: by k-means++, from two random rows, or from the two centres that
        `init(rows, 2, random_state=...)` returns.
    n_init : int, default=1
        Runs for each split, of which the one of least inertia is kept.
    random_state : int, RandomState or None, default=None
        Seeds the starts.
    max_iter : int, default=300
        The most iterations of a run.
    verbose : int, default=0
        If not zero, show progress bars.
    tol : float, default=1e-4
        A run stops when its centres' squared shifts add up to no more than `tol` times the mean
        variance of the features of all of `X`, so the data's unit changes nothing.
    copy_x : bool, default=True
        Has no effect: `X` is never modified.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both name the same result, and the method is chosen from the data.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Whether the cluster of most error is split next, or the one of most rows.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Each cluster's centre, from the split that made it.
    labels_ : ndarray of shape (n_samples,)
        Where each row's way down the splits ends, which need not be its nearest centre.
    inertia_ : float
        The weighted sum of the rows' squared distances to their clusters' centres.
    n_iter_ : int
        The splits that were made.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` has column names that are all strings.

    See Also
    --------
    KMeans : Moves all centres together, which gives a lower inertia.
    DivisiveClustering : Splits in the same way, and keeps the tree.

    Notes
    -----
    Each level of splits takes O(n_samples * n_features) time for each iteration, and there are
    about log2(n_clusters) levels. A fit holds up to one copy of `X`.

    References
    ----------
    M. Steinbach, G. Karypis and V. Kumar, "A comparison of document clustering techniques", KDD
    Workshop on Text Mining, 2000.

    Examples
    --------
    >>> from fastcluster_nb import BisectingKMeans
    >>> model = BisectingKMeans(3, random_state=0).fit([[0], [2], [20], [22], [100], [102]])
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [21.0], [101.0]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_ARGUMENTS,
        **INERT_ARGUMENTS,
        "init": [StrOptions({"k-means++", "random"}), callable],
        "n_init": [COUNT],
        "bisecting_strategy": [StrOptions({"biggest_inertia", "largest_cluster"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        data, clusters = self._dataset(X, sample_weight), int(self.n_clusters)
        random, backend = check_random_state(self.random_state), data.in_memory(clusters, 1)
        rows, weights, team = backend.X, data.weights, data.team
        lloyd = Lloyd(self.max_iter, data.tolerance(self.tol), data.dtype)

        def start(part: InMemory, members: Array) -> Array:
            matrix = data.matrix[members] if callable(self.init) else None
            return starting_centres(self.init, matrix, part, 2, random)

        by_size, runs = self.bisecting_strategy == "largest_cluster", int(self.n_init)
        order, splits = bisect(
            rows, weights, clusters, lloyd, runs, start, random, team, by_size=by_size
        )
        firsts = np.sort([0, *(split.middle for split in splits)])
        labels = np.empty(len(order), np.int32)
        labels[order] = np.repeat(
            np.arange(len(firsts), dtype=np.int32), np.diff(firsts, append=len(order))
        )
        # A cluster is known by its first label. Each split hands some of its rows to a second.
        self._forks = np.searchsorted(firsts, [(s.start, s.middle) for s in splits]).reshape(-1, 2)
        self._fork_centres = np.reshape([split.centres for split in splits], (-1, 2, data.shape[1]))
        centres = np.repeat(
            self._fork_centres[0, :1] if splits else cluster_means(rows, weights, labels, 1, team),
            self.n_clusters,
            axis=0,
        )
        for fork, pair in zip(self._forks, self._fork_centres, strict=True):
            centres[fork] = pair
        found = measured(rows, weights, centres, labels, max(1, len(splits)), team)
        self._keep(found, backend, data)
        return self

    @row_by_row
    def predict(self, X: Any) -> Array:
        """Send each row down the splits, to the nearer side of each."""
        X, team = self._check_rows(X)
        return descend(as_rows(X), self._forks, self._fork_centres, team)
