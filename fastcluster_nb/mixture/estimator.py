"""`GaussianMixture`: its parameters, its fit, and the probabilities and densities that it gives."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..geometry.data.chunks import Chunk
from ..geometry.data.rows import SparseRows, dense_rows
from ..inputs.chunking import chunks_of, is_chunked, row_by_row
from ..inputs.estimator import COUNT, N_JOBS, Estimator, Kept
from ..inputs.sklearn_private import Interval, StrOptions, fit_context
from ..inputs.validation import MOST_ROWS, check_matrix, require_dense, team_for
from ..kmeans.dataset import Dataset, dataset_to_fit
from ..kmeans.estimator import KMeans
from ..runtime.arrays import Array
from ..runtime.memory import available_bytes, fits
from .engine.covariances import FORMS, Form
from .engine.densities import Components, answer
from .engine.em import Mixture, Run, components, iterate
from .engine.moments import Sample
from .starts import INIT_PARAMS, Given, Starts, check_given

#: A fit holds about this many arrays of a matrix for each component.
MATRIX_COPIES = 12
_NOT_NEGATIVE = Interval(Real, 0, None, closed="left")


class GaussianMixture(DensityMixin, Estimator):
    """A mixture of Gaussian distributions, fitted by expectation-maximisation.

    Parameters
    ----------
    n_components : int, default=1
        The number of Gaussians.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A covariance matrix for each component, one matrix for all, a variance for each feature of
        each component, or one variance for each component.
    tol : float, default=1e-3
        A run stops when the mean log likelihood changes by less than this.
    reg_covar : float, default=1e-6
        Added to every variance, so that no component collapses onto a point or a plane.
    max_iter : int, default=100
        The most iterations in a run.
    n_init : int, default=1
        Runs, of which the likeliest is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data"}, default="kmeans"
        What the components start from: the clusters of k-means, its seeds, random shares of every
        row, or one random row each.
    weights_init : array-like of shape (n_components,), optional
        Starting weights, which add up to one, in place of those from `init_params`.
    means_init : array-like of shape (n_components, n_features), optional
        Starting means, in place of those from `init_params`.
    precisions_init : array-like, optional
        Starting inverse covariances, in the shape of `covariances_`.
    random_state : int, RandomState or None
        Seeds the start and `sample`. The same value gives scikit-learn's result on float64 data.
    warm_start : bool, default=False
        Go on from the last fit, in one run.
    verbose : int, default=0
        If not zero, show progress bars.
    verbose_interval : int, default=10
        Has no effect: the bar shows every iteration.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        Each component's share of the rows.
    means_ : ndarray of shape (n_components, n_features)
        Each component's centre.
    covariances_ : ndarray
        Of shape (n_components, n_features, n_features) for "full", (n_features, n_features) for
        "tied", (n_components, n_features) for "diag" and (n_components,) for "spherical".
    precisions_ : ndarray
        The inverse covariances, in the same shape.
    precisions_cholesky_ : ndarray
        Upper triangular U for which `U @ U.T` is the precision; for variances, its square root.
    converged_ : bool
        Whether the best run stopped because of `tol`.
    n_iter_ : int
        The iterations of the best run.
    lower_bound_ : float
        The mean log likelihood of the rows before the best run's last iteration.
    lower_bounds_ : list of float
        The same before each of its iterations.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The column names, if `X` has names that are all strings.

    See Also
    --------
    KMeans : Round clusters with hard borders, many times faster.
    FuzzyCMeans : Soft memberships without a model of the density.

    Notes
    -----
    With n rows, d features and k components, an iteration takes time in proportion to n k d² for
    "full", n (k d + d²) for "tied" and n k d otherwise. It is one pass over the rows and keeps
    nothing for each row, so a memory-mapped file or a Dask array may be larger than memory.
    Arithmetic is float64 on differences from the means, whatever the type of `X`.

    References
    ----------
    Dempster, Laird and Rubin, "Maximum likelihood from incomplete data via the EM algorithm",
    Journal of the Royal Statistical Society B 39, 1977.

    Examples
    --------
    >>> from fastcluster_nb import GaussianMixture
    >>> model = GaussianMixture(2, random_state=0).fit([[0], [2], [100], [104]])
    >>> sorted(model.means_.ravel().tolist())
    [1.0, 102.0]
    >>> model.predict_proba([[3]]).max().item()
    1.0
    """

    _derived = ("_components",)
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [COUNT],
        "covariance_type": [StrOptions(set(FORMS))],
        "tol": [_NOT_NEGATIVE],
        "reg_covar": [_NOT_NEGATIVE],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "n_init": [COUNT],
        "init_params": [StrOptions(INIT_PARAMS)],
        "weights_init": ["array-like", None],
        "means_init": ["array-like", None],
        "precisions_init": ["array-like", None],
        "random_state": ["random_state"],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
        "verbose_interval": [COUNT],
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the rows of an array, frame, memmap or Dask array. `y` is ignored."""
        data, form, count = self._dataset(X), self._form, int(self.n_components)
        assert not isinstance(data.rows, SparseRows)
        given = Given(self.weights_init, self.means_init, self.precisions_init)
        given = check_given(given, self.covariance_type, count, data.shape[1])
        sample = Sample(data.rows, float(self.reg_covar), data.team)
        random = check_random_state(self.random_state)

        def run_from(start: Mixture, bound: float = -math.inf) -> Run:
            steps = data.team.steps("EM", range(self.max_iter))
            return iterate(sample, form, start, bound, steps, self.tol)

        if self.warm_start and hasattr(self, "converged_"):
            weights, means, factors = self._parameters(data.shape[1])
            best = run_from(Mixture(weights, means, self.covariances_, factors), self.lower_bound_)
        else:
            kmeans = KMeans(count, random_state=random, verbose=self.verbose, n_jobs=self.n_jobs)
            starts = Starts(self.init_params, given, form, data, sample, kmeans, random)
            runs = (run_from(starts.draw()) for _ in range(self.n_init))
            best = max(runs, key=lambda run: run.bounds[-1:])
        self._keep(best, data.dtype)
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit the rows of `X`, and return each one's likeliest component. `y` is ignored."""
        return self.fit(X).predict(X)

    @row_by_row
    def predict(self, X: Any) -> Array:
        """Return each row's likeliest component; the first, in a tie."""
        return self._answer(X, "labels")

    @row_by_row
    def predict_proba(self, X: Any) -> Array:
        """Return the probability that each component made each row. A row's add up to one."""
        return self._answer(X, "shares")

    @row_by_row
    def score_samples(self, X: Any) -> Array:
        """Return the logarithm of the mixture's density at each row."""
        return self._answer(X, "scores")

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`. `y` is ignored."""
        return self._mean_score(X, dtype=None)[0]

    def aic(self, X: Any) -> float:
        """Return Akaike's information criterion on `X`. Lower is better."""
        score, count = self._mean_score(X)
        return -2 * score * count + 2 * self._n_parameters()

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion on `X`, which favours fewer components than `aic`."""
        score, count = self._mean_score(X)
        return -2 * score * count + math.log(count) * self._n_parameters()

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the mixture.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The rows, in the order of their components.
        y : ndarray of shape (n_samples,)
            The component that each came from.
        """
        check_is_fitted(self, "means_")
        if not 1 <= n_samples <= MOST_ROWS:
            raise ValueError(
                f"Invalid value for 'n_samples': {n_samples}. The sampling requires at least one "
                f"sample, and at most {MOST_ROWS:,}."
            )
        random, weights = check_random_state(self.random_state), np.asarray(self.weights_, float)
        sizes = random.multinomial(n_samples, weights / weights.sum())
        stack = self._form.stacked(np.asarray(self.covariances_), *np.shape(self.means_))
        parts = zip(
            self.means_, np.broadcast_to(stack, (len(sizes), *stack.shape[1:])), sizes, strict=True
        )
        rows = np.vstack([self._form.draw(*part, random) for part in parts])
        return rows, np.repeat(np.arange(len(sizes)), sizes)

    @property
    def _form(self) -> Form:
        return FORMS[self.covariance_type]

    @property
    def _n_features_out(self) -> int:
        return len(self.means_)

    def _n_parameters(self) -> int:
        count, width = np.shape(self.means_)
        return self._form.free_values(count, width) + count * width + count - 1

    def _dataset(self, X: Any) -> Dataset:
        require_dense(X, self)
        team = team_for(self.n_jobs, self.verbose)
        data = dataset_to_fit(X, None, team, estimator=self, in_chunks=is_chunked(X))
        count, width = data.shape
        if count < 2:
            raise ValueError(
                f"Found array with 1 sample(s) (shape={data.shape}) while a minimum of 2 is required "
                "by GaussianMixture."
            )
        if count < self.n_components:
            raise ValueError(
                f"Expected n_samples >= n_components but got n_components = {self.n_components}, "
                f"n_samples = {count}"
            )
        size = 8 * MATRIX_COPIES * math.prod(self._form.shape(int(self.n_components), width))
        if not fits(size):
            raise MemoryError(
                f"Covariance matrices of {width:,} features need {size / 1e9:,.1f} GB, and "
                f"{available_bytes() / 1e9:,.1f} GB is available. Use covariance_type='diag'."
            )
        return data

    def _keep(self, run: Run, dtype: np.dtype) -> None:
        if self.max_iter and not run.converged:
            warnings.warn(
                "Best performing initialization did not converge. Try different init parameters, "
                "or increase max_iter, tol, or check for degenerate data.",
                ConvergenceWarning,
                stacklevel=4,
            )
        parts = (np.array(part, dtype, order="C") for part in run.mixture)
        self.weights_, self.means_, self.covariances_, self.precisions_cholesky_ = parts
        self.precisions_ = self._form.precisions(run.mixture.factors).astype(dtype)
        self._components = Kept()
        self.converged_, self.n_iter_ = run.converged, len(run.bounds)
        self.lower_bounds_, self.lower_bound_ = run.bounds, [-math.inf, *run.bounds][-1]

    def _parameters(self, width: int) -> tuple[Array, Array, Array]:
        """Return the weights, means and upper factors in float64. Users set them too, in any form."""
        count = len(self.weights_)
        shapes = {
            "weights_": (count,),
            "means_": (count, width),
            "precisions_cholesky_": self._form.shape(count, width),
        }
        parts = [np.asarray(getattr(self, name), np.float64) for name in shapes]
        for (name, shape), part in zip(shapes.items(), parts, strict=True):
            if part.shape != shape or not count or not np.isfinite(part).all():
                raise ValueError(
                    f"{name} must be finite and of shape {shape} for {width} features and "
                    f"covariance_type={self.covariance_type!r}, but has shape {part.shape}."
                )
        weights, means, factors = parts
        if self._form.matrices and factors.any(where=np.tri(width, k=-1, dtype=bool)):
            factors = self._form.factors_of_precisions(self._form.precisions(factors))
        return weights, means, factors

    def _answer(self, X: Any, wanted: str) -> Array:
        X, model = self._check_new(X)
        dtype = X.dtype if np.asarray(self.means_).dtype == np.float32 else np.dtype(np.float64)
        return answer(dense_rows(X), model, wanted, dtype, team_for(self.n_jobs, self.verbose))

    def _check_new(self, X: Any) -> tuple[Array, Components]:
        check_is_fitted(self, "means_")
        require_dense(X, self)
        X = check_matrix(X, team_for(self.n_jobs), estimator=self, reset=False)
        width = X.shape[1]
        return X, Kept.of(self, "_components").get(
            lambda: components(self._form, *self._parameters(width)),
            key=(width, self.covariance_type, self._fingerprint()),
        )

    def _fingerprint(self) -> list[Any]:
        """Return a value that changes with the parameters, even if a user edits them in place."""
        factors = np.asarray(self.precisions_cholesky_)
        shape = factors.shape
        if self._form.matrices and factors.ndim > 1:
            # Too large to copy at each call. A row is in one feature's unit, so a sum hides no edit.
            uneven = np.sqrt(np.arange(2, 2 + shape[-1], dtype=np.result_type(factors, np.float32)))
            with np.errstate(all="ignore"):
                factors = factors @ uneven
        parts = map(np.asarray, (self.weights_, self.means_, factors))
        return [shape, *((part.shape, part.tobytes()) for part in parts)]

    def _mean_score(self, X: Any, dtype: Any = np.float64) -> tuple[float, int]:
        """Return the mean of `score_samples`, and the number of rows."""
        if not is_chunked(X):
            scores = self.score_samples(X)
            return float(scores.mean(dtype=dtype)), len(scores)
        chunks = chunks_of(X, self.n_jobs)
        count, width = chunks.shape
        model = self._check_new(np.zeros((1, width)))[1]
        return chunks.fold(_chunk_log_likelihood, math.fsum, model) / count, count


def _chunk_log_likelihood(chunk: Chunk, model: Components) -> float:
    return float(answer(chunk.X, model, "scores", np.dtype(float), chunk.team).sum())
