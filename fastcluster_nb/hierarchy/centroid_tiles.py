"""Nearest centroids for many slots at once, by tiles of sketches, where the tree cannot prune."""

from typing import Any

import numpy as np

from ..geometry.distance import squared_distance
from ..geometry.rows import dense_rows
from ..geometry.sketch import scores_of
from ..geometry.sweep import Sketched, padded_list, score_limits, sketched, sweep_ns
from ..geometry.tiles import empty_tile, fill_tile
from ..runtime.arrays import Array
from ..runtime.jit import helper, kernel
from ..runtime.memory import load
from ..runtime.processor import TILE_LANES
from ..runtime.simd import bits, lowest_bit
from ..runtime.threads import PerThread, Team
from .centroids import Centroids, value_from
from .clusters import Clusters, remember
from .methods import WARD

#: Covers the float32 roundings of a limit.
ALLOWANCE = 1 + 2.0**-20


class CentroidTiles:
    """Sketches of the centroids. Each call must list every slot that moved since the last."""

    def __init__(self, centroids: Centroids, clusters: Clusters, team: Team) -> None:
        self._centroids, self._clusters, self._team = centroids, clusters, team
        self._data, self._sketch = sketched(dense_rows(centroids.points), team)
        self._scratch = PerThread(
            lambda words: (empty_tile(words), np.empty((3, TILE_LANES))), self._data.words
        )

    def find_partners(self, slots: Array) -> None:
        centroids, clusters, data = self._centroids, self._clusters, self._data
        moved, count = slots[clusters.versions[slots] > 0], len(centroids.points)
        data.words[moved] = sketched(dense_rows(centroids.points[moved]), self._team, self._sketch)[
            0
        ].words[: len(moved)]
        queries, rows = padded_list(slots, count), padded_list(clusters.live(), count)
        cost = 2 * sweep_ns(data.words, len(queries) * len(rows))
        args = data, centroids, clusters, queries, rows
        self._team.run(
            _find_partners, len(queries) // TILE_LANES, cost, *args, scratch=self._scratch
        )


@helper
def _half_inverse(centroids: Centroids, weights: Any) -> Any:
    """Two of these add up to the squared distance that a value of one stands for."""
    return 0.5 / weights if centroids.method == WARD else weights * 0.0 + 0.5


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
            best[lane], weights[lane], variances[lane] = (
                np.inf,
                clusters.weights[slot],
                centroids.variances[slot],
            )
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
                room = load(best, 0, TILE_LANES) * ALLOWANCE - load(variances, 0, TILE_LANES)
                limits = score_limits(tile, (room - least) * (halves + half), data.unit)
            scores = scores_of(tile, data.words, rows, four, None)
            if not real & bits(min(min(scores[0], scores[1]), min(scores[2], scores[3])) <= limits):
                continue
            for offset in range(4):
                row = rows[four + offset]
                if row == count or not real & bits(scores[offset] <= limits):
                    continue
                weight, variance = clusters.weights[row], centroids.variances[row]
                room = (
                    load(best, 0, TILE_LANES) * ALLOWANCE
                    - load(variances, 0, TILE_LANES)
                    - variance
                )
                near = real & bits(
                    scores[offset]
                    <= score_limits(
                        tile, room * (halves + _half_inverse(centroids, weight)), data.unit
                    )
                )
                while near:
                    lane, near = lowest_bit(near), near & (near - 1)
                    slot = queries[at + lane]
                    square = squared_distance(data.rows, slot, data.rows, row)
                    value = value_from(
                        centroids, square, weights[lane], weight, variances[lane], variance
                    )
                    if value < best[lane] and row != slot:
                        best[lane] = value
                        remember(clusters, slot, row, value)
