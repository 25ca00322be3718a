"""Assignment for sparse rows: dot products rule out most panels of centres, and the rest are measured."""

import numpy as np

from ...geometry.data.rows import SparseRows
from ...geometry.distance.exact import TILE_ERROR
from ...geometry.distance.panels import PANEL, Panels, panel_distances, panels_of
from ...runtime.arrays import Array, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load
from ...runtime.simd.operations import bits, fma, lane_min, lowest_bit, splat
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team

#: Rows that meet four panels before the next four are read.
BATCH = 1024
#: So few panels are measured sooner than ruled out.
FEW_PANELS = 2


class SparseAssigner:
    def __init__(self, X: SparseRows, team: Team) -> None:
        self._X, self._team = X, team
        self._labels, self._nearest = np.zeros(X.shape[0], np.int32), np.empty(X.shape[0])

    def __call__(self, centres: Array) -> Array:
        panels, count = panels_of(centres, self._team), len(self._labels)
        cost = (self._X.size + 4 * count) * (1 + 0.3 * len(panels.tiles))
        self._team.run(_assign, count, cost, self._X, panels, self._nearest, self._labels)
        return self._labels


@helper
def _try_panel(
    X: SparseRows, row: int, panels: Panels, panel: int, nearest: Array, labels: Array
) -> None:
    squares = panel_distances(X, row, panels, panel)
    least = lane_min(squares)
    centre = panel * PANEL + lowest_bit(bits(squares == least))
    if least < nearest[row] or (least == nearest[row] and centre < labels[row]):
        nearest[row], labels[row] = least, centre


@helper
def _rivals(
    products: Lanes, norm: float, trust: float, panels: Panels, panel: int, best: float
) -> int:
    lows = (load(panels.norms, (panel, 0, 0), PANEL) + norm) * trust - products * 2
    return int(bits(lows <= best + 1e-300) != 0)


@kernel
def _assign(
    first: int, last: int, X: SparseRows, panels: Panels, nearest: Array, labels: Array
) -> None:
    """A row begins with the panel of its last centre, which usually leaves the others no chance."""
    tiles, end, trust = panels.tiles, len(panels.tiles) - 1, 1 - TILE_ERROR * (X.width + 8)
    few = len(tiles) <= FEW_PANELS
    for start in range(first, last, BATCH):
        for row in range(start, min(last, start + BATCH)):
            nearest[row] = np.inf
            own = labels[row] // PANEL
            for panel in range(0 if few else own, end + 1 if few else own + 1):
                _try_panel(X, row, panels, panel, nearest, labels)
        for a in range(0, 0 if few else end + 1, 4):
            b, c, d = min(a + 1, end), min(a + 2, end), min(a + 3, end)
            for row in range(start, min(last, start + BATCH)):
                with_a = with_b = with_c = with_d = splat(0, np.float64, PANEL)
                norm = 0.0
                for at in range(u64(X.starts[row]), u64(X.starts[row + 1])):
                    column, value = X.columns[at], np.float64(X.values[at])
                    with_a = fma(load(tiles, (a, column, 0), PANEL), value, with_a)
                    with_b = fma(load(tiles, (b, column, 0), PANEL), value, with_b)
                    with_c = fma(load(tiles, (c, column, 0), PANEL), value, with_c)
                    with_d = fma(load(tiles, (d, column, 0), PANEL), value, with_d)
                    norm += value * value
                best, measured = nearest[row], labels[row] // PANEL
                doubtful = (
                    _rivals(with_a, norm, trust, panels, a, best)
                    | _rivals(with_b, norm, trust, panels, b, best) << 1
                    | _rivals(with_c, norm, trust, panels, c, best) << 2
                    | _rivals(with_d, norm, trust, panels, d, best) << 3
                )
                while doubtful:
                    panel, doubtful = a + lowest_bit(doubtful), doubtful & (doubtful - 1)
                    if panel <= end and panel != measured:
                        _try_panel(X, row, panels, panel, nearest, labels)
