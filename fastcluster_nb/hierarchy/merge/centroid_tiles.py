"""Nearest centroids for many slots at once, by tiles of sketches, where the tree cannot prune."""

from typing import Any

import numpy as np

from ...geometry.data.rows import dense_rows
from ...geometry.distance.quantised import scores_of
from ...geometry.distance.tiles import empty_tile, fill_tile
from ...geometry.search.sketched import (
    Sketched,
    least_score,
    padded_list,
    score_limits,
    sketched,
)
from ...geometry.search.sweep import sweep_ns
from ...runtime.arrays import Array
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load
from ...runtime.simd.operations import bits, lowest_bit
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import PerThread, Team
from .centroids import Centroids, value_between
from .clusters import Clusters, remember
from .methods import WARD

#: Covers the float32 roundings of a limit.
ALLOWANCE = 1 + 2.0**-20


def _new_scratch(words: Array) -> tuple[Array, Array]:
    return empty_tile(words), np.empty((3, TILE_LANES))


class CentroidTiles:
    """Sketches of the centroids. Each call must list every slot that moved since the last."""

    def __init__(self, centroids: Centroids, clusters: Clusters, team: Team) -> None:
        self._centroids, self._clusters, self._team = centroids, clusters, team
        self._data, self._sketch = sketched(dense_rows(centroids.points), team)
        self._scratch = PerThread(_new_scratch, self._data.words)

    def find_partners(self, slots: Array) -> None:
        centroids, clusters, data = self._centroids, self._clusters, self._data
        moved, count = slots[clusters.versions[slots] > 0], len(centroids.points)
        fresh = sketched(dense_rows(centroids.points[moved]), self._team, self._sketch)[0]
        data.words[moved] = fresh.words[: len(moved)]
        del fresh  # it holds a copy of the rows
        queries, rows = padded_list(slots, count), padded_list(clusters.live(), count)
        tiles, cost = len(queries) // TILE_LANES, 2 * sweep_ns(data.words, len(queries) * len(rows))
        args = data, centroids, clusters, queries, rows
        self._team.run(_find_partners, tiles, cost, *args, scratch=self._scratch)


@helper
def _half_inverse(centroids: Centroids, weights: Any) -> Any:
    """Two of these add up to the squared distance that a value of one stands for."""
    return 0.5 / weights if centroids.method == WARD else weights * 0.0 + 0.5


@helper
def _room(best: Array, variances: Array) -> Any:
    """Each lane's best value, less the part that its own variance takes."""
    return load(best, 0, TILE_LANES) * ALLOWANCE - load(variances, 0, TILE_LANES)


@kernel
def _find_partners(
    first: int,
    last: int,
    data: Sketched,
    centroids: Centroids,
    clusters: Clusters,
    queries: Array,
    rows: Array,
    scratch: Any,
) -> None:
    (tile, lanes), count = scratch, len(centroids.points)
    best, weights, variances = lanes[0], lanes[1], lanes[2]
    for at in range(first * TILE_LANES, last * TILE_LANES, TILE_LANES):
        fill_tile(tile, data.words, 0, queries, at)
        real = bits(load(queries, at, TILE_LANES) < count)
        for lane in range(TILE_LANES):
            slot = min(queries[at + lane], count - 1)
            best[lane] = np.inf
            weights[lane], variances[lane] = clusters.weights[slot], centroids.variances[slot]
        halves = _half_inverse(centroids, load(weights, 0, TILE_LANES))
        for four in range(0, len(rows), 4):
            if rows[four] == count:
                break
            if four % TILE_LANES == 0:  # one limit, that of the most favoured row, serves a stretch
                half, least = 0.0, np.inf
                for row in rows[four : four + TILE_LANES]:
                    if row < count:
                        half = max(half, _half_inverse(centroids, clusters.weights[row]))
                        least = min(least, centroids.variances[row])
                room = _room(best, variances)
                limits = score_limits(tile, (room - least) * (halves + half), data.unit)
            scores = scores_of(tile, data.words, rows, four, None)
            if not real & bits(least_score(scores) <= limits):
                continue
            for offset in range(4):
                row = rows[four + offset]
                if row == count or not real & bits(scores[offset] <= limits):
                    continue
                weight, variance = clusters.weights[row], centroids.variances[row]
                room = _room(best, variances)
                reach = (room - variance) * (halves + _half_inverse(centroids, weight))
                near = real & bits(scores[offset] <= score_limits(tile, reach, data.unit))
                while near:
                    lane, near = lowest_bit(near), near & (near - 1)
                    slot = queries[at + lane]
                    value = value_between(centroids, clusters.weights, slot, row)
                    if value < best[lane] and row != slot:
                        best[lane] = value
                        remember(clusters, slot, row, value)
