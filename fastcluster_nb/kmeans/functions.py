"""`k_means` and `kmeans_plusplus`: the fit and its seeding as functions."""

from typing import Any

from sklearn.utils import check_random_state

from ..inputs.estimator import COUNT, N_JOBS
from ..inputs.sklearn_private import validate_params
from ..inputs.validation import team_for
from ..runtime.arrays import Array
from .dataset import check_enough_rows, dataset_to_fit
from .estimator import KMeans
from .seed.plus_plus import choose_seeds, default_trials


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "sample_weight": ["array-like", None],
        "return_n_iter": ["boolean"],
    },
    prefer_skip_nested_validation=False,
)
def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: int = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
    n_jobs: int | None = None,
) -> tuple[Any, ...]:
    """Cluster rows by k-means, without keeping an estimator.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows to cluster.
    n_clusters : int
        The number of centres.
    sample_weight : array-like of shape (n_samples,), optional
        How many times each row counts. Non-negative.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        Greedy k-means++, distinct random rows, the centres themselves, or a function
        `init(X, n_clusters, random_state=...)` that returns them.
    n_init : int or "auto", default="auto"
        Runs, of which the one of least inertia is kept. "auto" is 10 for "random" and for a
        callable, and otherwise 1.
    max_iter : int, default=300
        The most iterations of a run.
    verbose : int, default=0
        If not zero, show progress bars.
    tol : float, default=1e-4
        A run stops when the centres' squared shifts add up to no more than `tol` times the mean
        variance of the features.
    random_state : int, RandomState or None, default=None
        Seeds the starts. The same value gives scikit-learn's result on float64 data.
    copy_x : bool, default=True
        Has no effect: `X` is never modified.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both name the same result, and the method is chosen from the data.
    return_n_iter : bool, default=False
        Whether to return the number of iterations too.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Returns
    -------
    centroid : ndarray of shape (n_clusters, n_features)
        The centres.
    label : ndarray of shape (n_samples,)
        Each row's nearest centre.
    inertia : float
        The weighted sum of the rows' squared distances to their centres.
    best_n_iter : int
        The iterations of the run that was kept. Only if `return_n_iter`.

    See Also
    --------
    KMeans : The estimator, which also labels new rows, bounds sizes and takes other metrics.

    Notes
    -----
    An iteration takes at most O(n_samples * n_clusters * n_features) time, and memory is linear.

    Examples
    --------
    >>> from fastcluster_nb import k_means
    >>> centres, labels, inertia = k_means([[0], [2], [9], [11]], 2, random_state=0)
    >>> sorted(centres.tolist()), inertia
    ([[1.0], [10.0]], 4.0)
    """
    model = KMeans(
        n_clusters,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        verbose=verbose,
        random_state=random_state,
        copy_x=copy_x,
        algorithm=algorithm,
        n_jobs=n_jobs,
    ).fit(X, sample_weight=sample_weight)
    results = model.cluster_centers_, model.labels_, model.inertia_
    return (*results, model.n_iter_) if return_n_iter else results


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
        The rows to choose from.
    n_clusters : int
        The number of centres.
    sample_weight : array-like of shape (n_samples,), optional
        How many times each row counts. A row of weight zero is never chosen.
    x_squared_norms : array-like of shape (n_samples,), optional
        Accepted as scikit-learn accepts it; direct differences do not need it.
    random_state : int, RandomState or None, default=None
        Seeds the draws. The same value gives scikit-learn's centres on float64 data.
    n_local_trials : int, optional
        Candidates for each centre: `2 + log(n_clusters)` by default, and 1 for plain k-means++.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Returns
    -------
    centers : ndarray of shape (n_clusters, n_features)
        The centres, in the order in which they were chosen.
    indices : ndarray of shape (n_clusters,)
        The rows of `X` that they are.

    See Also
    --------
    KMeans : Starts from these centres by default.

    Notes
    -----
    Each candidate is drawn in proportion to its squared distance to the nearest centre so far. That
    takes at most O(n_samples * n_features) time for each candidate, and linear memory.

    References
    ----------
    D. Arthur and S. Vassilvitskii, "k-means++: the advantages of careful seeding", SODA, 2007.

    Examples
    --------
    >>> from fastcluster_nb import kmeans_plusplus
    >>> centres, rows = kmeans_plusplus([[0], [0], [9], [9]], 2, random_state=0)
    >>> sorted(centres.tolist())
    [[0.0], [9.0]]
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
