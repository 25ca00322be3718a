"""What the estimators that fit centres share."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..geometry.data.magnitude import largest_magnitude
from ..inputs.chunking import chunks_of, is_chunked, row_by_row
from ..inputs.estimator import COUNT, N_JOBS, Clusterer
from ..inputs.sklearn_private import Interval, StrOptions
from ..inputs.validation import check_matrix, check_weights, is_dask, team_for
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .backends.backend import Backend
from .backends.chunked import backend_for
from .backends.clustering import Clustering
from .backends.in_memory import nearest_centres
from .dataset import Dataset, check_enough_rows, dataset_to_fit
from .geometries import EUCLIDEAN, Geometry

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


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    _why_too_few = "Possibly due to duplicate points in X."

    _unused_by_predict = ("labels_",)

    def _dataset(self, X: Any, sample_weight: Any, in_chunks: bool = False) -> Dataset:
        team, geometry = team_for(self.n_jobs, self.verbose), self._geometry
        data = dataset_to_fit(
            X, sample_weight, team, estimator=self, geometry=geometry, in_chunks=in_chunks
        )
        check_enough_rows(data, self.n_clusters)
        return data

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
        return nearest_centres(self._geometry.rows(X, team), centres, team)

    @row_by_row
    def transform(self, X: Any) -> Any:
        """Return each row's Euclidean or cosine distance to each centre."""
        X, centres, team = self._check_new(X)
        return self._geometry.distances(self._geometry.rows(X, team), centres, X.dtype, team)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X` around the fitted centres."""
        if is_chunked(X):
            rows: Any = chunks_of(X, self.n_jobs, sample_weight, self._geometry.read)
            _, centres, team = self._check_new(np.zeros((1, rows.shape[1])))
            weights = rows.weights
        else:
            X, centres, team = self._check_new(X)
            rows, weights = self._geometry.rows(X, team), check_weights(sample_weight, X)
        found = backend_for(rows, weights, len(centres), 1, team).around(centres)
        return -self._geometry.inertia(found.sse)

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels would take the data or the cluster with them; `predict` gives them again."""
        return {name: value for name, value in super().__getstate__().items() if not is_dask(value)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _geometry(self) -> Geometry:
        return EUCLIDEAN

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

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

    def _keep(self, best: Clustering, backend: Backend, dtype: np.dtype) -> None:
        distinct = _distinct_clusters(best, backend)
        if distinct < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                f"({self.n_clusters}). {self._why_too_few}",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.cluster_centers_ = best.centres.astype(dtype)
        self.labels_ = backend.labels_of(best)
        self.inertia_ = self._geometry.inertia(best.sse)
        self.n_iter_ = best.iterations


def _distinct_clusters(found: Clustering, backend: Backend) -> int:
    clusters = len(found.centres)
    if found.labels is not None:  # a sample usually shows them all
        sample = found.labels[:: 1 + len(found.labels) // (64 * clusters)]
        if np.bincount(sample, minlength=clusters).all():
            return clusters
    return int(np.count_nonzero(backend.totals(found).hashes))
