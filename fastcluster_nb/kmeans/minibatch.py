"""`MiniBatchKMeans` (Sculley, 2010), drawing its batches as scikit-learn draws them."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from ..geometry.data.chunks import Chunks
from ..geometry.data.rows import Rows, dense_rows, subset
from ..inputs.chunking import is_chunked
from ..inputs.estimator import COUNT
from ..inputs.sklearn_private import Interval, fit_context
from ..inputs.validation import as_rows, check_weights, is_dask
from ..runtime.arrays import ALL_ONES, Array, ceil_div
from ..runtime.threads import Team
from .backends.in_memory import InMemory
from .backends.sums import cluster_means
from .dataset import Dataset
from .drivers.empty import has_empty, without_empty
from .model import RUNS, SHARED_ARGUMENTS, CentreModel
from .seed.plus_plus import default_trials
from .starts import count_runs, starting_centres

#: Centres that starve are looked for after this many rows for each centre.
ROWS_BETWEEN_CHECKS = 10


class MiniBatchKMeans(CentreModel):
    """k-means from random batches of rows, or from a stream.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres. `fit` gives each a row, if there are so many distinct rows.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        Greedy k-means++, distinct random rows, the centres themselves, or a function
        `init(X, n_clusters, random_state=...)` that returns them.
    max_iter : int, default=100
        The most passes' worth of batches.
    batch_size : int, default=1024
        The rows in a batch.
    verbose : int, default=0
        If not zero, show progress bars.
    compute_labels : bool, default=True
        If not, there is no `labels_`, and only `fit` sets `inertia_`, to an estimate from its batches.
    random_state : int, RandomState or None, default=None
        Seeds the start and the batches.
    tol : float, default=0.0
        Stop when the centres' squared shifts in one batch add up to no more than `tol` times the
        mean variance of the features. Zero turns this rule off.
    max_no_improvement : int or None, default=10
        Stop after this many batches that do not lower the smoothed inertia. None turns this off.
    init_size : int, optional
        The rows that a start is made from; three batches by default.
    n_init : int or "auto", default="auto"
        Starts, of which the best is run. "auto" is 3 for "random" and a callable, and otherwise 1.
    reassignment_ratio : float, default=0.01
        A centre with less than this share of the heaviest one's weight restarts on a random row.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres. `partial_fit` goes on from any edit to them.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each row of the last `fit` or `partial_fit`.
    inertia_ : float
        The weighted sum of those rows' squared distances to their centres.
    n_steps_ : int
        The batches that were taken.
    n_iter_ : int
        The passes over `X` that they amount to.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` has column names that are all strings.

    See Also
    --------
    KMeans : Reads every row in each iteration, for a lower inertia.

    Notes
    -----
    A step takes O(batch_size * n_clusters * n_features) time, however many rows there are.

    References
    ----------
    D. Sculley, "Web-scale k-means clustering", WWW, 2010.

    Examples
    --------
    >>> from fastcluster_nb import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, random_state=0)
    >>> for batch in [[0], [10]], [[2], [12]]:
    ...     model = model.partial_fit(batch)
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [11.0]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SHARED_ARGUMENTS,
        "n_init": RUNS,
        "batch_size": [COUNT],
        "compute_labels": ["boolean"],
        "max_no_improvement": [Interval(Integral, 0, None, closed="left"), None],
        "init_size": [COUNT, None],
        "reassignment_ratio": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`, drawing batches in proportion to their weights. `y` is ignored."""
        in_chunks = is_chunked(X) and not is_dask(X)  # each batch would visit every worker
        data = self._dataset(X, sample_weight, in_chunks)
        rows, weights, team = data.rows, data.weights, data.team
        random, count = check_random_state(self.random_state), data.shape[0]
        tolerance = data.tolerance(self.tol)
        self._begin(count)
        trial = random.randint(0, count, self._init_size)
        starts = [self._start_on_sample(data, random) for _ in range(count_runs(self, 3))]
        held_out = data.subset(trial).in_memory(int(self.n_clusters), 1)
        self._centres = min(
            starts, key=lambda start: len(starts) > 1 and held_out.around(start).sse
        )
        running, size = weights.cumsum(), self._batch_size
        smoothing, smoothed, least, stalled = min(1, 2 * size / (count + 1)), 0.0, math.inf, 0
        for step in team.steps("mini-batches", range(int(self.max_iter) * count // size)):
            draws = random.random_sample(size)
            batch = (
                running.searchsorted(draws * running[-1], "right")
                if weights.size
                else (draws * count).astype(np.intp)
            )
            error, shift = self._step(_batch(rows, batch, team), ALL_ONES, random, team)
            smoothed += (error / size - smoothed) * (smoothing if step > 1 else 1)
            self.n_steps_ = step + 1
            if step:  # the first error is that of the start
                stalled, least = 0 if smoothed < least else stalled + 1, min(least, smoothed)
                patience = math.inf if self.max_no_improvement is None else self.max_no_improvement
                if stalled >= patience or (tolerance and shift <= tolerance):
                    break
        self.n_iter_ = ceil_div(self.n_steps_ * size, count)
        self.inertia_ = smoothed * (running[-1] if weights.size else count)
        # Unless all rows are labelled anyway, those held out may show that no centre lacks a row.
        mend = self.compute_labels or has_empty(held_out, held_out.around(self._rounded(data)))
        return self._publish(data, mend)

    @fit_context(prefer_skip_nested_validation=True)
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Take one step, with all of `X` as the batch. The first call also makes the start."""
        if not hasattr(self, "_random"):
            self._random = check_random_state(self.random_state)
        if hasattr(self, "cluster_centers_"):
            X, centres, team = self._check_new(X)
            data = Dataset(X, as_rows(X), check_weights(sample_weight, X), X.dtype, team)
            if not np.array_equal(
                self._centres.astype(self.cluster_centers_.dtype), self.cluster_centers_
            ):
                self._centres = centres  # the user has moved them
        else:
            data = self._dataset(X, sample_weight)
            self._begin(data.shape[0])
            self._centres = self._start_on_sample(data, self._random)
        self._step(as_rows(data.matrix), data.weights, self._random, data.team)
        self.n_steps_ += 1
        return self._publish(data, mend=self.n_steps_ == 1)  # a later batch is not all the rows

    def _begin(self, count: int) -> None:
        self._batch_size = min(int(self.batch_size), count)
        size = int(self.init_size or 3 * self._batch_size)
        if self.init_size and size < self.n_clusters:
            warnings.warn(
                f"init_size={size} should be larger than n_clusters={self.n_clusters}. Setting it to "
                "min(3*n_clusters, n_samples)",
                RuntimeWarning,
                stacklevel=4,
            )
        self._init_size = min(size if size >= self.n_clusters else 3 * int(self.n_clusters), count)
        self._masses, self._unchecked, self.n_steps_ = np.zeros(self.n_clusters), 0, 0

    def _start_on_sample(self, data: Dataset, random: RandomState) -> Array:
        count, clusters = data.shape[0], int(self.n_clusters)
        if self._init_size < count:
            some = random.randint(0, count, self._init_size)
            if data.weights.size and np.count_nonzero(data.weights[some]) < clusters:
                some = np.flatnonzero(data.weights)  # too few of the sampled rows count
            data = data.subset(some)
        elif isinstance(data.rows, Chunks):
            data = data.subset(np.arange(count))
        backend = data.in_memory(clusters, default_trials(clusters))
        return starting_centres(self.init, data.matrix, backend, clusters, random)

    def _step(
        self, batch: Rows, weights: Array, random: RandomState, team: Team
    ) -> tuple[float, float]:
        """Move each centre to the mean of all the rows it has had. Return the error and the shift."""
        old, masses = self._centres, self._masses
        self._unchecked += self._batch_size
        check = not masses.all() or self._unchecked >= ROWS_BETWEEN_CHECKS * len(old)
        _, labels, _, error, _ = InMemory(batch, weights, len(old), 1, team).around(old)
        gains = np.bincount(labels, weights if weights.size else None, len(old))
        masses += gains
        rates = np.divide(gains, masses, out=np.zeros(len(old)), where=gains > 0)
        new = self._centres = old + rates[:, None] * (
            cluster_means(batch, weights, labels, len(old), team) - old
        )
        if check:
            self._unchecked, starving = 0, masses < min(self.reassignment_ratio, 1) * masses.max()
            able = np.flatnonzero(weights) if weights.size else np.arange(batch.shape[0])
            if starving.sum() > len(able) / 2:
                starving[masses.argsort()[len(able) // 2 :]] = False
            if starving.any():
                new[starving] = batch.take(random.choice(able, starving.sum(), replace=False))
                masses[starving] = masses[~starving].min()
        return error, float(((new - old) ** 2).sum()) if self.tol else 0.0

    def _publish(self, data: Dataset, mend: bool) -> Self:
        """Set the fitted attributes. To `mend` is to give a row of `data` to each centre that has none."""
        if self.compute_labels or mend:
            backend = data.backend(len(self._centres), 1)
            found = backend.around(self._rounded(data))
            if mend:
                before, found = found, without_empty(backend, found)
                moved = (found.centres != before.centres).any(axis=1)
                self._centres[moved] = found.centres[moved]
            if self.compute_labels:
                self.labels_, self.inertia_ = backend.labels_of(found), found.sse
        self.cluster_centers_ = self._centres.astype(data.dtype)
        return self

    def _rounded(self, data: Dataset) -> Array:
        return np.asarray(self._centres.astype(data.dtype), np.float64)


def _batch(X: Rows | Chunks, rows: Array, team: Team) -> Any:
    return dense_rows(X.take(rows)) if isinstance(X, Chunks) else subset(X, rows, team)
