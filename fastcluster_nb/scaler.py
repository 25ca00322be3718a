"""`Scaler`."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .geometry.data.moments import Moments, column_moments
from .geometry.data.rows import dense_rows
from .geometry.data.scaling import rescaled
from .inputs.chunking import chunks_to_fit, is_chunked, row_by_row
from .inputs.estimator import N_JOBS, Estimator
from .inputs.sklearn_private import StrOptions, fit_context
from .inputs.validation import check_matrix, require_dense, team_for
from .runtime.arrays import Array

#: The squares of smaller gaps lose digits in float64, or vanish.
NARROWEST = 1e-150


def _deviations(moments: Moments) -> Array:
    ranges = moments.highs - moments.lows
    too_narrow = (ranges > 0) & (ranges < NARROWEST)
    if too_narrow.any():
        column = too_narrow.argmax()
        raise ValueError(
            f"Feature {column} varies by only {ranges[column]:.3g}, so its variance would leave the "
            "range of float64. Rescale it, or scale by 'minmax'."
        )
    return np.sqrt(moments.variances)


class Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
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

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Measure each column of a dense `X`, a memmap or a Dask array. `y` is ignored."""
        team = team_for(self.n_jobs)
        if is_chunked(X):
            moments = column_moments(chunks_to_fit(X, self), team)
        else:
            X = check_matrix(X, team, estimator=self)
            require_dense(X, self)
            moments = column_moments(dense_rows(X), team)
        offsets = moments.lows if self.method == "minmax" else moments.means
        scales = _deviations(moments) if self.method == "zscore" else moments.highs - moments.lows
        self.offset_, self.scale_ = offsets * self.with_mean, np.where(scales > 0, scales, 1)
        return self

    @row_by_row
    def transform(self, X: Any) -> Any:
        return self._apply(X, inverse=False)

    @row_by_row
    def inverse_transform(self, X: Any) -> Any:
        """Return scaled rows, such as `cluster_centers_`, in the original units."""
        return self._apply(X, inverse=True)

    def _apply(self, X: Any, inverse: bool) -> Array:
        check_is_fitted(self, "scale_")
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=None if inverse else self, reset=False)
        require_dense(X, self)
        if X.shape[1] != len(self.scale_):
            raise ValueError(
                f"X has {X.shape[1]} features, but Scaler is expecting {len(self.scale_)}."
            )
        return rescaled(X, self.offset_, self.scale_, inverse, team)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
