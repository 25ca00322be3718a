"""When the user's data are taken a chunk at a time: a file too large for memory, or a Dask array."""

import copy
import functools
import inspect
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ..geometry.data.chunks import (
    CHUNK_BYTES,
    Chunk,
    Chunks,
    FileChunks,
    Reader,
    working_bytes,
)
from ..geometry.data.magnitude import largest_magnitude
from ..geometry.data.rows import DenseRows, dense_rows
from ..runtime.arrays import Array
from ..runtime.memory import fits
from ..runtime.threads import Team
from .sklearn_private import get_output_config
from .validation import (
    as_float_matrix,
    check_magnitude,
    check_matrix,
    check_weights,
    is_dask,
    require_dense,
    team_for,
)

Method = TypeVar("Method", bound=Callable[..., Any])


def is_chunked(X: Any) -> bool:
    """Whether a fit must take `X` in chunks."""
    return is_dask(X) or (_is_table_on_disk(X) and not fits(working_bytes(X)))


def _is_table_on_disk(X: Any) -> bool:
    return isinstance(X, np.memmap) and X.ndim == 2 and X.size > 0


def read_rows(block: Any, team: Team, first: int) -> DenseRows:
    block = check_matrix(block, team, reset=False, first_row=first)
    require_dense(block, "a Dask array")
    return dense_rows(block)


def chunks_of(
    X: Any, n_jobs: int | None, sample_weight: Any = None, read: Reader = read_rows
) -> Chunks:
    """Wrap a memmap or a Dask array. Each chunk's values are checked when it is read."""
    if is_dask(X):
        from .dask_chunks import DaskChunks  # Dask is optional

        return DaskChunks(X, read, n_jobs, sample_weight)
    dtype = as_float_matrix(X[:1]).dtype
    return FileChunks(X, read, dtype, team_for(n_jobs), check_weights(sample_weight, X))


def chunks_to_fit(
    X: Any, estimator: Any, sample_weight: Any = None, read: Reader = read_rows
) -> Chunks:
    """Check all of `X`, as `check_matrix` would."""
    chunks = chunks_of(X, estimator.n_jobs, sample_weight, read).kept()
    as_float_matrix(_stand_in(chunks), estimator=estimator)
    check_magnitude(chunks.fold(_largest, np.maximum.reduce), "X", too_small=True)
    return chunks


def _largest(chunk: Chunk) -> float:
    return largest_magnitude(chunk.X.values, chunk.team)


def _stand_in(chunks: Chunks) -> Array:
    """One row that every metric accepts."""
    return np.linspace(1, 0.5, chunks.shape[1], dtype=chunks.dtype)[None]


def row_by_row(method: Method) -> Method:
    """Let a method that treats each row alone take a large memmap, or lazily, a Dask array."""

    @functools.wraps(method)
    def apply(self: Any, X: Any) -> Any:
        outputs = 0 if method.__name__.endswith("predict") else getattr(self, "_n_features_out", 0)
        if not (is_dask(X) or (_is_table_on_disk(X) and working_bytes(X, outputs) > CHUNK_BYTES)):
            return method(self, X)
        if is_dask(X) and method.__name__ == "transform":
            _refuse_frames(self)
        chunks = chunks_of(X, self.n_jobs)
        example = method(self, _stand_in(chunks))  # which checks the estimator and the columns
        light = copy.copy(self)
        for name in ["feature_names_in_", *getattr(self, "_unused_by_predict", ())]:
            vars(light).pop(name, None)
        path = f"{method.__module__}:{method.__qualname__}"
        return chunks.collect(_apply, example.shape[1:], example.dtype, light, path)

    return cast(Method, apply)


def _refuse_frames(estimator: Any) -> None:
    if (output := get_output_config("transform", estimator)["dense"]) != "default":
        raise TypeError(
            f"A {output} frame as output would gather the Dask array. Use "
            "set_output(transform='default'), or call .compute() on X."
        )


def _apply(chunk: Chunk, estimator: Any, path: str) -> Array:
    """Call the bare method, since a subclass's override and `set_output` apply to the whole."""
    estimator = copy.copy(estimator)
    estimator.n_jobs = chunk.team.size
    return np.asarray(inspect.unwrap(pkgutil.resolve_name(path))(estimator, chunk.X.values))
