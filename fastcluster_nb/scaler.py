"""`Scaler`."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, _fit_context
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted

from .base import N_JOBS
from .geometry.summaries import BLOCK, column_moments
from .runtime.arrays import Array, ceil_div
from .validation import check_matrix, require_dense, team_for


class Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Put features on a common scale: `(X - offset_) / scale_`. A constant feature becomes zero.

    Parameters
    ----------
    method : {"zscore", "minmax", "mean"}, default="zscore"
        Mean 0 and standard deviation 1; a range from 0 to 1; or mean 0 and a range of width 1.
    with_mean : bool, default=True
        If false, columns are only divided, so zeros stay zeros and constants stay as they are.
    n_jobs : int, optional
        As for `KMeans`.

    Attributes
    ----------
    offset_, scale_ : ndarray of shape (n_features,)
    n_features_in_, feature_names_in_
        As for `KMeans`.

    Examples
    --------
    >>> from fastcluster_nb import Scaler
    >>> Scaler("minmax").fit_transform([[2, 7], [6, 7], [3, 7]]).tolist()
    [[0.0, 0.0], [1.0, 0.0], [0.25, 0.0]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "method": [StrOptions({"zscore", "minmax", "mean"})],
        "with_mean": ["boolean"],
        "n_jobs": N_JOBS,
    }

    def __init__(
        self, method: str = "zscore", *, with_mean: bool = True, n_jobs: int | None = None
    ) -> None:
        self.method = method
        self.with_mean = with_mean
        self.n_jobs = n_jobs

    @_fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure each column of a dense `X`. `y` is ignored."""
        X = check_matrix(X, team_for(self.n_jobs), estimator=self)
        require_dense(X, self)
        offsets, scales = column_moments(X)
        if self.method != "zscore":
            lows = X.min(axis=0).astype(np.float64)
            offsets, scales = lows if self.method == "minmax" else offsets, X.max(axis=0) - lows
        self.offset_, self.scale_ = offsets * self.with_mean, np.where(scales > 0, scales, 1)
        return self

    def transform(self, X: Any) -> Any:
        return self._apply(X, self, lambda rows: (rows - self.offset_) / self.scale_)

    def inverse_transform(self, X: Any) -> Any:
        """Return scaled rows, such as `cluster_centers_`, in the original units."""
        return self._apply(X, None, lambda rows: rows * self.scale_ + self.offset_)

    def _apply(self, X: Any, estimator: Any, change: Callable[[Array], Array]) -> Array:
        check_is_fitted(self, "scale_")
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=estimator, reset=False)
        require_dense(X, self)
        if X.shape[1] != len(self.scale_):
            raise ValueError(
                f"X has {X.shape[1]} features, but Scaler is expecting {len(self.scale_)}."
            )
        out, step = np.empty(X.shape, X.dtype), 1 + BLOCK // X.shape[1]

        def convert(first: int, last: int) -> None:
            for at in range(first * step, last * step, step):
                out[at : at + step] = change(X[at : at + step])

        team.run(convert, ceil_div(len(X), step), 2 * X.size)
        return out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
