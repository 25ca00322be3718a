"""What the estimators that fit centres share."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..geometry.data.chunks import Chunks, Reader
from ..geometry.data.magnitude import largest_magnitude
from ..geometry.data.moments import mean_variance
from ..geometry.data.rows import Rows
from ..geometry.distance.pairwise import ROOT, all_distances
from ..inputs.chunking import chunks_of, chunks_to_fit, is_chunked, read_rows, row_by_row
from ..inputs.estimator import COUNT, N_JOBS, Clusterer
from ..inputs.sklearn_private import Interval, StrOptions
from ..inputs.validation import as_rows, check_matrix, check_weights, is_dask, team_for, unit_rows
from ..runtime.arrays import Array
from ..runtime.sampling import random_rows
from ..runtime.threads import Team
from .backends.backend import Space
from .backends.chunked import space_over
from .backends.clustering import Clustering
from .backends.in_memory import nearest_centres
from .seed.plus_plus import plus_plus
from .seed.rounds import seeds_by_rounds, weighted_rows

#: The constraints on the arguments that they all have.
SHARED_ARGUMENTS: dict[str, list[Any]] = {
    "n_clusters": [COUNT],
    "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
    "max_iter": [COUNT],
    "tol": [Interval(Real, 0, None, closed="left")],
    "verbose": ["verbose"],
    "random_state": ["random_state"],
    "n_jobs": N_JOBS,
}
RUNS = [StrOptions({"auto"}), COUNT]
#: Arguments of scikit-learn's that are checked and have no effect.
INERT_ARGUMENTS: dict[str, list[Any]] = {
    "copy_x": ["boolean"],
    "algorithm": [StrOptions({"lloyd", "elkan"})],
}


def check_enough_rows(X: Any, n_clusters: int) -> None:
    if X.shape[0] < n_clusters:
        raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={n_clusters}.")


def _read_directions(block: Any, team: Team, name: str) -> Any:
    return unit_rows(read_rows(block, team, name), team, name)


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    _why_too_few = "Possibly due to duplicate points in X."

    _unused_by_predict = ("labels_",)

    def _prepare(
        self, X: Any, sample_weight: Any, in_chunks: bool = False
    ) -> tuple[Any, Any, Array, Team]:
        """Check what is to be fitted. Return it as a matrix and as rows, or twice as `Chunks`."""
        team = team_for(self.n_jobs)
        if in_chunks:
            X = chunks_to_fit(X, self, sample_weight, self._reader)
        else:
            X = check_matrix(X, team, estimator=self)
        check_enough_rows(X, self.n_clusters)
        if in_chunks:
            return X, X, X.weights, team
        return X, self._rows(X, team), check_weights(sample_weight, X), team

    def _tolerance(self, rows: Rows | Chunks, team: Team) -> float:
        return float(self.tol * mean_variance(rows, team)) if self.tol else 0.0

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows of `X` and return their labels."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Cluster the rows of `X` and return their distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @row_by_row
    def predict(self, X: Any) -> Array:
        """Return each row's nearest centre."""
        X, centres, team = self._check_new(X)
        return nearest_centres(self._rows(X, team), centres, team)

    @row_by_row
    def transform(self, X: Any) -> Any:
        """Return each row's Euclidean or cosine distance to each centre."""
        X, centres, team = self._check_new(X)
        return all_distances(
            self._rows(X, team), centres, team, 0.5 if self._spherical else ROOT, X.dtype
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X` around the fitted centres."""
        if is_chunked(X):
            rows: Any = chunks_of(X, self.n_jobs, sample_weight, self._reader)
            _, centres, team = self._check_new(np.zeros((1, rows.shape[1])))
            weights = rows.weights
        else:
            X, centres, team = self._check_new(X)
            rows, weights = self._rows(X, team), check_weights(sample_weight, X)
        return -self._inertia(space_over(rows, weights, len(centres), 1, team).around(centres).sse)

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels would take the data or the cluster with them; `predict` gives them again."""
        return {name: value for name, value in super().__getstate__().items() if not is_dask(value)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _spherical(self) -> bool:
        return False

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _inertia(self, sse: float) -> float:
        return sse / 2 if self._spherical else sse  # on unit vectors, 1 - cos is half the square

    def _rows(self, X: Any, team: Team, name: str = "X") -> Rows:
        return unit_rows(as_rows(X), team, name) if self._spherical else as_rows(X)

    @property
    def _reader(self) -> Reader:
        return _read_directions if self._spherical else read_rows

    def _check_new(self, X: Any) -> tuple[Any, Array, Team]:
        check_is_fitted(self, "cluster_centers_")
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=self, reset=False)
        centres = np.ascontiguousarray(self.cluster_centers_, np.float64)
        if (
            centres.shape[1:] != X.shape[1:]
            or not centres.size
            or largest_magnitude(centres, team) == np.inf
        ):
            raise ValueError(f"cluster_centers_ must be finite rows of {X.shape[1]} features.")
        return X, centres, team

    def _runs(self, random_starts: int) -> int:
        given = not (isinstance(self.init, str) or callable(self.init))
        if self.n_init == "auto":
            return 1 if given or self.init == "k-means++" else random_starts
        if given and self.n_init != 1:
            warnings.warn(
                "Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}.",
                RuntimeWarning,
                stacklevel=4,
            )
        return 1 if given else int(self.n_init)

    def _start(
        self, X: Any, space: Space, random: RandomState, clusters: int, quiet: bool = False
    ) -> Array:
        """Return the float64 centres that one run starts from."""
        if not isinstance(self.init, str):
            given = (
                self.init(X, clusters, random_state=random) if callable(self.init) else self.init
            )
            return self._check_start(given, (clusters, space.X.shape[1]), space.team)
        if self.init == "k-means++" and is_dask(X):
            return seeds_by_rounds(space, clusters, self._spherical, random)
        if self.init == "k-means++":
            return plus_plus(space, clusters, random, bool(self.verbose) and not quiet)
        if is_dask(space.weights):
            return weighted_rows(space, clusters, random)
        return np.asarray(
            space.X.take(random_rows(space.X.shape[0], space.weights, clusters, random))
        )

    def _check_start(self, given: Any, shape: tuple[int, int], team: Team) -> Array:
        centres = check_matrix(given, team, reset=False, name="init")
        for found, wanted, what in zip(
            centres.shape,
            shape,
            ("clusters", "features of the data"),
            strict=True,
        ):
            if found != wanted:
                raise ValueError(
                    f"The shape of the initial centers {centres.shape} does not match the number of "
                    f"{what} {wanted}."
                )
        return self._rows(centres, team, "init").take(np.arange(shape[0]))

    def _keep(self, best: Clustering, space: Space, dtype: np.dtype) -> None:
        distinct = _distinct_clusters(best, space)
        if distinct < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                f"({self.n_clusters}). {self._why_too_few}",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.cluster_centers_ = best.centres.astype(dtype)
        self.labels_ = space.labels_of(best)
        self.inertia_ = self._inertia(best.sse)
        self.n_iter_ = best.iterations


def _distinct_clusters(found: Clustering, space: Space) -> int:
    clusters = len(found.centres)
    if found.labels is not None:  # a sample usually shows them all
        sample = found.labels[:: 1 + len(found.labels) // (64 * clusters)]
        if np.bincount(sample, minlength=clusters).all():
            return clusters
    return int(np.count_nonzero(space.totals(found).hashes))
