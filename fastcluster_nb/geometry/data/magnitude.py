"""The largest value in an array."""

import numpy as np

from ...runtime.arrays import CACHE_LINE, Array, ceil_div, read_only
from ...runtime.jit import kernel
from ...runtime.simd.access import element_bytes, load_first, prefetch
from ...runtime.simd.operations import lane_max, magnitude, splat, where
from ...runtime.threads import Team
from .rows import IN_FLIGHT

#: Values that share one partial result.
BLOCK = 65_536
LANES = 32


def largest_magnitude(values: Array, team: Team) -> float:
    """Return the largest absolute value of a C-ordered array; NaN counts as infinite."""
    peaks = np.zeros(ceil_div(values.size, BLOCK) or 1)
    team.run(_find_peaks, len(peaks), 0.2 * values.size, read_only(values.reshape(-1)), peaks)
    return float(peaks.max())


@kernel
def _find_peaks(first: int, last: int, values: Array, peaks: Array) -> None:
    for block in range(first, last):
        stop, peak = min(len(values), (block + 1) * BLOCK), splat(0, values.dtype, LANES)
        for at in range(block * BLOCK, stop, LANES):
            for line in range(0, LANES * element_bytes(values), CACHE_LINE):
                prefetch(values, at, IN_FLIGHT + line)
            sizes = magnitude(load_first(values, at, LANES, stop - at))
            peak = max(peak, where(sizes >= 0, sizes, np.inf))
        peaks[block] = lane_max(peak)
