"""What the estimators that fit centres share."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..base import COUNT, N_JOBS, Clusterer
from ..geometry.pairwise import ROOT, all_distances
from ..geometry.rows import Rows
from ..geometry.summaries import largest_magnitude, mean_variance
from ..runtime.arrays import Array
from ..runtime.threads import Team
from ..validation import as_rows, check_matrix, check_weights, team_for, unit_rows
from .lloyd import Clustering, around
from .search import Search, nearest_centres
from .seeding import choose_seeds, default_trials, random_rows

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


class CentreModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
    _why_too_few = "Possibly due to duplicate points in X."

    def _prepare(self, X: Any, sample_weight: Any) -> tuple[Any, Rows, Array, Team]:
        """Check what is to be fitted."""
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=self)
        check_enough_rows(X, self.n_clusters)
        return X, self._rows(X, team), check_weights(sample_weight, X), team

    def _tolerance(self, rows: Rows, team: Team) -> float:
        return float(self.tol * mean_variance(rows, team)) if self.tol else 0.0

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Cluster the rows of `X` and return their labels."""
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Cluster the rows of `X` and return their distances to the centres."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """Return each row's nearest centre."""
        X, centres, team = self._check_new(X)
        return nearest_centres(self._rows(X, team), centres, team)

    def transform(self, X: Any) -> Any:
        """Return each row's Euclidean or cosine distance to each centre."""
        X, centres, team = self._check_new(X)
        return all_distances(
            self._rows(X, team), centres, team, 0.5 if self._spherical else ROOT, X.dtype
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the inertia of `X` around the fitted centres."""
        X, centres, team = self._check_new(X)
        weights, rows = check_weights(sample_weight, X), self._rows(X, team)
        return -self._inertia(around(rows, weights, centres, team).sse)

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
        self,
        X: Any,
        search: Search,
        weights: Array,
        random: RandomState,
        clusters: int,
        quiet: bool = False,
    ) -> Array:
        """Return the float64 centres that one run starts from."""
        if not isinstance(self.init, str):
            given = (
                self.init(X, clusters, random_state=random) if callable(self.init) else self.init
            )
            return self._check_start(given, (clusters, X.shape[1]), search.team)
        if self.init == "k-means++":
            seeds = choose_seeds(
                search,
                weights,
                clusters,
                default_trials(clusters),
                random,
                bool(self.verbose) and not quiet,
            )
            return search.X.take(seeds)
        return search.X.take(random_rows(search.X.shape[0], weights, clusters, random))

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

    def _keep(self, best: Clustering, dtype: np.dtype) -> None:
        for step in (
            1 + len(best.labels) // (64 * len(best.centres)),
            1,
        ):  # a sample usually shows all
            distinct = np.count_nonzero(np.bincount(best.labels[::step]))
            if distinct == self.n_clusters:
                break
        if distinct < self.n_clusters:
            warnings.warn(
                f"Number of distinct clusters ({distinct}) found smaller than n_clusters "
                f"({self.n_clusters}). {self._why_too_few}",
                ConvergenceWarning,
                stacklevel=4,
            )
        self.cluster_centers_ = best.centres.astype(dtype)
        self.labels_ = best.labels
        self.inertia_ = self._inertia(best.sse)
        self.n_iter_ = best.iterations
