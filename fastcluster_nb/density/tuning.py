"""Choosing `eps`, and finding outliers, from k-distances and trial clusterings."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..geometry.search.cores import least_radii, reduced_cores
from ..geometry.search.index import Index
from ..geometry.spaces.space import Space
from ..inputs.estimator import COUNT, RADIUS, RECALL, stamped
from ..inputs.metrics import Metric
from ..inputs.sklearn_private import Interval, validate_params
from ..inputs.validation import team_for
from ..neighbours.functions import SHARED_ARGUMENTS, check_points, core_distances
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.text import table_lines
from ..runtime.threads import Team
from .engine.dbscan import NOISE
from .engine.plan import cluster_by_density

#: `suggest_eps` tries radii whose balls grow by a factor of two in this many steps.
STEPS_PER_DOUBLING = 4
#: The adjusted Rand index from which two clusterings count as the same.
SETTLED = 0.95
#: Clusterings that part about this share of the pairs or fewer agree trivially, and are marked down.
TRIVIAL = 0.01
#: Ends the search where the clusterings never settle.
MOST_STEPS = 200
#: Limits on the ratio of radii that doubles a ball, so that steps neither stall nor leap.
DOUBLING_RANGE = 1.01, 4
#: Below this share of rows with a scale, quartiles say nothing: nearly all rows are the same.
LEAST_SCALED = 0.25
#: The ratio of quartiles that `find_outliers` assumes at least; a lattice has none.
LEAST_SPREAD = 1.25
#: After an approximate search for outliers, this many of the farthest rows are measured exactly.
RECHECKED_ROWS = 2000


class Sweep(NamedTuple):
    """What `DBSCAN` finds at each `eps`. Shares are of all rows."""

    eps: Array
    n_clusters: Array
    noise_share: Array
    largest_share: Array

    def __getstate__(self) -> dict[str, Any]:
        return stamped({})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The fields come with the tuple."""

    def __str__(self) -> str:
        rows = (
            [f"{eps:.4g}", str(clusters), f"{noise:.1%}", f"{largest:.1%}"]
            for eps, clusters, noise, largest in zip(*self, strict=True)
        )
        header = [f"{'eps':>10}", "clusters", f"{'noise':>6}", "largest"]  # room for any value
        return "\n".join(table_lines([header, *rows]))


def _cluster_sizes(index: Index, eps: float, min_samples: int, team: Team) -> Array:
    labels, _ = cluster_by_density(index, eps, min_samples, ALL_ONES, team)
    return np.bincount(labels - NOISE)[1:]


@validate_params(
    {**SHARED_ARGUMENTS, "eps_values": ["array-like"], "min_samples": [COUNT]},
    prefer_skip_nested_validation=True,
)
def dbscan_sweep(
    X: Any,
    eps_values: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: int = False,
) -> Sweep:
    """Run `DBSCAN` at each of several radii, and summarise what it finds.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for "precomputed" their square matrix of distances.
    eps_values : array-like of shape (n_radii,)
        The radii to try.
    min_samples : int, default=5
        The neighbours that make a point core. A point counts itself.
    metric : str or callable, default="euclidean"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, optional
        The power of "minkowski"; 2 by default.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Returns
    -------
    Sweep
        The arrays `eps`, `n_clusters`, `noise_share` and `largest_share`. It prints as a table.

    See Also
    --------
    suggest_eps : Chooses one radius.
    HDBSCAN : Finds clusters at every radius at once.

    Notes
    -----
    It costs one fit for each radius, and builds its index once.

    Examples
    --------
    >>> from fastcluster_nb import dbscan_sweep
    >>> print(dbscan_sweep([[0], [1], [5], [7]], [1, 2, 4], min_samples=2))
           eps  clusters   noise  largest
             1         1   50.0%    50.0%
             2         2    0.0%    50.0%
             4         1    0.0%   100.0%
    """
    team, measure = team_for(n_jobs, verbose), Metric(metric, p, metric_params)
    X, radii = check_points(X, measure, 1, "min_samples", team), np.array(eps_values, np.float64)
    if radii.ndim != 1 or not radii.size or not (np.isfinite(radii) & (radii > 0)).all():
        raise ValueError("eps_values must be a list of positive, finite numbers.")
    index = Index(measure.embed(X, team))
    fits = team.steps("DBSCAN", range(len(radii)))
    sizes = (_cluster_sizes(index, radii[at], min_samples, team) for at in fits)
    clusters, clustered, largest = np.array([(len(s), s.sum(), s.max(initial=0)) for s in sizes]).T
    return Sweep(radii, clusters, (X.shape[0] - clustered) / X.shape[0], largest / X.shape[0])


