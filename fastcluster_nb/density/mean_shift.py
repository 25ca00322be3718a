"""`MeanShift` and `estimate_bandwidth`: clusters around the peaks of the density."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..geometry.data.rows import dense_rows
from ..geometry.distance.norms import Euclidean
from ..geometry.distance.pairwise import squares_to_own
from ..geometry.spaces.dense import DenseSpace
from ..geometry.spaces.scale import Squares
from ..inputs.chunking import row_by_row
from ..inputs.estimator import COUNT, N_JOBS, RADIUS, Clusterer
from ..inputs.sklearn_private import Interval, fit_context, validate_params
from ..inputs.validation import check_matrix, require_dense, team_for
from ..kmeans.backends.in_memory import nearest_centres
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .engine.bandwidth import kth_squares
from .engine.modes import bin_seeds, climb, strongest

#: The share of the rows that the default bandwidth reaches.
QUANTILE = 0.3


@validate_params(
    {
        "X": ["array-like"],
        "quantile": [Interval(Real, 0, 1, closed="both")],
        "n_samples": [COUNT, None],
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
    },
    prefer_skip_nested_validation=True,
)
def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = QUANTILE,
    n_samples: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> np.float64:
    """Return the mean radius at which a row's ball holds a share of the rows.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The rows.
    quantile : float, default=0.3
        The share. Lower it to find more and smaller clusters.
    n_samples : int, optional
        Use only so many random rows. By default all are used.
    random_state : int, RandomState or None, default=0
        Seeds that sample. The same value gives scikit-learn's.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use.
    verbose : int, default=0
        If not zero, show a progress bar.

    Returns
    -------
    float
        A bandwidth for `MeanShift`.

    See Also
    --------
    MeanShift : Calls this when it is given no bandwidth.
    k_distances : The radii themselves.

    Notes
    -----
    Memory is linear, and time is up to quadratic. A sample of 10,000 rows is usually within 1%.

    Examples
    --------
    >>> from fastcluster_nb import estimate_bandwidth
    >>> print(estimate_bandwidth([[0], [1], [10], [13]], quantile=0.5))
    2.0
    """
    team = team_for(n_jobs, verbose)
    X = check_matrix(X, team)
    if n_samples is not None:
        X = X[check_random_state(random_state).permutation(len(X))[:n_samples]]
    return _mean_radius(X, quantile, team)


def _mean_radius(X: Array, quantile: float, team: Team) -> np.float64:
    space = DenseSpace(dense_rows(X), Euclidean(), Squares())
    return np.float64(np.sqrt(kth_squares(space, max(1, int(len(X) * quantile)), team)).mean())


class MeanShift(Clusterer):
    """Find the peaks of the density, by moving seeds to the mean of the rows around them.

    Parameters
    ----------
    bandwidth : float, optional
        The radius of the ball that is averaged. By default that of `estimate_bandwidth`.
    seeds : array-like of shape (n_seeds, n_features), optional
        Where to start. By default at every row, unless `bin_seeding` is on.
    bin_seeding : bool, default=False
        Start from the points of a grid, `bandwidth` apart, that have rows near them. This is much
        faster, and finds nearly the same peaks.
    min_bin_freq : int, default=1
        The fewest rows that make a point of that grid a seed.
    cluster_all : bool, default=True
        If false, a row that is farther than `bandwidth` from every centre is noise.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
    max_iter : int, default=300
        The most moves of a seed after its first. It stops sooner when a move is no longer than a
        thousandth of the bandwidth.
    verbose : int, default=0
        If not zero, show progress bars.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The peaks, by falling density. One within `bandwidth` of a higher one is left out.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre; the first, in a tie. -1 is noise.
    n_iter_ : int
        The most moves that a seed made after its first.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if `X` has names that are all strings.

    See Also
    --------
    estimate_bandwidth : A bandwidth from the data.
    HDBSCAN : Dense regions of any shape, without a bandwidth.

    Notes
    -----
    Memory is linear. A move reads only the rows near the surface of its ball: about the square root
    of their number in two columns, and all of them in many. Seeds that meet go on as one.

    References
    ----------
    .. [1] D. Comaniciu and P. Meer, "Mean shift: a robust approach toward feature space analysis",
       IEEE Transactions on Pattern Analysis and Machine Intelligence 24, 2002.

    Examples
    --------
    >>> from fastcluster_nb import MeanShift
    >>> model = MeanShift(bandwidth=2).fit([[0], [1], [2], [10], [11]])
    >>> model.cluster_centers_.tolist(), model.labels_.tolist()
    ([[1.0], [10.5]], [0, 0, 0, 1, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "bandwidth": [RADIUS, None],
        "seeds": ["array-like", None],
        "bin_seeding": ["boolean"],
        "min_bin_freq": [COUNT],
        "cluster_all": ["boolean"],
        "n_jobs": N_JOBS,
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "verbose": ["verbose"],
    }

    _unused_by_predict = ("labels_",)

    def __init__(
        self,
        *,
        bandwidth: float | None = None,
        seeds: Any = None,
        bin_seeding: bool = False,
        min_bin_freq: int = 1,
        cluster_all: bool = True,
        n_jobs: int | None = None,
        max_iter: int = 300,
        verbose: int = 0,
    ) -> None:
        self.bandwidth = bandwidth
        self.seeds = seeds
        self.bin_seeding = bin_seeding
        self.min_bin_freq = min_bin_freq
        self.cluster_all = cluster_all
        self.n_jobs = n_jobs
        self.max_iter = max_iter
        self.verbose = verbose

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of a dense `X`. `y` is ignored."""
        require_dense(X, self)
        team = team_for(self.n_jobs, self.verbose)
        X = check_matrix(X, team, estimator=self)
        rows, bandwidth = dense_rows(X), float(self.bandwidth or _mean_radius(X, QUANTILE, team))
        steps = team.steps("Mean shift", range(int(self.max_iter) + 1))
        modes = climb(rows, self._seeds(X, bandwidth, team), bandwidth, steps, team)
        if not len(modes.points):
            raise ValueError(
                f"No point was within bandwidth={bandwidth:f} of any seed. Try a different seeding "
                "strategy or increase the bandwidth."
            )
        self.cluster_centers_ = strongest(modes, bandwidth, team).astype(X.dtype)
        centres = self.cluster_centers_.astype(np.float64)
        labels = nearest_centres(rows, centres, team)
        if not self.cluster_all:
            labels[squares_to_own(rows, centres, labels, team) > bandwidth * bandwidth] = -1
        self.labels_, self.n_iter_ = labels.astype(np.intp), modes.iterations
        return self

    @row_by_row
    def predict(self, X: Any) -> Array:
        """Return each row's nearest centre, however far that is."""
        check_is_fitted(self, "cluster_centers_")
        require_dense(X, self)
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=self, reset=False)
        centres = _points_like(X, self.cluster_centers_, "cluster_centers_", team)
        return nearest_centres(dense_rows(X), centres, team).astype(np.intp)

    def _seeds(self, X: Array, bandwidth: float, team: Team) -> Array:
        if self.seeds is not None:
            return _points_like(X, self.seeds, "seeds", team)
        if self.bin_seeding and bandwidth:
            seeds = bin_seeds(X, bandwidth, self.min_bin_freq, team)
            if not len(seeds):
                raise ValueError(
                    f"No bin has min_bin_freq={self.min_bin_freq} rows. Lower it, or raise the bandwidth."
                )
            if len(seeds) < len(X):
                return seeds
            warnings.warn(
                f"Binning data failed with provided bin_size={bandwidth:f}, using data points as seeds.",
                stacklevel=4,
            )
        return np.asarray(X, np.float64)


def _points_like(X: Array, points: Any, name: str, team: Team) -> Array:
    require_dense(points, name)
    points = check_matrix(points, team, reset=False, name=name)
    if points.shape[1] != X.shape[1]:
        raise ValueError(f"{name} has {points.shape[1]} features, but X has {X.shape[1]}.")
    return np.array(points, np.float64)
