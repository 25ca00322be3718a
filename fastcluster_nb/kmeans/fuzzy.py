"""`FuzzyCMeans`."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from ..geometry.data.rows import dense_rows
from ..inputs.chunking import row_by_row
from ..inputs.sklearn_private import Interval, fit_context
from ..inputs.validation import require_dense
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .drivers.cmeans import fuzzy_centres, memberships
from .model import SHARED_ARGUMENTS, CentreModel
from .seed.plus_plus import default_trials
from .starts import starting_centres


class FuzzyCMeans(CentreModel):
    """Soft k-means: each row belongs to every cluster, by a share that falls with its distance.

    Parameters
    ----------
    n_clusters, init, max_iter, verbose, random_state, n_jobs
        As for `KMeans`.
    m : float, default=2.0
        Fuzziness, above 1. Near 1 this is k-means. With many features, 2 draws all centres to the
        mean: try 1.1 to 1.5 there.
    tol : float, default=1e-6
        As for `KMeans`, but smaller, because soft centres approach their place slowly.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
        As for `KMeans`. The nearest centre is also the one of greatest membership.

    Examples
    --------
    >>> from fastcluster_nb import FuzzyCMeans
    >>> FuzzyCMeans(2, random_state=0).fit([[0], [0], [8], [8]]).predict_proba([[4]])
    array([[0.5, 0.5]])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_ARGUMENTS,
        "m": [Interval(Real, 1, None, closed="neither")],
    }

    _why_too_few = "Some centres have merged: lower m towards 1, or ask for fewer clusters."

    def __init__(
        self,
        n_clusters: int = 8,
        m: float = 2.0,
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
        settings = float(self.m), int(self.max_iter), data.tolerance(self.tol)
        centres, iterations = fuzzy_centres(rows, data.weights, start, *settings, data.team)
        centres = centres.astype(data.dtype).astype(np.float64)
        self._keep(backend.around(centres, iterations), backend, data.dtype)
        return self

    @row_by_row
    def predict_proba(self, X: Any) -> Array:
        """Return each row's membership of each cluster. A row's add up to one."""
        X, centres, team = self._check_new(X)
        return memberships(dense_rows(X), centres, float(self.m), X.dtype, team)

    def _check_new(self, X: Any) -> tuple[Any, Array, Team]:
        require_dense(X, self)
        return super()._check_new(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
