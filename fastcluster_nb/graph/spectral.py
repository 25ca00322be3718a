"""`SpectralClustering`: clusters in the eigenvectors of a graph's Laplacian."""

import warnings
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import KERNEL_PARAMS, pairwise_kernels
from sklearn.utils import check_random_state, check_symmetric

from ..inputs.blas import one_blas_thread
from ..inputs.estimator import COUNT, N_JOBS, RECALL, Clusterer
from ..inputs.metrics import Metric
from ..inputs.sklearn_private import Interval, StrOptions, fit_context, rounding_of_spectra
from ..inputs.validation import team_for
from ..kmeans.estimator import KMeans
from ..neighbours.functions import check_points, find_neighbours
from ..runtime.arrays import Array
from ..runtime.memory import fits
from ..runtime.threads import Team
from .engine.spectrum import Spectrum, of_graph, of_matrix
from .engine.weighted import from_matrix

NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
#: The error of an eigenvector that `eigen_tol="auto"` allows.
USUAL_TOLERANCE = 1e-3


class SpectralClustering(Clusterer):
    """Clusters of any shape, from the eigenvectors of a graph's normalised Laplacian.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    eigen_solver : {"arpack", "lobpcg", "amg"}, optional
        This has no effect: the solver is chosen from the graph.
    n_components : int, optional
        The eigenvectors to use. By default `n_clusters`.
    random_state : int or RandomState, optional
        Seeds the solver, the assignment of labels and an approximate search.
    n_init : int, default=10
        The runs of k-means, if that assigns the labels.
    gamma : float, default=1.0
        The coefficient of the "rbf", "poly", "sigmoid", "laplacian" and "chi2" kernels.
    affinity : str or callable, default="rbf"
        "nearest_neighbors" links each row to its nearest, and is the choice for many rows.
        "precomputed" takes `X` as the weights, and "precomputed_nearest_neighbors" as distances, dense
        or sparse. Any other name or a function is a kernel of scikit-learn's `pairwise_kernels`.
    n_neighbors : int, default=10
        The rows that each links to, itself included.
    eigen_tol : float or "auto", default="auto"
        About how far an eigenvector of length one may be off; "auto" is 0.001.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
        How eigenvectors become labels. "cluster_qr" needs no iteration, and is the quickest.
    degree : float, default=3
        The degree of the "poly" kernel.
    coef0 : float, default=1
        The constant of the "poly" and "sigmoid" kernels.
    kernel_params : dict, optional
        The arguments of a kernel that is a function.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.
        A dense matrix is factored on BLAS's own threads; for a sparse one, those are held to one.
    verbose : bool, default=False
        Show progress.
    recall : float, default=1.0
        Below 1, "nearest_neighbors" come from `approximate_neighbors`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster.
    affinity_matrix_ : ndarray or sparse matrix of shape (n_samples, n_samples)
        The graph's weights.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if `X` has column names that are all strings.

    See Also
    --------
    GraphClustering : Cuts the neighbour graph without a given number of clusters, and can predict.

    Notes
    -----
    On a sparse graph, memory grows as ``n_samples * n_components`` and time as that times
    `n_components`. A kernel takes two matrices of all pairs, and time that is cubic in `n_samples`.

    If the graph has more pieces than `n_components`, the largest pieces get the eigenvectors.

    References
    ----------
    U. von Luxburg, "A tutorial on spectral clustering", Statistics and Computing 17, 2007.

    A. V. Knyazev, "Toward the optimal preconditioned eigensolver: locally optimal block preconditioned
    conjugate gradient method", SIAM Journal on Scientific Computing 23, 2001.

    Examples
    --------
    >>> from fastcluster_nb import SpectralClustering
    >>> labels = SpectralClustering(2, random_state=0).fit_predict([[0], [1], [4], [5]])
    >>> (labels == labels[0]).tolist()
    [True, True, False, False]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT],
        "eigen_solver": [StrOptions({"arpack", "lobpcg", "amg"}), None],
        "n_components": [COUNT, None],
        "random_state": ["random_state"],
        "n_init": [COUNT],
        "gamma": [NOT_NEGATIVE],
        "affinity": [
            StrOptions(
                {
                    *KERNEL_PARAMS,
                    "nearest_neighbors",
                    "precomputed",
                    "precomputed_nearest_neighbors",
                }
            ),
            callable,
        ],
        "n_neighbors": [COUNT],
        "eigen_tol": [NOT_NEGATIVE, StrOptions({"auto"})],
        "assign_labels": [StrOptions({"kmeans", "discretize", "cluster_qr"})],
        "degree": [NOT_NEGATIVE],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "kernel_params": [dict, None],
        "n_jobs": N_JOBS,
        "verbose": ["verbose"],
        "recall": [RECALL],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float = 1.0,
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: float | str = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        recall: float = 1.0,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.recall = recall

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of `X`, or the nodes of the graph that it is. `y` is ignored."""
        team, state = team_for(self.n_jobs, self.verbose), check_random_state(self.random_state)
        recall = self.recall if self.affinity == "nearest_neighbors" else 1
        X, seed = Metric("euclidean").check(X, team, recall, estimator=self), state.randint(2**31)
        wanted = int(self.n_components or self.n_clusters)
        if X.shape[0] < (least := max(2, wanted, self.n_clusters)):
            raise ValueError(
                f"Found array with {X.shape[0]} sample(s), while a minimum of {least} is required."
            )
        if self.affinity in ("nearest_neighbors", "precomputed_nearest_neighbors"):
            self.affinity_matrix_ = weights = self._links(X, recall, seed, team)
        elif self.affinity == "precomputed":
            self.affinity_matrix_, weights = X, check_symmetric(X)
        else:
            self.affinity_matrix_ = self._kernel(X)
            weights = (
                check_symmetric(self.affinity_matrix_)
                if callable(self.affinity)
                else self.affinity_matrix_
            )
        spectrum = self._spectrum(weights, wanted, seed, team)
        if not spectrum.is_connected:
            message = "Graph is not fully connected, spectral embedding may not work as expected."
            warnings.warn(message, stacklevel=3)
        if not spectrum.has_converged:
            message = "The eigenvectors did not reach eigen_tol, so the labels may be off."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.labels_ = self._labels(spectrum.vectors, state)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.affinity in ("precomputed", "precomputed_nearest_neighbors")
        return tags

    def _links(self, X: Any, recall: float, seed: int, team: Team) -> Any:
        metric = Metric("euclidean" if self.affinity == "nearest_neighbors" else "precomputed")
        k, count = int(self.n_neighbors), X.shape[0]
        X = check_points(X, metric, k, "n_neighbors", team, recall)
        rows = find_neighbours(X, X, metric, k, team, recall, seed).rows
        if rows.min() < 0:
            raise ValueError(
                f"{k} neighbors per samples are required, but some rows of X store fewer."
            )
        parts = np.full(rows.size, 0.5), np.sort(rows).reshape(-1), np.arange(count + 1) * k
        one_way = scipy.sparse.csr_matrix(parts, (count, count))
        return one_way + one_way.T

    def _kernel(self, X: Any) -> Array:
        _check_room(X.shape[0], matrices=2)
        params = dict(self.kernel_params or {})
        if not callable(self.affinity):
            params |= {"gamma": self.gamma, "degree": self.degree, "coef0": self.coef0}
        X = X.astype(np.float64, copy=False)
        return np.asarray(pairwise_kernels(X, metric=self.affinity, filter_params=True, **params))

    def _spectrum(self, weights: Any, wanted: int, seed: int, team: Team) -> Spectrum:
        tolerance = USUAL_TOLERANCE if self.eigen_tol == "auto" else float(self.eigen_tol)
        settings, sparse = (
            (wanted, tolerance, np.random.default_rng(seed), team),
            scipy.sparse.issparse(weights),
        )
        if sparse and weights.data.min(initial=0) >= 0:
            with one_blas_thread():
                return of_graph(from_matrix(weights), *settings)
        _check_room(weights.shape[0], matrices=1 + sparse)
        return of_matrix(weights.toarray() if sparse else weights, *settings)

    def _labels(self, vectors: Array, state: Any) -> Array:
        # Faint links make huge vectors, and heavy links tiny ones. A power of two changes no digit.
        vectors = np.ldexp(vectors, -np.frexp(abs(vectors).max())[1])
        if self.assign_labels == "kmeans":
            model = KMeans(
                self.n_clusters, n_init=self.n_init, random_state=state, n_jobs=self.n_jobs
            )
            return np.asarray(model.fit(vectors).labels_)
        cluster_qr, discretize = rounding_of_spectra()
        if self.assign_labels == "cluster_qr":
            with one_blas_thread():
                return np.asarray(cluster_qr(vectors))
        vectors[~vectors.any(axis=1), 0] = vectors[
            :, 0
        ].max()  # a row at the origin has no direction
        return np.asarray(discretize(vectors, random_state=state))


def _check_room(count: int, matrices: int) -> None:
    if not fits(needed := 8 * matrices * count**2):
        raise MemoryError(
            f"The affinities of all pairs of {count:,} rows need {needed / 1e9:,.1f} GB. "
            "affinity='nearest_neighbors' takes linear memory."
        )
