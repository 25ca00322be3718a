"""From rows of any width to points in a plane, a block at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.decomposition import PCA

from ...inputs.validation import as_float_matrix
from ...runtime.arrays import Array, row_blocks
from .ground import ground_of

#: Values converted at a time, so that the temporaries stay in the cache.
BLOCK_VALUES = 2**17
#: The axes are fitted to at most this many rows, and fewer if they would hold more values than this.
SAMPLE_ROWS, SAMPLE_VALUES = 50_000, 4_000_000
FEWEST_ROWS = 500
#: The bulk of the values is all but this share at each end. Far values are `REACH` of its widths beyond.
TAIL, REACH = 0.01, 1.5
#: Fewer values than this have no outliers.
FEWEST_VALUES = 10
#: A feature that makes up more than this share of a component is named on its axis.
DOMINANT = 0.5


def as_table(X: Any) -> Any:
    """Leave a numeric array as it is, whatever its type and layout, since it may be a mapped file."""
    if not scipy.sparse.issparse(X) and np.ndim(X) == 1:
        X = np.asarray(X)[:, None]
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return np.asarray(X)
    return as_float_matrix(X)


def fence(values: Array) -> tuple[float, float]:
    """Return the bounds outside which a value is so far off that it would squash the rest."""
    if len(values) >= FEWEST_VALUES:
        tail = int(np.ceil(TAIL * len(values)))
        low, high = np.sort(values)[[tail, -1 - tail]].tolist()
        if low < high:
            return low - REACH * (high - low), high + REACH * (high - low)
    return -np.inf, np.inf


class Plane:
    """Two columns as they are, one against a random spread, or more on two principal components.

    Places and point clouds are instead shown on their `ground`.
    Points are arrays of shape (2, n). A row with NaN or infinity becomes a point that is not finite.
    """

    def __init__(self, X: Any, names: list[str] | None, metric: Any, projection: str) -> None:
        self._X = X
        count, self.width = X.shape
        self._row_values = X.nnz // count + 1 if scipy.sparse.issparse(X) else self.width
        wanted = int(np.clip(SAMPLE_VALUES // self._row_values, FEWEST_ROWS, SAMPLE_ROWS))
        drawn = np.random.default_rng(0).choice(count, min(count, wanted), replace=False)
        #: A fixed random choice of rows, or all of a small table.
        self.sample = np.sort(drawn)
        self.ground = ground_of(X[self.sample], names, metric, projection)
        names = names or [f"x{at}" for at in range(self.width)]
        self.axis_labels = self.ground.labels if self.ground else [*names, "random spread"][:2]
        self.is_rotated = self.width > 2 and not self.ground
        if self.is_rotated:
            self._fit_components(names)

    def of_rows(self, rows: Array | slice) -> Array:
        points = self.of(self._X[rows])
        if self.width == 1:
            numbers = (
                np.arange(*rows.indices(self._X.shape[0])) if isinstance(rows, slice) else rows
            )
            points[1] = scrambled(numbers) / 2**32
        return points

    def of(self, table: Any) -> Array:
        sparse = scipy.sparse.issparse(table)
        if self.ground:
            pairs = table[:, self.ground.columns]
            return self.ground.points(pairs.toarray() if sparse else pairs)
        if self.width <= 2:
            points = np.full((2, table.shape[0]), 0.5)
            points[: self.width] = (table.toarray() if sparse else table).T
            return points
        with np.errstate(invalid="ignore", over="ignore"):
            if sparse:
                return np.asarray((table @ self._axes.T - self._axes @ self._origin).T)
            return np.asarray(self._axes @ (table - self._origin).T)

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        for rows in row_blocks(self._X.shape[0], self._row_values, BLOCK_VALUES):
            yield rows, self.of_rows(rows)

    def _fit_components(self, names: list[str]) -> None:
        sample = self._X[self.sample].astype(np.float64)
        self._origin = np.zeros(self.width)
        if scipy.sparse.issparse(sample):
            reach = abs(sample).max(axis=1).toarray().ravel()
        else:  # a large offset would swamp the covariances
            self._origin = np.median(np.nan_to_num(sample, posinf=0, neginf=0), axis=0)
            sample -= self._origin
            reach = np.abs(sample).max(axis=1)
        finite = np.isfinite(reach)
        usual = finite & (reach <= fence(reach[finite])[1])
        sample = sample[usual]
        if sample.shape[0] < 2 or not abs(sample[1:] - sample[:-1]).max():
            self._axes = np.eye(2, self.width)  # nothing varies, so the first columns will do
            return
        if sample.shape[0] == 2:  # too few for the sparse solver; a copy changes no direction
            sample = sample[[0, 1, 0, 1]]
        pca = PCA(2, random_state=0).fit(sample)
        self._axes = pca.components_
        self._origin += pca.mean_
        about = "about " if len(self.sample) < self._X.shape[0] else ""
        aside = ", outliers aside" if (usual != finite).any() else ""
        for at, share in enumerate(pca.explained_variance_ratio_):
            weights = self._axes[at] ** 2
            mostly = f", mostly {names[weights.argmax()]}" if weights.max() > DOMINANT else ""
            gap = "\n" if mostly else " "
            self.axis_labels[at] = (
                f"PC {at + 1}{mostly}{gap}({about}{share:.0%} of variance{aside})"
            )


def scrambled(rows: Array) -> Array:
    """Return a number below 2**32 for each row number, which looks random but is always the same."""
    bits = rows.astype(np.uint32)
    for _ in range(2):
        bits *= np.uint32(0x9E3779B1)
        bits ^= bits >> 15
    return bits