@validate_params({**SHARED_ARGUMENTS, "min_samples": [COUNT]}, prefer_skip_nested_validation=True)
def suggest_eps(
    X: Any,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: int = False,
) -> float:
    """Return an `eps` in the first range over which the clusters hardly depend on it.

    Too small a radius shatters clusters at random, and any change of it regroups the pieces. So the
    radius grows until the clusterings one step below and one step above it agree, and on until they
    stop agreeing; the step of best agreement is taken.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for "precomputed" their square matrix of distances.
    min_samples : int, default=5
        The neighbours that make a point core. A point counts itself.
        Twice the number of features is a good start; raise it for noisy data and for many
        duplicates, and lower it for thin or small clusters.
    metric : str or callable, default="euclidean"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, optional
        The power of "minkowski"; 2 by default.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.

    Returns
    -------
    float
        The radius to give `DBSCAN`, with the same `min_samples` and metric.

    See Also
    --------
    dbscan_sweep : Shows what each radius gives, for data with structure at many scales.
    k_distances : The curve from which `eps` is classically read.

    Notes
    -----
    It runs `DBSCAN` a few dozen times.

    Examples
    --------
    >>> from fastcluster_nb import DBSCAN, suggest_eps
    >>> X = [[x] for start in (0, 100) for x in range(start, start + 20)]
    >>> int(DBSCAN(suggest_eps(X)).fit_predict(X).max()) + 1
    2
    """
    team, measure = team_for(n_jobs, verbose), Metric(metric, p, metric_params)
    X = check_points(X, measure, max(min_samples, 2), "min_samples", team)
    index = Index(measure.embed(X, team))
    eps, growth = _first_radius_and_growth(index, max(int(min_samples), 2), team)
    radii: list[float] = []
    joined, agreements = [], []
    for _ in team.steps("DBSCAN", range(MOST_STEPS)):
        radii.append(eps * growth ** len(radii))
        shares = _cluster_sizes(index, radii[-1], min_samples, team) / X.shape[0]
        joined.append(float(shares @ shares))
        if len(radii) >= 3:
            agreements.append(_agreement(joined[-3], joined[-1]))
            plateau_ends = agreements[-1] < SETTLED <= max(agreements)
            all_settled = agreements[-1] >= SETTLED and joined[-3] == joined[-1]
            if plateau_ends or all_settled or joined[-1] > 1 - 2 * TRIVIAL:
                break
    return radii[1 + int(np.argmax(agreements))]


def _first_radius_and_growth(index: Index, k: int, team: Team) -> tuple[float, float]:
    """Start where a quarter of the points are core. Steps follow the data's own dimension."""
    while True:
        near = core_distances(index, min(k, index.space.count), team)
        far = core_distances(index, min(2 * k - 1, index.space.count), team)
        apart = (near > 0) & np.isfinite(far)
        if apart.any():
            break
        if k >= index.space.count or near.any():
            raise ValueError(
                "No eps can be suggested: the points all coincide or have too few stored neighbours."
            )
        k *= 2  # every point has that many copies
    doubling = np.clip(np.median(far[apart] / near[apart]), *DOUBLING_RANGE)
    return float(np.quantile(near[apart], 0.25)), float(doubling ** (1 / STEPS_PER_DOUBLING))


def _agreement(finer: float, coarser: float) -> float:
    """The adjusted Rand index of nested clusterings, from the share of pairs that each joins."""
    if not coarser:
        return 0.0
    chance = finer * coarser
    return (finer - chance) / ((finer + coarser) / 2 - chance + TRIVIAL * coarser)


