"""Refusing sparse matrices whose indices point astray, which SciPy's loops and ours would follow."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np

from ..runtime.arrays import Array


def check_structure(X: Any) -> None:
    """Raise ValueError unless the sparse `X` is safe to read and to convert."""
    if X.ndim != 2:
        raise ValueError(f"Expected 2D input, got a sparse array of shape {X.shape}.")
    if X.format in _IS_SOUND and not _IS_SOUND[X.format](X):
        raise ValueError(
            f"The sparse matrix is malformed: its {X.format.upper()} indices do not fit its values "
            f"and its shape {X.shape}."
        )


def _is_index(array: Array, length: int) -> bool:
    return array.shape == (length,) and array.dtype in (np.int32, np.int64)


def _below(indices: Array, limit: int) -> bool:
    return not indices.size or bool(indices.min() >= 0 and indices.max() < limit)


def _compressed(X: Any, lines: int, width: int, block: tuple[int, ...] = ()) -> bool:
    """SciPy's own `check_format` lets any `indptr` pass that ends in zero."""
    starts, room = X.indptr, len(X.data)
    return bool(
        X.data.shape[1:] == block
        and _is_index(X.indices, room)
        and _is_index(starts, lines + 1)
        and starts[0] == 0
        and starts[-1] <= room
        and (starts[:-1] <= starts[1:]).all()
        and _below(X.indices[: starts[-1]], width)
    )


def _blocked(X: Any) -> bool:
    block = X.data.shape[1:]
    if len(block) != 2 or not all(block):
        return False
    counts, spare = np.divmod(X.shape, block)
    return not spare.any() and _compressed(X, counts[0], counts[1], block)


def _coordinates(X: Any) -> bool:
    return X.data.ndim == 1 and all(
        _is_index(indices, len(X.data)) and _below(indices, size)
        for indices, size in zip((X.row, X.col), X.shape, strict=True)
    )


def _diagonals(X: Any) -> bool:
    """A diagonal may miss the matrix, but not by so much that SciPy's 32-bit sums overflow."""
    reach = max(*X.shape, 2**30)
    return (
        X.data.ndim == 2
        and _is_index(X.offsets, len(X.data))
        and _below(X.offsets.astype(np.int64) + reach, 2 * reach)
        and len(np.unique(X.offsets)) == len(X.offsets)
    )


def _lists(X: Any) -> bool:
    return (
        len(X.rows) == X.shape[0]
        and list(map(len, X.rows)) == list(map(len, X.data))
        and _below(np.array(list(chain.from_iterable(X.rows))), X.shape[1])
    )


#: DOK is absent because it converts through COO's constructor, which checks.
_IS_SOUND: dict[str, Callable[[Any], bool]] = {
    "csr": lambda X: _compressed(X, *X.shape),
    "csc": lambda X: _compressed(X, *X.shape[::-1]),
    "bsr": _blocked,
    "coo": _coordinates,
    "dia": _diagonals,
    "lil": _lists,
}
