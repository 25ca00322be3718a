"""`KMeans`: its parameters, and the best of its runs."""

from typing import Any, ClassVar, Self

from sklearn.utils import check_random_state

from ..inputs.chunking import is_chunked
from ..inputs.sklearn_private import StrOptions, fit_context
from ..inputs.validation import check_weights
from ..runtime.arrays import Array
from .drivers.breathing import REFINING_RUNS, refined
from .drivers.empty import STRATEGIES
from .drivers.lloyd import Lloyd
from .geometries import GEOMETRIES, Geometry
from .model import INERT_ARGUMENTS, RUNS, SHARED_ARGUMENTS, CentreModel
from .sized.backend import Sized, best_within_limits
from .sizes import SIZE, check_limits
from .starts import count_runs, starting_centres


class KMeans(CentreModel):
    """Exact k-means clustering.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        Greedy k-means++, distinct random rows, the centres themselves, or a function
        `init(X, n_clusters, random_state=...)` that returns them. A Dask array is seeded by
        k-means‖ instead of k-means++.
    n_init : int or "auto", default="auto"
        Runs, of which the one of least inertia is kept. "auto" is 10 for "random" and for a
        callable, and otherwise 1.
    max_iter : int, default=300
        The most iterations of a run.
    tol : float, default=1e-4
        A run stops when the centres' squared shifts add up to no more than `tol` times the mean
        variance of the features. It also stops when no row moves, and when the labels cycle.
    verbose : int, default=0
        If not zero, show progress bars.
    random_state : int, RandomState or None, default=None
        Seeds the starts. The same value gives scikit-learn's result on float64 data.
    copy_x : bool, default=True
        Has no effect: `X` is never modified.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both name the same result, and the method is chosen from the data.
    metric : {"euclidean", "cosine", "haversine_km"}, default="euclidean"
        "cosine" is spherical k-means: rows count by direction alone, and centres have length one.
        A zero row moves no centre, is at distance 1 from each, and so gets label 0. "haversine_km"
        takes latitude and longitude in degrees, gives centres in the same, and measures in km.
    empty_cluster : {"farthest", "random", "highest_sse"}, default="farthest"
        The row that restarts an empty cluster: the one farthest from its centre, a random one, or
        a random one of the cluster with the highest sum of squared errors.
    refine : bool, default=False
        Escape local optima by moving centres from where they help least to where the error is
        highest. The inertia is never worse, and `n_iter_` counts all the iterations.
    min_size : float, optional
        The fewest rows that a cluster may have or, with `sample_weight`, the least total weight.
    max_size : float, optional
        The most. Both bounds hold for `labels_`; `predict` gives the nearest centre, however full.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres. `predict`, `transform` and `score` follow any edit to them.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre; the first, in a tie. With bounds on the sizes, the assignment
        of least inertia that keeps them.
    inertia_ : float
        The weighted sum of the rows' squared distances to their centres, or of cosine distances.
    n_iter_ : int
        The iterations of the run that was kept.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` has column names that are all strings.

    See Also
    --------
    choose_k : Fits a range of `n_clusters`, and picks one.
    MiniBatchKMeans : Learns from batches, or from a stream.
    KMedoids : Takes any metric, and has rows as centres.

    Notes
    -----
    An iteration takes at most O(n_samples * n_clusters * n_features) time, and far less once few
    rows move. A fit holds at most 1.25 float32 copies of `X`, and 100 bytes for each row. With bounds on
    the sizes, every distance is measured in every iteration, memory also grows with
    `n_clusters ** 2`, and `X` must fit in memory.

    References
    ----------
    S. Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory, 1982.

    P. Bradley, K. Bennett and A. Demiriz, "Constrained k-means clustering", Microsoft Research
    report MSR-TR-2000-65, 2000.

    B. Fritzke, "Breathing k-means", arXiv:2006.15666, 2020.

    Examples
    --------
    >>> from fastcluster_nb import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> sorted(model.cluster_centers_.tolist())
    [[0.0, 1.0], [9.0, 1.0]]
    >>> KMeans(2, init=[[0], [9]], max_size=2).fit_predict([[0], [1], [2], [9]]).tolist()
    [0, 0, 1, 1]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_ARGUMENTS,
        **INERT_ARGUMENTS,
        "n_init": RUNS,
        "refine": ["boolean"],
        "min_size": SIZE,
        "max_size": SIZE,
        "metric": [StrOptions(set(GEOMETRIES))],
        "empty_cluster": [StrOptions(set(STRATEGIES))],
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
        refine: bool = False,
        min_size: float | None = None,
        max_size: float | None = None,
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
        self.refine = refine
        self.min_size = min_size
        self.max_size = max_size
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of an array, sparse matrix, frame, memmap or Dask array. `y` is ignored."""
        bounded = self.min_size is not None or self.max_size is not None
        in_chunks = is_chunked(X) and self._geometry.streams and not bounded
        data = self._dataset(X, sample_weight, in_chunks)
        random, clusters = check_random_state(self.random_state), int(self.n_clusters)
        runs, geometry = count_runs(self, 10), self._geometry
        lloyd = Lloyd(
            self.max_iter,
            data.tolerance(self.tol),
            data.dtype,
            self.empty_cluster,
            geometry.spherical,
        )
        backend = data.backend(clusters, (runs + REFINING_RUNS * self.refine) * lloyd.usual_passes)

        def start() -> Array:
            return starting_centres(self.init, data.matrix, backend, clusters, random, geometry)

        if bounded:
            weights = check_weights(sample_weight, data.matrix)
            limits = check_limits(self.min_size, self.max_size, clusters, data.shape[0], weights)
            sized = Sized(data.in_memory(clusters, 1), clusters, limits)
            refining = backend if self.refine else None
            best = best_within_limits(runs, lloyd, sized, start, refining, random)
            self._keep(best, sized, data, by_nearest=False)
        else:
            best = lloyd.best_of(runs, backend, start, random)
            converged = best.iterations < self.max_iter
            best = refined(best, lloyd, backend, random) if self.refine else best
            self._keep(best, backend, data, mend=converged)
        return self

    @property
    def _geometry(self) -> Geometry:
        return GEOMETRIES[self.metric]
