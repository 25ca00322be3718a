"""`Scaler`: putting columns on one scale, in memory, in a file or on workers."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .geometry.data.chunks import Chunks
from .geometry.data.moments import column_summary
from .geometry.data.rows import DenseRows, dense_rows
from .geometry.data.scaling import rescaled
from .inputs.chunking import chunks_to_fit, is_chunked, row_by_row
from .inputs.estimator import N_JOBS, Estimator
from .inputs.sklearn_private import StrOptions, fit_context
from .inputs.validation import check_matrix, require_dense, team_for
from .runtime.arrays import Array


class Scaler(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Put features on a common scale: `(X - offset_) / scale_`. A constant feature becomes zero.

    Parameters
    ----------
    method : {"zscore", "minmax", "mean"}, default="zscore"
        Mean 0 and standard deviation 1; a range from 0 to 1; or mean 0 and a range of width 1.
    with_mean : bool, default=True
        If false, columns are only divided, so zeros stay zeros and constants stay as they are.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use. It never changes the result.

    Attributes
    ----------
    offset_ : ndarray of shape (n_features,)
        What is subtracted from each column: its mean, its least value, or zero.
    scale_ : ndarray of shape (n_features,)
        What each column is then divided by: its standard deviation or its range, or 1 if constant.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` has column names that are all strings.

    See Also
    --------
    TableEncoder : Also takes categories and gaps.

    Notes
    -----
    `fit` reads `X` once and copies nothing. Columns so small or large that their squares would
    leave float64 are read a second time.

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
        rows: DenseRows | Chunks
        if is_chunked(X):
            rows = chunks_to_fit(X, self)
        else:
            X = check_matrix(X, team, estimator=self, any_size=True)
            require_dense(X, self)
            rows = dense_rows(X)
        means, deviations, lows, ranges = column_summary(rows, team)
        if not np.isfinite(ranges).all():
            raise ValueError(f"The range of feature {ranges.argmax()} is too large for float64.")
        offsets = lows if self.method == "minmax" else means
        scales = deviations if self.method == "zscore" else ranges
        self.offset_, self.scale_ = offsets * self.with_mean, np.where(scales > 0, scales, 1)
        return self

    @row_by_row
    def transform(self, X: Any) -> Any:
        """Return the scaled rows."""
        return self._apply(X, inverse=False)

    @row_by_row
    def inverse_transform(self, X: Any) -> Any:
        """Return scaled rows, such as `cluster_centers_`, in the original units."""
        return self._apply(X, inverse=True)

    def _apply(self, X: Any, inverse: bool) -> Array:
        check_is_fitted(self, "scale_")
        team = team_for(self.n_jobs)
        X = check_matrix(X, team, estimator=None if inverse else self, reset=False, any_size=True)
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
