"""What an estimator is handed, checked once and ready for a back end."""

from typing import Any, NamedTuple

import numpy as np

from ..geometry.data.chunks import Chunk, Chunks
from ..geometry.data.moments import mean_variance
from ..geometry.data.rows import Rows
from ..inputs.chunking import chunks_to_fit
from ..inputs.validation import as_rows, check_matrix, check_weights
from ..runtime.arrays import Array, read_only
from ..runtime.threads import Team
from .backends.backend import Backend
from .backends.chunked import backend_for
from .backends.in_memory import InMemory
from .geometries import EUCLIDEAN, Geometry, has_direction


class ZeroRows(NamedTuple):
    """A mask of the other rows, in the kind of array that labels are, and the zero rows' total weight."""

    directed: Any
    weight: float


class Dataset(NamedTuple):
    """Kernels read `rows`. `matrix` is the same data in the user's terms, for a callable `init`.

    `dtype` is that of results, and `weights` is empty or has a weight for each row. Rows
    that have no direction are among the `zeros`, and have no weight, so that they seed no centre.
    """

    matrix: Any
    rows: Rows | Chunks
    weights: Array
    dtype: np.dtype
    team: Team
    zeros: ZeroRows | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows.shape

    def backend(self, clusters: int, passes: int) -> Backend:
        """Return a back end that suits about so many passes, with so many centres each."""
        return backend_for(self.rows, self.weights, clusters, passes, self.team)

    def in_memory(self, clusters: int, passes: int) -> InMemory:
        """Like `backend`, for a caller that did not ask for chunks."""
        assert not isinstance(self.rows, Chunks)
        return InMemory(self.rows, self.weights, clusters, passes, self.team)

    def subset(self, rows: Array) -> "Dataset":
        """Copy some rows of Euclidean data into memory."""
        matrix = self.rows.take(rows) if isinstance(self.rows, Chunks) else self.matrix[rows]
        weights = read_only(self.weights[rows]) if self.weights.size else self.weights
        return Dataset(matrix, as_rows(matrix), weights, self.dtype, self.team)

    def tolerance(self, tol: float) -> float:
        """Turn `tol` into a total squared shift of the centres."""
        return float(tol * mean_variance(self.rows, self.team)) if tol else 0.0


def dataset_to_fit(
    X: Any,
    sample_weight: Any,
    team: Team,
    *,
    estimator: Any = None,
    geometry: Geometry = EUCLIDEAN,
    in_chunks: bool = False,
) -> Dataset:
    """Check `X` and its weights, and record its columns in the `estimator`."""
    if in_chunks:
        chunks = chunks_to_fit(X, estimator, sample_weight, geometry.read)
        data = Dataset(X, chunks, chunks.weights, chunks.dtype, team)
    else:
        X = check_matrix(X, team, estimator=estimator)
        data = Dataset(X, geometry.rows(X, team), check_weights(sample_weight, X), X.dtype, team)
    if not (geometry.has_zero_rows and (zeros := zero_rows(data))):
        return data
    weights = zeros.directed * (data.weights if data.weights.size else 1.0)
    if not weights.any():
        raise ValueError("Every row of X that has any weight is zero, so none has a direction.")
    if in_chunks:
        chunks = chunks_to_fit(X, estimator, weights, geometry.read)
        return data._replace(rows=chunks, weights=chunks.weights, zeros=zeros)
    return data._replace(weights=read_only(weights), zeros=zeros)


def zero_rows(data: Dataset) -> ZeroRows | None:
    """Find the rows that have no direction, if there are any."""
    if isinstance(data.rows, Chunks):
        directed = data.rows.collect(_has_direction, (), np.bool_)
    else:
        directed = has_direction(data.rows, data.team)
    if directed.all():
        return None
    return ZeroRows(directed, float((~directed * (data.weights if data.weights.size else 1)).sum()))


def _has_direction(chunk: Chunk) -> Array:
    return has_direction(chunk.X, chunk.team)


def check_enough_rows(data: Dataset, n_clusters: int) -> None:
    if data.shape[0] < n_clusters:
        raise ValueError(f"n_samples={data.shape[0]} should be >= n_clusters={n_clusters}.")
