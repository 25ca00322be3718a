"""The nearest centroid of one cluster at a time, in many columns, where each merge decides the next.

A sweep would fill one lane of its tile of queries. Here the others lie in tiles instead, which the
one query passes. They are in int16: in many columns a large cluster is almost equally far from all
the rest, and int8 could not tell those apart.
"""

from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows, dense_rows
from ...geometry.distance.quantised import (
    FLOOR,
    Frame,
    empty_words,
    quantise,
    quantise_rows,
    scores_of,
    tile_header,
)
from ...geometry.distance.tiles import as_tiles
from ...runtime.arrays import ALL_ONES, Array, i64, round_up, u64
from ...runtime.jit import helper
from ...runtime.sampling import spread_rows
from ...runtime.simd.access import load
from ...runtime.simd.operations import bits, convert, lane_min, lane_numbers, lowest_bit, where
from ...runtime.simd.processor import TILE_LANES
from ...runtime.threads import Team
from .centroids import Centroids, linkage_value, unite_centroids, value_between
from .clusters import Clusters
from .in_sweep import quantise_centroids

#: Rows from which a crowd's frame is set.
FRAME_ROWS = 256


class Query(NamedTuple):
    """Room for one centroid, less an origin, and for its quantised words under three dtypes."""

    row: DenseRows
    frame: Frame
    words: Array
    headers: Array
    codes: Array
    names: Array


class CentroidTiles(NamedTuple):
    """Crowd c has `tiles[edges[c]:edges[c + 1]]`, quantised by `origins[c]` and `scales[c]`.

    The cluster in a slot is at `positions[slot]` of the tiles, and of `slots`, `weights` and
    `variances`. The dead stay where they were.
    """

    centroids: Centroids
    tiles: Array
    edges: Array
    origins: Array
    scales: Array
    positions: Array
    slots: Array
    weights: Array
    variances: Array
    query: Query


def tiles_over(
    centroids: Centroids, clusters: Clusters, crowds: list[Array], team: Team
) -> CentroidTiles:
    crowds = [live for crowd in crowds if len(live := crowd[clusters.weights[crowd] > 0])]
    samples = (centroids.points[crowd[spread_rows(len(crowd), FRAME_ROWS)]] for crowd in crowds)
    models = [quantise(dense_rows(sample), team, worth_bytes=False) for sample in samples]
    # Repeats fill each crowd's last tile. A cluster's position is its first.
    crowds = [np.resize(crowd, round_up(len(crowd), TILE_LANES)) for crowd in crowds]
    slots, starts = np.concatenate(crowds), np.cumsum([0, *map(len, crowds)])
    positions, (like, frame) = np.empty(len(clusters.rows), np.intp), models[0]
    live, firsts = np.unique(slots, return_index=True)
    positions[live], words = firsts, np.empty((len(slots), like.shape[1]), like.dtype)
    for crowd, start, model in zip(crowds, starts, models, strict=False):
        quantise_centroids(
            centroids, crowd, model.frame, words, start + np.arange(len(crowd)), team
        )
    one = empty_words(1, like.shape[1], like.dtype)
    query = Query(
        row=DenseRows(np.empty((1, centroids.points.shape[1])), ALL_ONES),
        frame=frame._replace(origin=np.zeros_like(frame.origin)),
        words=one,
        headers=one.view(np.float32),
        codes=one.view(np.int16),
        names=np.zeros(4, np.int32),
    )
    return CentroidTiles(
        centroids=centroids,
        tiles=as_tiles(words, TILE_LANES, team, words.dtype),
        edges=starts // TILE_LANES,
        origins=np.array([model.frame.origin for model in models]),
        scales=np.array([model.frame.scale for model in models]),
        positions=positions,
        slots=slots,
        weights=clusters.weights[slots],
        variances=centroids.variances[slots],
        query=query,
    )


@helper
def _crowd_of(engine: CentroidTiles, slot: int) -> int:
    crowd = 0
    while engine.edges[crowd + 1] * TILE_LANES <= engine.positions[slot]:
        crowd += 1
    return crowd


@helper
def _quantise_query(engine: CentroidTiles, slot: int, crowd: int) -> None:
    (_, points, remainders, _), query = engine.centroids, engine.query
    for column in range(points.shape[1]):
        moved = points[u64(slot), column] - engine.origins[u64(crowd), column]
        query.row.values[0, column] = moved + remainders[u64(slot), column]
    frame = Frame(query.frame.origin, engine.scales[crowd], query.frame.miss)
    quantise_rows(i64(0), i64(1), query.row, frame, query.headers, query.codes)


def nearest_in_tiles(
    engine: CentroidTiles, clusters: Clusters, slot: int, partner: int, value: float, scratch: Any
) -> tuple[int, float]:
    """Look only at clusters that changed no later than this one.

    So the many that are nearest to one growing cluster need not search again each time it moves.
    """
    centroids, query = engine.centroids, engine.query
    weight, variance = clusters.weights[slot], centroids.variances[slot]
    own, crowds = _crowd_of(engine, slot), len(engine.scales)
    for step in range(crowds):  # its own first: seen from afar, all of another crowd look alike
        crowd = (own + step) % crowds
        _quantise_query(engine, slot, crowd)
        unit = 1 / engine.scales[crowd] ** 2
        for tile in range(engine.edges[crowd], engine.edges[crowd + 1]):
            words, at = engine.tiles[tile], tile * TILE_LANES
            lows = scores_of(words, query.words, query.names, 0, None)[0] + tile_header(
                words, FLOOR
            )
            scratch.spent[0] += 3 * len(words)
            weights = load(engine.weights, at, TILE_LANES)
            variances = load(engine.variances, at, TILE_LANES)
            squares = convert(lows, np.float64) * unit
            bounds = linkage_value(centroids.method, squares, weight, weights, variance, variances)
            while bits(bounds < value):  # the likeliest first, to rule the others out
                lane = lowest_bit(bits(bounds == lane_min(bounds)))
                bounds = where(lane_numbers(TILE_LANES) == lane, np.inf, bounds)
                other = engine.slots[at + lane]
                is_older = clusters.versions[other] <= clusters.versions[slot]
                if is_older and clusters.weights[other] and other != slot:
                    found = value_between(centroids, clusters.weights, slot, other)
                    scratch.spent[0] += 20 + 2 * len(words)
                    if found < value:
                        partner, value = other, found
    return partner, value


def unite_in_tiles(engine: CentroidTiles, clusters: Clusters, kept: int, gone: int) -> bool:
    unite_centroids(engine.centroids, clusters.weights, kept, gone)
    at = engine.positions[kept]
    engine.weights[at], engine.variances[at] = (
        clusters.weights[kept],
        engine.centroids.variances[kept],
    )
    _quantise_query(engine, kept, _crowd_of(engine, kept))
    for word in range(engine.query.words.shape[1]):
        engine.tiles[at // TILE_LANES, word, at % TILE_LANES] = engine.query.words[0, word]
    return True
