"""The k-means++ potential, weight times squared distance to the nearest seed, and drawing from it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Array, ceil_div, factor, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.memory import roomy_empty
from ...runtime.simd.processor import TILE_LANES

#: Rows that share a tally, so that a draw skips over whole stretches.
STRETCH = 512


class Potential(NamedTuple):
    """Row r's values are at `positions[r]` of `closest` and `weights`, or at r if that is empty.

    `tallies[:, s]` adds up to the potential of stretch s. Tasks that run together write different
    entries. `closest` is padded with zeros.
    """

    rows: int
    closest: Array
    weights: Array
    positions: Array
    tallies: Array


class Seeder(ABC):
    potential: Potential

    @abstractmethod
    def add_best(self, candidates: Array) -> int:
        """Make a seed of the candidate row that lowers the potential most; the first, in a tie."""

    def last_seed(self, candidates: Array) -> int:
        """Like `add_best`, but the potential is not needed afterwards."""
        return self.add_best(candidates)


def new_potential(
    count: int, weights: Array, positions: Array | None = None, parts: int = 1
) -> Potential:
    closest = roomy_empty((round_up(count, max(TILE_LANES, 64)),), np.float64)
    closest[count:] = 0
    positions = np.empty(0, np.int64) if positions is None else positions
    return Potential(
        count, closest, weights, positions, np.zeros((parts, ceil_div(count, STRETCH)))
    )


@helper
def _mass(potential: Potential, row: int) -> float:
    at = u64(potential.positions[u64(row)] if potential.positions.size else row)
    return potential.closest[at] * factor(potential.weights, at)


@helper
def bring_closer(potential: Potential, part: int, position: int, row: int, square: float) -> None:
    at = u64(position)
    gain = (potential.closest[at] - square) * factor(potential.weights, at)
    potential.tallies[u64(part), u64(row) // u64(STRETCH)] -= gain
    potential.closest[at] = square


@kernel
def recount(first: int, last: int, potential: Potential) -> None:
    """Sum some stretches afresh, which clears the rounding of all the subtractions."""
    for stretch in range(first, last):
        total = 0.0
        for row in range(stretch * STRETCH, min(potential.rows, (stretch + 1) * STRETCH)):
            total += _mass(potential, row)
        for part in range(len(potential.tallies)):
            potential.tallies[part, stretch] = 0.0 if part else total


@kernel
def draw(potential: Potential, shares: Array, rows: Array, running: Array) -> float:
    """Find the row at each of `shares` of the running potential, and return the total.

    A row of no potential is never drawn, unless all are such: then it is the first.
    """
    stretches = potential.tallies.shape[1]
    for stretch in range(stretches):
        running[stretch + 1] = 0.0
    for part in range(len(potential.tallies)):
        for stretch in range(stretches):
            running[u64(stretch + 1)] += potential.tallies[part, stretch]
    for stretch in range(stretches):
        running[stretch + 1] = running[stretch] + max(running[stretch + 1], 0.0)
    total = float(running[stretches])
    for trial in range(len(shares)):
        target, low, high = shares[trial] * total, 0, stretches - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if running[middle + 1] < target else (low, middle)
        reached, rows[trial] = running[low], 0
        for step in range(potential.rows if total > 0 else 0):  # rounding can leave a stretch short
            row = low * STRETCH + step
            row -= potential.rows if row >= potential.rows else 0
            mass = _mass(potential, row)
            reached += mass
            if reached >= target and mass > 0:
                rows[trial] = row
                break
    return total
