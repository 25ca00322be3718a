"""`silhouette_samples`, `silhouette_score` and `silhouette_estimate` (Rousseeuw, 1987)."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from ..inputs.estimator import COUNT, N_JOBS, stamped
from ..inputs.metrics import METRIC, Metric, check_precomputed
from ..inputs.sklearn_private import Interval, validate_params
from ..inputs.validation import check_labels, check_matrix, team_for
from ..runtime.arrays import Array
from ..runtime.sampling import sorted_sample
from ..runtime.threads import Team
from .engine.plan import mean_distances

#: scikit-learn's allowance for rounding on a precomputed diagonal, in machine epsilons.
DIAGONAL_EPSILONS = 100

_ARGUMENTS = {
    "X": ["array-like", "sparse matrix"],
    "labels": ["array-like"],
    "metric": METRIC,
    "n_jobs": N_JOBS,
    "verbose": ["verbose"],
}
_SAMPLING = {"random_state": ["random_state"]}


class Estimate(NamedTuple):
    """A mean silhouette from a sample, and how far such a mean usually is from the true one."""

    score: float
    standard_error: float

    def __getstate__(self) -> dict[str, Any]:
        return stamped({})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The fields come with the tuple."""


def silhouettes(
    X: Any, labellings: list[Array], metric: Metric, queries: Array, team: Team
) -> Array:
    """Score some rows of a checked matrix against all, under each labelling. Labels count from zero."""
    sized = [(labels, np.bincount(labels)) for labels in labellings]
    for _, sizes in sized:
        if not 1 < len(sizes) < X.shape[0]:
            raise ValueError(
                f"Number of labels is {len(sizes)}. Valid values are 2 to n_samples - 1 (inclusive)"
            )
    means = mean_distances(metric.embed(X, team, missing=0.0), labellings, queries, team)
    gaps, larger = means[:, 1] - means[:, 0], means.max(axis=1)
    in_company = np.array([sizes[labels[queries]] > 1 for labels, sizes in sized])
    defined = (larger > 0) & in_company
    return np.asarray(np.divide(gaps, larger, out=np.zeros_like(larger), where=defined))


def estimate_from(values: Array, population: int) -> Estimate:
    spread = values.std(ddof=1) * math.sqrt((1 - len(values) / population) / len(values))
    return Estimate(float(values.mean()), float(spread))


def check_labelled(X: Any, labels: Any, metric: Any, team: Team) -> tuple[Any, Array]:
    X = check_matrix(X, team)
    if metric == "precomputed":
        check_precomputed(X, square=True)
        if np.abs(X.diagonal()).max() > DIAGONAL_EPSILONS * np.finfo(X.dtype).eps:
            raise ValueError(
                "The precomputed distance matrix contains non-zero elements on the diagonal. "
                "Use np.fill_diagonal(X, 0)."
            )
    return X, check_labels(labels, X.shape[0])[1]


@validate_params(_ARGUMENTS, prefer_skip_nested_validation=True)
def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    n_jobs: int | None = None,
    verbose: bool = False,
    **kwds: Any,
) -> Array:
    """Return each row's silhouette, from -1 to 1: how much nearer it is to its own cluster than to the next.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or with `metric="precomputed"` the square matrix of their distances.
    labels : array-like of shape (n_samples,)
        Every distinct value is a cluster, -1 too. A row that is alone in its cluster scores 0.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's or SciPy's names, "haversine_km", or a function of two rows. Under
        "cosine" a zero row is at distance 1 from every other.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.
    **kwds
        The metric's parameters, such as `p`.

    Returns
    -------
    ndarray of shape (n_samples,)
        (b - a) / max(a, b), where a is the mean distance to the rest of the row's own cluster, and
        b the least mean distance to another.

    See Also
    --------
    silhouette_score : Their mean.
    silhouette_estimate : That mean from a sample, for millions of rows.

    Notes
    -----
    Memory is linear. For k clusters, squared Euclidean, cosine and correlation take O(n k) time.
    Other metrics take O(n²).

    References
    ----------
    P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis", Journal of Computational and Applied Mathematics 20 (1987).

    Examples
    --------
    >>> from fastcluster_nb import silhouette_samples
    >>> silhouette_samples([[0], [2], [8]], ["a", "a", "b"]).round(2)
    array([0.75, 0.67, 0.  ])
    """
    team = team_for(n_jobs, verbose)
    X, labels = check_labelled(X, labels, metric, team)
    values = silhouettes(X, [labels], Metric(metric, None, kwds), np.arange(len(labels)), team)
    return values.reshape(-1)


