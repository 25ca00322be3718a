"""Assignment for sparse rows: every distance, a panel of centres at a time."""

import numpy as np

from ..geometry.rows import SparseRows
from ..geometry.sparse import PANEL, Panels, panel_distances, panels_of
from ..runtime.arrays import Array
from ..runtime.jit import kernel
from ..runtime.simd import bits, lane_min, lowest_bit
from ..runtime.threads import Team


class SparseAssigner:
    def __init__(self, X: SparseRows, team: Team) -> None:
        self._X, self._team = X, team
        self._labels, self._nearest = np.empty(X.shape[0], np.int32), np.empty(X.shape[0])

    def __call__(self, centres: Array) -> Array:
        panels, count = panels_of(centres, self._team), len(self._labels)
        cost = (self._X.size + 4 * count) * len(panels.tiles)
        self._nearest.fill(np.inf)
        self._team.run(_assign, count, cost, self._X, panels, self._nearest, self._labels)
        return self._labels


@kernel
def _assign(
    first: int, last: int, X: SparseRows, panels: Panels, nearest: Array, labels: Array
) -> None:
    for panel in range(len(panels.tiles)):
        for row in range(first, last):
            squares = panel_distances(X, row, panels, panel)
            least = lane_min(squares)
            if least < nearest[row]:
                nearest[row], labels[row] = (
                    least,
                    panel * PANEL + lowest_bit(bits(squares == least)),
                )
