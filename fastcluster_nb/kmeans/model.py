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
from .backends.clustering import Clustering
from .backends.in_memory import nearest_centres, nearest_to_unchecked
from .dataset import Dataset, check_enough_rows, dataset_to_fit, zero_rows
from .drivers.empty import has_empty, without_empty
from .geometries import EUCLIDEAN, Geometry, has_direction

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
        X, team = self._check_rows(X)
        rows, centres = self._geometry.rows(X, team), self._stored_centres(X.shape[1])
        labels = nearest_to_unchecked(rows, centres)
        if labels is None:
            labels = nearest_centres(rows, _finite(centres, team), team)
        return labels * has_direction(rows, team) if self._geometry.has_zero_rows else labels

    @row_by_row
    def transform(self, X: Any) -> Any:
        """Return each row's distance to each centre, by the model's metric."""
        X, centres, team = self._check_new(X)
        return self._geometry.distances(self._geometry.rows(X, team), centres, X.dtype, team)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X` around the fitted centres."""
        geometry = self._geometry
        if is_chunked(X) and geometry.streams:
            chunks = chunks_of(X, self.n_jobs, sample_weight, geometry.read)
            _, centres, team = self._check_new(np.zeros((1, chunks.shape[1])))
            data = Dataset(X, chunks, chunks.weights, chunks.dtype, team)
        else:
            X, centres, team = self._check_new(X)
            rows, weights = geometry.rows(X, team), check_weights(sample_weight, X)
            data = Dataset(X, rows, weights, X.dtype, team)
        inertia = geometry.inertia(data.backend(len(centres), 1).around(centres), data.weights)
        if geometry.has_zero_rows and (zeros := zero_rows(data)):
            inertia += zeros.weight / 2  # the other half of their distance
        return -inertia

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
        """Return new rows as a matrix, the centres in float64, and the threads."""
        X, team = self._check_rows(X)
        return X, _finite(self._stored_centres(X.shape[1]), team), team

    def _check_rows(self, X: Any) -> tuple[Any, Team]:
        if "cluster_centers_" not in vars(self):
            check_is_fitted(self, "cluster_centers_")
        team = team_for(self.n_jobs)
        return check_matrix(X, team, estimator=self, reset=False), team

    def _stored_centres(self, width: int) -> Array:
        """Users may edit `cluster_centers_` at any time, so nothing is ever kept of it."""
        centres = np.asarray(self.cluster_centers_)
        if centres.shape[1:] != (width,) or not centres.size:
            raise ValueError(f"cluster_centers_ must be finite rows of {width} features.")
        dtype = np.float32 if centres.dtype == np.float32 else np.float64
        return self._geometry.centres(np.require(centres, dtype, ["C", "A"]))

    def _keep(
        self,
        best: Clustering,
        backend: Backend,
        data: Dataset,
        *,
        mend: bool = False,
        by_nearest: bool = True,
    ) -> None:
        """Set the fitted attributes. To `mend` is to give a row to each centre that has none."""
        if has_empty(backend, best):
            best = without_empty(backend, best) if mend else best
            distinct = np.count_nonzero(backend.totals(best).hashes)
            if distinct < self.n_clusters:
                warnings.warn(
                    f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                    f"({self.n_clusters}). {self._why_too_few}",
                    ConvergenceWarning,
                    stacklevel=4,
                )
        centres, best = self._geometry.report(best, backend, data.dtype)
        self.cluster_centers_ = centres
        self.labels_ = backend.labels_of(best)
        self.inertia_ = self._geometry.inertia(best, data.weights)
        self.n_iter_ = best.iterations
        if data.zeros:
            self.inertia_ += data.zeros.weight
            if by_nearest:  # all centres tie
                self.labels_ *= data.zeros.directed


def _finite(centres: Array, team: Team) -> Array:
    centres = centres.astype(np.float64, copy=False)
    if largest_magnitude(centres, team) == np.inf:
        raise ValueError(f"cluster_centers_ must be finite rows of {centres.shape[1]} features.")
    return centres