@validate_params(
    {
        **SHARED_ARGUMENTS,
        "min_samples": [COUNT],
        "factor": [RADIUS],
        "recall": [RECALL],
        "share": [Interval(Real, 0, 1, closed="left"), None],
    },
    prefer_skip_nested_validation=True,
)
def find_outliers(
    X: Any,
    min_samples: int = 5,
    *,
    factor: float = 3.0,
    share: float | None = None,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    verbose: int = False,
    recall: float = 1.0,
) -> Array:
    """Mark the rows that are unusually far from their `min_samples` nearest, themselves included.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or for "precomputed" their square matrix of distances.
    min_samples : int, default=5
        Groups of fewer rows than this can be outliers together.
    factor : float, default=3.0
        Tukey's fence, on the logarithms of the k-distances, which are skewed: an outlier is more
        than `factor` interquartile ranges above the third quartile. 1.5 marks mild outliers too.
    share : float, optional
        Instead, mark this share of the rows, or fewer where k-distances tie.
    metric : str or callable, default="euclidean"
        Any metric of scikit-learn's, "haversine_km", "precomputed", or a symmetric function of two
        rows. The Minkowski family, "cosine", "correlation" and the haversines are the fastest.
    p : float, optional
        The power of "minkowski"; 2 by default.
    metric_params : dict, optional
        The metric's other parameters, such as `VI` for "mahalanobis".
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    verbose : bool or int, default=False
        Whether to show a progress bar.
    recall : float, default=1.0
        Below 1, neighbours are those of `approximate_neighbors` at this recall, with a fixed seed.
        That is far quicker on many wide rows. The farthest 2,000 rows are then measured exactly.

    Returns
    -------
    ndarray of bool, of shape (n_samples,)
        True for the outliers.

    See Also
    --------
    k_distances : The distances that are judged.
    HDBSCAN : Its `outlier_scores_` allow for clusters of different densities.

    Notes
    -----
    It takes about O(n log n) where a k-d tree prunes, as in few columns, and O(n²) otherwise.

    References
    ----------
    S. Ramaswamy, R. Rastogi and K. Shim, "Efficient algorithms for mining outliers from large data
    sets", SIGMOD, 2000.

    Examples
    --------
    >>> from fastcluster_nb import find_outliers
    >>> find_outliers([[0], [1], [2], [3], [4], [5], [90]], min_samples=2).nonzero()
    (array([6]),)
    """
    team, measure = team_for(n_jobs, verbose), Metric(metric, p, metric_params)
    X = check_points(X, measure, min_samples, "min_samples", team, recall)
    space = measure.embed(X, team)
    distances = core_distances(Index(space, recall), min_samples, team)
    if recall < 1:  # a row whose neighbours were missed would pass for an outlier
        rows = distances.argsort()[-RECHECKED_ROWS:]
        cores = reduced_cores(
            Index(space), int(min_samples), team, queries=space.subset(rows, team)
        )
        distances[rows] = least_radii(space.scale, cores, team)
    if share is not None:
        kept = len(distances) - min(int(share * len(distances) + 1e-9), len(distances) - 1)
        return np.asarray(distances > np.partition(distances, kept - 1)[kept - 1])
    # A row with `min_samples` copies shows no scale, so the gap to the next such crowd stands in.
    usual = np.concatenate([distances, _gaps_between_crowds(space, distances == 0, team)])
    usual = usual[(usual > 0) & np.isfinite(usual)]
    if len(usual) < LEAST_SCALED * len(distances):
        return np.asarray(distances > 0)
    lower, upper = np.quantile(usual, [0.25, 0.75])
    with np.errstate(over="ignore"):  # an infinite fence marks nothing
        fence = upper * np.maximum(upper / lower, LEAST_SPREAD) ** float(factor)
    return np.asarray(distances > fence)


def _gaps_between_crowds(space: Space, crowded: Array, team: Team) -> Array:
    rows = np.flatnonzero(crowded)
    if not rows.size:
        return np.empty(0)
    crowds, _ = cluster_by_density(Index(space.subset(rows, team)), math.ulp(0), 1, ALL_ONES, team)
    _, firsts, copies = np.unique(crowds, return_index=True, return_counts=True)
    leaders = Index(space.subset(rows[firsts], team))
    return np.repeat(core_distances(leaders, min(2, len(firsts)), team), copies)
