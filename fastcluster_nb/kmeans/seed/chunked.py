"""Seeding from a file: one pass measures the candidates, and another makes a seed of the best."""

import numpy as np

from ...geometry.data.chunks import Chunk, Chunks
from ...geometry.distance.pairwise import all_distances, squares_to_own
from ...runtime.arrays import Array
from .potential import Seeder, new_potential, recount


class ChunkedSeeder(Seeder):
    def __init__(self, X: Chunks) -> None:
        self._X, self.potential = X, new_potential(X.shape[0], X.weights)

    def add_best(self, candidates: Array) -> int:
        points, best = self._X.take(candidates), 0
        if len(candidates) > 1:
            best = int(self._X.fold(self._gains, np.add.reduce, points).argmax())
        self._X.fold(self._bring_closer, any, points[best : best + 1])
        recount(0, self.potential.tallies.shape[1], self.potential)
        return int(candidates[best])

    def _closest(self, chunk: Chunk) -> Array:
        return self.potential.closest[chunk.first : chunk.first + chunk.X.shape[0]]

    def _gains(self, chunk: Chunk, points: Array) -> Array:
        gains = all_distances(chunk.X, points, chunk.team, times=-1.0)
        np.maximum(gains + self._closest(chunk)[:, None], 0, out=gains)
        weights = chunk.weights if chunk.weights.size else np.ones(len(gains))
        return np.asarray(np.einsum("i,ij->j", weights, gains))

    def _bring_closer(self, chunk: Chunk, seed: Array) -> None:
        closest = self._closest(chunk)
        squares = squares_to_own(chunk.X, seed, np.zeros(len(closest), np.int32), chunk.team)
        np.minimum(closest, squares, out=closest)