@validate_params(
    {**_ARGUMENTS, **_SAMPLING, "sample_size": [COUNT, None]}, prefer_skip_nested_validation=True
)
def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **kwds: Any,
) -> float:
    """Return the mean silhouette of all rows: near 1 for tight, distant clusters, near 0 for none.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or with `metric="precomputed"` the square matrix of their distances.
    labels : array-like of shape (n_samples,)
        Every distinct value is a cluster, -1 too. A row that is alone in its cluster scores 0.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's or SciPy's names, "haversine_km", or a function of two rows. Under
        "cosine" a zero row is at distance 1 from every other.
    sample_size : int, optional
        As in scikit-learn, score this many random rows against one another alone.
    random_state : int or RandomState, optional
        Seeds the sample.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.
    **kwds
        The metric's parameters, such as `p`.

    Returns
    -------
    float
        From -1 to 1.

    See Also
    --------
    silhouette_samples : Each row's silhouette.
    silhouette_estimate : Scores a sample against all rows, which has no bias.

    Notes
    -----
    Memory is linear. For k clusters, squared Euclidean, cosine and correlation take O(n k) time.
    Other metrics take O(n²).

    References
    ----------
    P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster
    analysis", Journal of Computational and Applied Mathematics 20 (1987).

    Examples
    --------
    >>> from fastcluster_nb import silhouette_score
    >>> round(silhouette_score([[0], [1], [8], [9]], [0, 0, 1, 1]), 2)
    0.87
    """
    if sample_size is not None:
        X, labels = check_labelled(X, labels, metric, team_for(n_jobs))
        rows = check_random_state(random_state).permutation(len(labels))[:sample_size]
        X, labels = X[rows][:, rows] if metric == "precomputed" else X[rows], labels[rows]
    return float(
        silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs, verbose=verbose, **kwds).mean()
    )


@validate_params(
    {**_ARGUMENTS, **_SAMPLING, "sample_size": [Interval(Integral, 2, None, closed="left")]},
    prefer_skip_nested_validation=True,
)
def silhouette_estimate(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int = 1024,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
    **kwds: Any,
) -> Estimate:
    """Estimate `silhouette_score` without bias, by scoring `sample_size` random rows against all rows.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or with `metric="precomputed"` the square matrix of their distances.
    labels : array-like of shape (n_samples,)
        Every distinct value is a cluster, -1 too. A row that is alone in its cluster scores 0.
    metric : str or callable, default="euclidean"
        Any of scikit-learn's or SciPy's names, "haversine_km", or a function of two rows. Under
        "cosine" a zero row is at distance 1 from every other.
    sample_size : int, default=1024
        The rows to score. If there are no more than this, the result is exact.
    random_state : int or RandomState, optional
        Seeds the sample.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool, default=False
        Show progress.
    **kwds
        The metric's parameters, such as `p`.

    Returns
    -------
    score : float
        The sample's mean silhouette.
    standard_error : float
        The standard deviation of `score` over samples.

    See Also
    --------
    silhouette_score : The exact value.

    Notes
    -----
    Time is in proportion to the rows times `sample_size`, and memory is linear.

    Examples
    --------
    >>> from fastcluster_nb import silhouette_estimate
    >>> score, error = silhouette_estimate([[0], [1], [8], [9]], [0, 0, 1, 1])
    >>> round(score, 2), error
    (0.87, 0.0)
    """
    team = team_for(n_jobs, verbose)
    X, labels = check_labelled(X, labels, metric, team)
    count, random = len(labels), check_random_state(random_state)
    rows = sorted_sample(count, sample_size, random)
    values = silhouettes(X, [labels], Metric(metric, None, kwds), rows, team)
    return estimate_from(values[0], count)
