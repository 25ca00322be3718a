"""Moving and stretching each column."""

import numpy as np

from ...runtime.arrays import Array, ceil_div, read_only, u64
from ...runtime.jit import kernel
from ...runtime.threads import Team

#: Narrow rows are taken together until there are this many values, which fill vectors.
STRETCH = 256


def rescaled(X: Array, offsets: Array, scales: Array, inverse: bool, team: Team) -> Array:
    """Return `(X - offsets) / scales` or its inverse, computed in float64."""
    out = np.empty(X.shape, X.dtype)
    columns = np.tile(np.array([offsets, scales], np.float64), ceil_div(STRETCH, X.shape[1]))
    args = read_only(X.reshape(-1)), *columns, inverse, out.reshape(-1)
    team.run(_rescale, ceil_div(X.size, columns.shape[1]), X.size, *args)
    return out


@kernel
def _rescale(
    first: int, last: int, values: Array, offsets: Array, scales: Array, inverse: bool, out: Array
) -> None:
    for start in range(first * len(scales), last * len(scales), len(scales)):
        for at in range(u64(min(len(scales), len(values) - start))):
            value = values[u64(start) + at]
            out[u64(start) + at] = (
                value * scales[at] + offsets[at] if inverse else (value - offsets[at]) / scales[at]
            )
