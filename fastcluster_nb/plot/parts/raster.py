"""The part of a plane that is shown, and which row each of its cells shows."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array
from .labels import Labels
from .plane import Plane, fence, scrambled

#: A row bids for its cell with its number in these low bits, under a random rank and a cluster flag.
ROW_BITS, RANK_BITS = 38, 24
#: The share of the view's size that is left free on each side.
MARGIN = 0.04
#: A view that is drawn to scale is widened until one side is at most this many times the other.
MOST_OBLONG = 2.5


class View(NamedTuple):
    """The box around all points but the far ones, with corners of shape (2, 1), and what it misses."""

    low: Array
    high: Array
    beyond: int
    not_finite: int

    def excludes(self, points: Array) -> Array:
        return np.asarray(((points < self.low) | (points > self.high)).any(axis=0))

    def pull_in(self, points: Array) -> Array:
        return np.clip(points, self.low, self.high)


def view_of(plane: Plane) -> View:
    sample = plane.of_rows(plane.sample)
    sample = sample[:, np.isfinite(sample).all(axis=0)]
    floor, ceiling = np.transpose([fence(values) for values in sample])[:, :, None]
    low = np.full(2, np.inf)
    high = np.full(2, -np.inf)
    not_finite = 0
    far = []
    for _, points in plane.blocks():
        near = ((points > floor) & (points < ceiling)).all(axis=0)
        if not near.all():
            finite = np.isfinite(points).all(axis=0)
            not_finite += int(np.count_nonzero(~finite))
            far.append(points.compress(finite & ~near, axis=1))
            points = points.compress(near, axis=1)
        low = np.minimum(low, points.min(axis=1, initial=np.inf))
        high = np.maximum(high, points.max(axis=1, initial=-np.inf))
    if (low > high).any():
        raise ValueError("Every row of X has NaN or infinity, so there is nothing to draw.")
    # Along an axis where the points coincide, or differ by mere rounding, any width will do.
    flat = high - low <= 1e-12 * np.maximum(np.abs(high), (high - low).max() * plane.is_rotated)
    margin = np.where(flat, np.maximum(0.5, MARGIN * np.abs(high)), MARGIN * (high - low))
    if plane.ground:
        unit = np.array([1, plane.ground.aspect(low[1], high[1])])
        sides = (high - low + 2 * margin) * unit
        margin += np.maximum(0, sides.max() / MOST_OBLONG - sides) / unit / 2
    view = View((low - margin)[:, None], (high + margin)[:, None], 0, not_finite)
    return view._replace(beyond=sum(int(view.excludes(points).sum()) for points in far))


def rasterise(
    plane: Plane, view: View, labels: Labels, shape: tuple[int, int]
) -> tuple[Array, Array]:
    """Return how many rows each cell holds, and one of them, in grids of (height, width).

    The grids have a rim of one more cell all round, for the rows beyond the view. A cell's row is a
    random one, and noise only if there is no other. A blend would show colours that no cluster has,
    and the last row would favour whichever cluster comes last.
    """
    height, width = shape
    cells = np.array([[width], [height]])
    counts = np.zeros((height + 2) * (width + 2), np.int64)
    bids = np.zeros_like(counts)
    for block, points in plane.blocks():
        rows = np.arange(block.start, block.stop)
        clustered = ~labels.is_noise(labels.values[block])
        ranks = scrambled(rows) % 2**RANK_BITS + (clustered << RANK_BITS)
        offers = ranks << ROW_BITS | rows
        if view.not_finite:
            finite = np.isfinite(points).all(axis=0)
            points, offers = points[:, finite], offers[finite]
        with np.errstate(over="ignore"):
            places = (points - view.low) * (cells / (view.high - view.low)) + 1
        x, y = places.clip(0, cells + 1).astype(np.intp)
        at = y * (width + 2) + x
        np.add.at(counts, at, 1)
        np.maximum.at(bids, at, offers)
    return counts.reshape(height + 2, -1), (bids % 2**ROW_BITS).reshape(height + 2, -1)
