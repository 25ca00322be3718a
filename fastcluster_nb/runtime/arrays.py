"""Arrays in the forms that kernels want."""

import math
from collections.abc import Callable, Iterator
from ctypes import addressof, c_char
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .jit import helper

Array: TypeAlias = NDArray[Any]

CACHE_LINE = 64
#: Values in a block of rows: enough to hide Python's cost, and few enough to stay in the cache.
BLOCK_VALUES = 2**18

# Casts for kernels. An unsigned index spares Numba's test for a negative one; but unsigned plus
# signed is a float there, so arithmetic stays signed.
u32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]
u64: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
i64: Callable[[Any], int] = np.int64  # type: ignore[assignment]


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`, but starting on a cache line, so that no vector straddles two."""
    raw = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, raw, -addressof(c_char.from_buffer(raw.data)) % CACHE_LINE)


def read_only(array: Array) -> Array:
    """Return a view that kernels cannot write to. Writable or not, it compiles as one type."""
    view = array.view(np.ndarray)
    view.setflags(write=False)
    return view


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)


def round_up(count: int, size: int) -> int:
    return ceil_div(count, size) * size


def row_blocks(count: int, width: int, values: int = BLOCK_VALUES) -> Iterator[slice]:
    """Cut `count` rows of `width` into blocks of at most `values`, or of one row if that is more."""
    step = max(1, values // max(width, 1))
    return (slice(at, min(at + step, count)) for at in range(0, count, step))


#: Stands for weights or scales that are all one, without the memory or a second compilation.
ALL_ONES = read_only(np.empty(0))


@helper
def factor(factors: Array, index: int) -> float:
    """Read one weight or scale from an array that may be `ALL_ONES`."""
    return factors[index] if factors.size else 1.0
