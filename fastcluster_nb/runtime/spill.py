"""Arrays that lie in a temporary file when memory has no room for them."""

import math
import os
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from .arrays import Array
from .limits import fits


def roomy_empty(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Like `np.empty`. The file has no name, and goes when the array does."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if fits(3 * size):  # such arrays seldom come alone
        return np.empty(shape, dtype)
    with tempfile.TemporaryFile() as file:
        if hasattr(os, "posix_fallocate"):  # a full disk is an error now, and not a crash later
            os.posix_fallocate(file.fileno(), 0, size)
        return np.memmap(file, dtype, "w+", shape=shape)
