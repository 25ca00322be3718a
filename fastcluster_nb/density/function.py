"""`dbscan`: the estimator `DBSCAN` as a function."""

from typing import Any

from ..runtime.arrays import Array
from .estimator import DBSCAN


def dbscan(
    X: Any,
    eps: float = 0.5,
    *,
    min_samples: int = 5,
    metric: Any = "minkowski",
    metric_params: dict[str, Any] | None = None,
    algorithm: str = "auto",
    leaf_size: int = 30,
    p: float | None = 2,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    verbose: int = False,
) -> tuple[Array, Array]:
    """Cluster by density, exactly: the function form of `DBSCAN`.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for "precomputed" their square matrix of distances.
    eps : float, default=0.5
        Points at this distance or less are neighbours.
    min_samples : int, default=5
        The neighbours that make a point core. A point counts itself.
    metric : str or callable, default="minkowski"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    algorithm : {"auto", "ball_tree", "kd_tree", "brute"}, default="auto"
        It has no effect: the method is chosen from the data.
    leaf_size : int, default=30
        It has no effect either.
    p : float, default=2
        The power of "minkowski".
    sample_weight : array-like of shape (n_samples,), optional
        What each row counts for. Weights may be negative.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Returns
    -------
    core_samples : ndarray of shape (n_core_samples,)
        The rows that are core, ascending.
    labels : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise.

    See Also
    --------
    DBSCAN : The estimator, which can also label new rows.

    Notes
    -----
    It takes about O(n log n) where a k-d tree prunes, as in few columns, and O(n²) otherwise.

    References
    ----------
    M. Ester, H.-P. Kriegel, J. Sander and X. Xu, "A density-based algorithm for discovering clusters
    in large spatial databases with noise", KDD, 1996.

    Examples
    --------
    >>> from fastcluster_nb import dbscan
    >>> dbscan([[0], [1], [2], [9]], eps=1, min_samples=3)
    (array([1]), array([ 0,  0,  0, -1]))
    """
    model = DBSCAN(
        eps, min_samples=min_samples, metric=metric, metric_params=metric_params,
        algorithm=algorithm, leaf_size=leaf_size, p=p, n_jobs=n_jobs, verbose=verbose,
    ).fit(X, sample_weight=sample_weight)  # fmt: skip
    return model.core_sample_indices_, model.labels_
