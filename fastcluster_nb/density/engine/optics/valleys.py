"""Clusters as valleys in the reachability plot: the ξ method of Ankerst and others (1999).

A valley runs from a steep fall to a steep rise, and all of it lies well below both ends.
"""

from typing import NamedTuple

import numpy as np

from ....runtime.arrays import Array
from ....runtime.jit import helper, kernel

FALLING, RISING = -1, 1


class Plot(NamedTuple):
    """In the order of the walk: reachabilities, with infinity after them, and predecessors' steps.

    The last three fields tell of each step's change to the next. `sources` may be empty.
    """

    heights: Array
    sources: Array
    steep_down: Array
    steep_up: Array
    slopes: Array


class Falls(NamedTuple):
    """The steep falls that may yet open a valley: first and last step, and the highest point since."""

    firsts: Array
    lasts: Array
    peaks: Array


def find_valleys(heights: Array, sources: Array, xi: float, pause: int, least_size: int) -> Array:
    """Return the first and last step of each valley, by its end, and then the inner ones first.

    A steep area may flatten for `pause` steps. With `sources`, a valley's last row must have been
    reached from inside it (Schubert and Gertz, 2018).
    """
    heights, keep = np.append(heights, np.inf), np.float64(1 - xi)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratios = heights[:-1] / heights[1:]
        slopes = (ratios < 1).view(np.int8) - (ratios > 1).view(np.int8)
        plot = Plot(heights, sources, ratios >= 1 / keep, ratios <= keep, slopes)
    falls = Falls(*(np.empty(len(ratios), dtype) for dtype in (np.int64, np.int64, np.float64)))
    valleys = np.empty((len(ratios), 2), np.int64)
    while (count := _find(plot, keep, pause, least_size, falls, valleys)) > len(valleys):
        valleys = np.empty((count, 2), np.int64)
    return valleys[:count].copy()


@kernel
def label_innermost(valleys: Array, labels: Array) -> None:
    """Number the valleys that overlap no numbered one. `labels` is by step, and starts as noise."""
    number, end = 0, -1
    for valley in range(len(valleys)):
        if valleys[valley, 0] > end:
            end = valleys[valley, 1]
            for step in range(valleys[valley, 0], end + 1):
                labels[step] = number
            number += 1


@kernel
def _find(
    plot: Plot, keep: float, pause: int, least_size: int, falls: Falls, valleys: Array
) -> int:
    """Return the number of valleys, and list as many as there is room for."""
    step = open_falls = count = 0
    peak = 0.0  # since the last steep area
    while step < len(plot.slopes):
        peak = max(peak, plot.heights[step])
        if not (plot.steep_down[step] or plot.steep_up[step]):
            step += 1
            continue
        open_falls = _keep_above(falls, open_falls, plot.heights, peak, keep)
        direction = FALLING if plot.steep_down[step] else RISING
        last = _end_of_steep(plot, step, direction, pause)
        if direction == FALLING:
            falls.firsts[open_falls], falls.lasts[open_falls], falls.peaks[open_falls] = (
                step,
                last,
                0,
            )
            open_falls += 1
        else:
            for fall in range(open_falls - 1, -1, -1):
                start, end = _valley(plot, falls, fall, step, last, keep)
                if end - start + 1 >= least_size and start <= falls.lasts[fall] and end >= step:
                    if count < len(valleys):
                        valleys[count, 0], valleys[count, 1] = start, end
                    count += 1
        step, peak = last + 1, 0.0
    return count


@helper
def _keep_above(falls: Falls, count: int, heights: Array, peak: float, keep: float) -> int:
    """Close the falls that did not start well above `peak`, and return how many are left."""
    left = 0
    for fall in range(count if peak < np.inf else 0):
        if peak <= heights[falls.firsts[fall]] * keep:
            falls.firsts[left], falls.lasts[left] = falls.firsts[fall], falls.lasts[fall]
            falls.peaks[left], left = max(falls.peaks[fall], peak), left + 1
    return left


@helper
def _end_of_steep(plot: Plot, first: int, direction: int, pause: int) -> int:
    steep, last = plot.steep_down if direction == FALLING else plot.steep_up, first
    for step in range(first + 1, len(steep)):
        if steep[step]:
            last = step
        elif plot.slopes[step] == -direction or step - last > pause:
            break
    return last


@helper
def _valley(
    plot: Plot, falls: Falls, fall: int, rise: int, top: int, keep: float
) -> tuple[int, int]:
    """Return the valley from a fall to the steep area `rise` to `top`. It may be empty."""
    heights, start, end = plot.heights, falls.firsts[fall], top
    left, right = heights[start], heights[top + 1]
    if right * keep < falls.peaks[fall]:
        return start, -1
    if left * keep >= right:  # cut the higher side down to the other's level
        while start < falls.lasts[fall] and heights[start + 1] > right:
            start += 1
    elif right * keep >= left:
        while end > rise and heights[end - 1] > left:
            end -= 1
    if plot.sources.size:
        while (
            end >= rise and heights[start] <= heights[end] and not start <= plot.sources[end] < end
        ):
            end -= 1
    return start, end
