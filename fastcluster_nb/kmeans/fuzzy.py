"""`FuzzyCMeans`: centres of which every row holds a share."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ..geometry.data.rows import dense_rows
from ..inputs.chunking import row_by_row
from ..inputs.sklearn_private import Interval, StrOptions, fit_context
from ..inputs.validation import require_dense
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .drivers.cmeans import fuzzy_centres, memberships
from .drivers.fuzziness import CROWDED, MERGED, NARROW, Trial
from .model import SHARED_ARGUMENTS, CentreModel
from .seed.plus_plus import default_trials
from .starts import starting_centres


class FuzzyCMeans(CentreModel):
    """Soft k-means: each row belongs to every cluster, by a share that falls with its distance.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    m : float or "auto", default="auto"
        Fuzziness, above 1. Near 1 this is k-means. In many columns, a high `m` draws the centres
        together, so "auto" takes the first of 2, 1.5, 1.25, 1.125, ... that keeps them apart. In up
        to four columns that is always 2.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        Greedy k-means++, distinct random rows, the centres themselves, or a function
        `init(X, n_clusters, random_state=...)` that returns them.
    max_iter : int, default=300
        The most iterations.
    tol : float, default=1e-6
        Stop when the centres' squared shifts add up to no more than `tol` times the mean variance
        of the features. It is small because soft centres approach their place slowly.
    verbose : int, default=0
        If not zero, show progress bars.
    random_state : int, RandomState or None, default=None
        Seeds the start, and the sample on which `m` is tried.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre, which is also the one of greatest membership.
    m_ : float
        The fuzziness that was used.
    inertia_ : float
        The weighted sum of the rows' squared distances to their nearest centres.
    n_iter_ : int
        The iterations that were made at `m_`.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` has column names that are all strings.

    See Also
    --------
    KMeans : Gives each row to one cluster.
    GaussianMixture : Gives soft memberships too, and each cluster a shape of its own.

    Notes
    -----
    An iteration takes O(n_samples * n_clusters * n_features) time, and holds no array of
    memberships. It is quickest where `1 / (m - 1)` is a power of two, as it is for "auto".

    References
    ----------
    J. Bezdek, "Pattern Recognition with Fuzzy Objective Function Algorithms", Plenum, 1981.

    Examples
    --------
    >>> from fastcluster_nb import FuzzyCMeans
    >>> FuzzyCMeans(2, random_state=0).fit([[0], [0], [8], [8]]).predict_proba([[4]])
    array([[0.5, 0.5]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_ARGUMENTS,
        "m": [Interval(Real, 1, None, closed="neither"), StrOptions({"auto"})],
    }

    _why_too_few = "Some centres have merged: lower m towards 1, or ask for fewer clusters."

    def __init__(
        self,
        n_clusters: int = 8,
        m: float | str = "auto",
        *,
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-6,
        verbose: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of a dense `X`. `y` is ignored."""
        require_dense(X, self)
        data, clusters = self._dataset(X, sample_weight), int(self.n_clusters)
        backend = data.in_memory(clusters, default_trials(clusters))
        random, rows = check_random_state(self.random_state), dense_rows(data.matrix)
        start = starting_centres(self.init, data.matrix, backend, clusters, random)
        tolerance, trial = data.tolerance(self.tol), None
        if clusters > 1 and data.shape[1] > NARROW:
            trial = Trial(rows, data.weights, start, tolerance, random, data.team)
        candidates = (
            (trial.candidates() if trial else [2.0]) if self.m == "auto" else [float(self.m)]
        )
        for m in candidates:
            settings = m, int(self.max_iter), tolerance, data.team
            centres, iterations = fuzzy_centres(rows, data.weights, start, *settings)
            if not (trial and trial.are_closer(centres, CROWDED)):
                break
        self.m_, centres = m, centres.astype(data.dtype).astype(np.float64)
        self._keep(backend.around(centres, iterations), backend, data)
        if trial and trial.are_closer(centres, MERGED):
            warnings.warn(f"At m={m:g}: {self._why_too_few}", ConvergenceWarning, stacklevel=3)
        return self

    @row_by_row
    def predict_proba(self, X: Any) -> Array:
        """Return each row's membership of each cluster. A row's add up to one."""
        X, centres, team = self._check_new(X)
        m = self.m_ if self.m == "auto" else float(self.m)
        return memberships(dense_rows(X), centres, m, X.dtype, team)

    def _check_rows(self, X: Any) -> tuple[Any, Team]:
        require_dense(X, self)
        return super()._check_rows(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
