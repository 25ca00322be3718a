"""Seeding for sparse rows: one pass measures every row against all the candidates."""

import numpy as np

from ...geometry.data.rows import SparseRows
from ...geometry.distance.panels import PANEL, Panels, panel_distances, panels_of
from ...runtime.arrays import Array, factor, round_up
from ...runtime.jit import kernel
from ...runtime.simd.access import store
from ...runtime.simd.operations import splat
from ...runtime.threads import Team
from .potential import STRETCH, Potential, Seeder, bring_closer, new_potential


class SparseSeeder(Seeder):
    def __init__(self, X: SparseRows, weights: Array, trials: int, team: Team) -> None:
        self._X, self._team = X, team
        self.potential = new_potential(X.shape[0], weights)
        self._offers = np.empty((X.shape[0], round_up(trials, PANEL)))
        self._gains = np.empty((self.potential.tallies.shape[1], round_up(trials, PANEL)))

    def add_best(self, candidates: Array) -> int:
        team, potential, offers, gains = self._team, self.potential, self._offers, self._gains
        panels = panels_of(self._X.take(candidates), team)
        cost = (self._X.size + 4 * len(offers)) * len(panels.tiles)
        team.run(_sum_gains, len(gains), cost, self._X, panels, potential, offers, gains)
        best = int(gains[:, : len(candidates)].sum(axis=0).argmax())
        team.run(_add_seed, len(gains), 2 * len(offers), potential, offers, best)
        return int(candidates[best])


@kernel
def _sum_gains(
    first: int,
    last: int,
    X: SparseRows,
    panels: Panels,
    potential: Potential,
    offers: Array,
    gains: Array,
) -> None:
    for panel in range(len(panels.tiles)):
        for stretch in range(first, last):
            sums = splat(0, np.float64, PANEL)
            for row in range(stretch * STRETCH, min(potential.rows, (stretch + 1) * STRETCH)):
                squares = panel_distances(X, row, panels, panel)
                store(offers, (row, panel * PANEL), squares)
                sums += max(potential.closest[row] - squares, 0) * factor(potential.weights, row)
            store(gains, (stretch, panel * PANEL), sums)


@kernel
def _add_seed(first: int, last: int, potential: Potential, offers: Array, seed: int) -> None:
    for row in range(first * STRETCH, min(potential.rows, last * STRETCH)):
        if offers[row, seed] < potential.closest[row]:
            bring_closer(potential, 0, row, row, offers[row, seed])
