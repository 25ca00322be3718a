"""`KMeans` and `kmeans_plusplus`."""

from typing import Any, ClassVar, Self

from sklearn.utils import check_random_state

from ..inputs.chunking import is_chunked
from ..inputs.estimator import COUNT, N_JOBS
from ..inputs.sklearn_private import StrOptions, fit_context, validate_params
from ..inputs.validation import team_for
from ..runtime.arrays import Array
from .dataset import check_enough_rows, dataset_to_fit
from .drivers.breathing import REFINING_RUNS, refined
from .drivers.empty import STRATEGIES
from .drivers.lloyd import Lloyd
from .geometries import GEOMETRIES, Geometry
from .model import INERT_ARGUMENTS, RUNS, SHARED_ARGUMENTS, CentreModel
from .seed.plus_plus import choose_seeds, default_trials
from .starts import count_runs, starting_centres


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
    data = dataset_to_fit(X, sample_weight, team_for(n_jobs))
    check_enough_rows(data, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != data.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the length of "
            f"n_samples {data.shape[0]}."
        )
    clusters, trials = int(n_clusters), int(n_local_trials or default_trials(n_clusters))
    backend = data.backend(clusters, trials)
    seeds = choose_seeds(backend, clusters, trials, check_random_state(random_state))
    return data.rows.take(seeds).astype(data.dtype), seeds


class KMeans(CentreModel):
    """Exact k-means clustering.

    Parameters
    ----------
    n_clusters : int, default=8
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        Greedy k-means++, distinct random rows, the centres themselves, or a function
        `init(X, n_clusters, random_state=...)` that returns them. A Dask array is seeded by
        k-means‖ instead of k-means++.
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
    refine : bool, default=False
        Escape local optima by moving centres from where they help least to where the error is
        highest. The inertia is never worse, and `n_iter_` counts all the iterations.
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
        **SHARED_ARGUMENTS,
        **INERT_ARGUMENTS,
        "n_init": RUNS,
        "refine": ["boolean"],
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
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of an array, sparse matrix, frame, memmap or Dask array. `y` is ignored."""
        data = self._dataset(X, sample_weight, in_chunks=is_chunked(X))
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

        best = lloyd.best_of(runs, backend, start, random)
        if self.refine:
            best = refined(best, lloyd, backend, random)
        self._keep(best, backend, data.dtype)
        return self

    @property
    def _geometry(self) -> Geometry:
        return GEOMETRIES[self.metric]
