"""Squared distances from sparse rows to dense points, in time proportional to the stored values."""

from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import splat
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team
from ..data.rows import SparseRows
from .exact import two_sum
from .tiles import as_tiles

#: Points in a panel: one cache line for each stored value of a row.
PANEL = 8


class Panels(NamedTuple):
    """Dense points as tiles, with each one's squared norm as a rounded sum and its remainder."""

    tiles: Array
    norms: Array


def panels_of(points: Array, team: Team) -> Panels:
    tiles = as_tiles(points, PANEL, team)
    panels = Panels(tiles, np.empty((len(tiles), 2, PANEL)))
    team.run(_sum_norms, len(tiles), 0.3 * tiles.size, panels)
    return panels


@kernel
def _sum_norms(first: int, last: int, panels: Panels) -> None:
    for panel in range(first, last):
        norms = remainders = splat(0, np.float64, PANEL)
        for column in range(panels.tiles.shape[1]):
            lanes = load(panels.tiles, (panel, column, 0), PANEL)
            norms, lost = two_sum(norms, lanes * lanes)
            remainders += lost
        store(panels.norms, (panel, 0, 0), norms)
        store(panels.norms, (panel, 1, 0), remainders)


@helper
def panel_distances(X: SparseRows, row: int, panels: Panels, panel: int) -> Lanes:
    """Squared distances from a row to one panel's points.

    Stored columns give direct differences. The others give what is left of the point's norm once
    the stored columns are taken out, which is done in twice the precision, so nothing cancels.
    """
    stored = splat(0, np.float64, PANEL)
    rest, remainders = (
        load(panels.norms, (panel, 0, 0), PANEL),
        load(panels.norms, (panel, 1, 0), PANEL),
    )
    for at in range(u64(X.starts[row]), u64(X.starts[row + 1])):
        lanes = load(panels.tiles, (panel, X.columns[at], 0), PANEL)
        gaps, squares = lanes - X.values[at], lanes * lanes
        stored += gaps * gaps
        less = rest - squares
        rest, remainders = less, remainders + ((rest - less) - squares)
    return stored + max(rest + remainders, 0)
