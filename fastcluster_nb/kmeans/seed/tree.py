"""Seeding in few dimensions: a candidate visits only the leaves that it could bring closer."""

from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows
from ...geometry.search.kdtree import LANES, RUN, KDTree, run_distances
from ...runtime.arrays import Array, read_only, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, load_first, store
from ...runtime.simd.operations import bits, lane_max, lane_sum, lowest_bit, splat
from ...runtime.threads import PerThread, Team
from .potential import Potential, Seeder, bring_closer, new_potential

#: Each part of the leaves has tallies of its own, which every draw adds up, so parts are few.
PART_POINTS, MOST_PARTS = 32_768, 16


class Leaves(NamedTuple):
    """The leaves' boxes, by column, and the largest squared distance to a seed in each."""

    lows: Array
    highs: Array
    worst: Array


class TreeSeeder(Seeder):
    def __init__(self, X: DenseRows, tree: KDTree, weights: Array, trials: int, team: Team) -> None:
        self._X, self._tree, self._team, self._seeds = X, tree, team, 0
        count, nodes = len(tree.order), tree.leaves()
        padded = np.resize(nodes, round_up(len(nodes), LANES))
        worst = np.where(np.arange(len(padded)) < len(nodes), np.inf, 0)
        self._leaves = Leaves(tree.lows[padded].T.copy(), tree.highs[padded].T.copy(), worst)
        positions = np.empty(count, np.int64)
        team.run(_invert, count, 3 * count, tree.order, positions)
        parts = min(MOST_PARTS, 1 + count // PART_POINTS)
        placed = read_only(weights[tree.order]) if weights.size else weights
        self.potential = new_potential(count, placed, positions, parts)
        self._gains = np.empty((parts, trials))
        self._squares = PerThread(np.empty, RUN)

    def add_best(self, candidates: Array) -> int:
        self._seeds += 1
        points, best, parts = self._X.take(candidates), 0, len(self._gains)
        args = self._tree, self._leaves, self.potential
        cost = 2.0 * self.potential.rows / self._seeds + 0.3 * len(self._leaves.worst)
        if len(candidates) > 1:
            self._team.run(_sum_gains, parts, cost * len(candidates), *args, points, self._gains)
            best = int(self._gains.sum(axis=0).argmax())
        self._team.run(_add_seed, parts, 4 * cost, *args, points, best, scratch=self._squares)
        return int(candidates[best])


@kernel
def _invert(first: int, last: int, order: Array, positions: Array) -> None:
    for position in range(first, last):
        positions[order[position]] = position


@helper
def _leaves_of(part: int, leaves: Leaves, potential: Potential) -> tuple[int, int]:
    vectors, parts = len(leaves.worst) // LANES, len(potential.tallies)
    return vectors * part // parts * LANES, vectors * (part + 1) // parts * LANES


@helper
def _within_reach(leaves: Leaves, at: int, points: Array, point: int) -> int:
    """Return a bit for each of `LANES` leaves whose box is nearer than its worst point's seed."""
    squares = splat(0, np.float64, LANES)
    for column in range(len(leaves.lows)):
        value = points[u64(point), u64(column)]
        below = load(leaves.lows, (column, at), LANES) - value
        above = value - load(leaves.highs, (column, at), LANES)
        gaps = max(below, above)
        squares += max(gaps, 0) * max(gaps, 0)
    return bits(squares < load(leaves.worst, at, LANES))


@kernel
def _sum_gains(
    first: int,
    last: int,
    tree: KDTree,
    leaves: Leaves,
    potential: Potential,
    points: Array,
    gains: Array,
) -> None:
    for part in range(first, last):
        for trial in range(len(points)):
            gains[part, trial] = 0
        begin, end = _leaves_of(part, leaves, potential)
        for leaf in range(begin, end, LANES):
            for trial in range(len(points)):
                near, sums = _within_reach(leaves, leaf, points, trial), splat(0, np.float64, RUN)
                if not near:
                    continue
                while near:
                    start, near = (leaf + lowest_bit(near)) * tree.leaf_size, near & (near - 1)
                    for at in range(start, min(potential.rows, start + tree.leaf_size), RUN):
                        closest = load(potential.closest, at, RUN)
                        gain = max(0, closest - run_distances(tree, at, points, trial))
                        if potential.weights.size:
                            gain *= load_first(potential.weights, at, RUN, potential.rows - at)
                        sums += gain
                gains[part, trial] += lane_sum(sums)


@kernel
def _add_seed(
    first: int,
    last: int,
    tree: KDTree,
    leaves: Leaves,
    potential: Potential,
    points: Array,
    seed: int,
    spill: Array,
) -> None:
    for part in range(first, last):
        begin, end = _leaves_of(part, leaves, potential)
        for group in range(begin, end, LANES):
            near = _within_reach(leaves, group, points, seed)
            while near:
                leaf, near = group + lowest_bit(near), near & (near - 1)
                start, worst = leaf * tree.leaf_size, splat(0, np.float64, RUN)
                for at in range(start, min(potential.rows, start + tree.leaf_size), RUN):
                    closest = load(potential.closest, at, RUN)
                    squares = run_distances(tree, at, points, seed)
                    worst, closer = max(worst, min(closest, squares)), bits(squares < closest)
                    store(spill, 0, squares)
                    while closer:
                        lane, closer = u64(lowest_bit(closer)), closer & (closer - 1)
                        position = u64(at) + lane
                        bring_closer(potential, part, position, tree.order[position], spill[lane])
                leaves.worst[leaf] = lane_max(worst)
