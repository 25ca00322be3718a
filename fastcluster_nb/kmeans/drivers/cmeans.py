"""Fuzzy c-means (Bezdek, 1981). Memberships exist for one tile of rows at a time."""

import itertools
import math
from typing import Any

import numpy as np

from ...geometry.data.rows import DenseRows
from ...geometry.distance.tiles import (
    DOUBLE_LANES,
    empty_double_tile,
    fill_double_tile,
    squares_to_four,
)
from ...runtime.arrays import Array, aligned_empty, ceil_div, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, load_first, store
from ...runtime.simd.operations import lane_numbers, lane_sum, power, splat, where
from ...runtime.simd.vector import Lanes
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from ..assign.direct import direct_ns

#: Parts of the rows, each with sums of its own: as many as this, if each gets `PART_ROWS`.
MOST_PARTS, PART_ROWS = 16, 4096
#: Each also gets this many rows for each cluster, so that its sums are small beside its rows.
ROWS_PER_CLUSTER = 8


def _new_scratch(width: int, clusters: int) -> tuple[Array, Array]:
    shares = aligned_empty((2, round_up(clusters, 4), DOUBLE_LANES), np.float64)
    return empty_double_tile(width), shares


def _cost(X: DenseRows, clusters: int, m: float) -> float:
    return (
        3 * direct_ns(X, clusters)
        + (0 if math.frexp(m - 1)[0] == 0.5 else 15) * X.shape[0] * clusters
    )


def fuzzy_centres(
    X: DenseRows,
    weights: Array,
    centres: Array,
    m: float,
    max_iter: int,
    tolerance: float,
    team: Team,
) -> tuple[Array, int]:
    """Iterate until the centres' total squared shift is within `tolerance`. Return them, and the count."""
    clusters, width = centres.shape
    tiles, cost = ceil_div(X.shape[0], DOUBLE_LANES), _cost(X, clusters, m)
    scratch = PerThread(_new_scratch, width, clusters)
    parts = min(MOST_PARTS, 1 + X.shape[0] // max(PART_ROWS, ROWS_PER_CLUSTER * clusters))
    slabs = 1 + int(cost / parts / LONGEST_PIECE_NS)  # each short enough for Ctrl-C
    edges, made = np.linspace(0, tiles, slabs + 1).astype(int).tolist(), 0
    for _ in team.steps("fuzzy c-means", range(max_iter)):
        sums, made = np.zeros((parts, clusters, width + 1)), made + 1
        for begin, end in itertools.pairwise(edges):
            args = X, weights, centres, m, begin, end, sums
            team.run(_sum_pulls, parts, cost / slabs, *args, scratch=scratch)
        pulls, masses = np.hsplit(sums.sum(axis=0), [width])
        shifts = np.divide(pulls, masses, out=np.zeros_like(centres), where=masses > 0)
        centres = centres + shifts
        if (shifts**2).sum() <= tolerance:
            break
    return centres, made


def memberships(X: DenseRows, centres: Array, m: float, dtype: np.dtype, team: Team) -> Array:
    out = np.empty((X.shape[0], len(centres)), dtype)
    scratch = PerThread(_new_scratch, X.shape[1], len(centres))
    tiles, cost = ceil_div(len(out), DOUBLE_LANES), _cost(X, len(centres), m)
    team.run(_write, tiles, cost, X, centres, m, out, scratch=scratch)
    return out


@helper
def _raised(ratios: Lanes, exponent: float) -> Lanes:
    """A power of two is reached by squaring, many times sooner. Squares stop short of underflow."""
    whole = int(min(exponent, 2.0**20))
    if whole != exponent or whole & (whole - 1):
        return power(ratios, exponent)
    while whole > 1:
        ratios = where(ratios > 1e-75, ratios, 0)
        ratios, whole = ratios * ratios, whole >> 1
    return ratios


@helper
def _affinities(
    X: DenseRows, start: int, centres: Array, m: float, tile: Array, shares: Array
) -> Lanes:
    """Set `shares` to each ratio of squared distances, nearest over own, and to its power; sum those.

    Ratios are at most one, so nothing overflows; a row on a centre has one there and zero elsewhere.
    """
    fill_double_tile(tile, X, start)
    zero = total = splat(0, np.float64, DOUBLE_LANES)
    least = zero + np.inf
    for at in range(0, len(centres), 4):
        squares = squares_to_four(tile, centres, at)
        for step in range(4):
            store(shares, (0, at + step, 0), squares[step])
            least = min(least, squares[step])
    for centre in range(len(centres)):
        square = load(shares, (0, centre, 0), DOUBLE_LANES)
        ratio = where(square > least, least / square, 1)
        affinity = _raised(ratio, 1 / (m - 1))
        store(shares, (0, centre, 0), ratio)
        store(shares, (1, centre, 0), affinity)
        total += affinity
    return total


@kernel
def _sum_pulls(
    first: int,
    last: int,
    X: DenseRows,
    weights: Array,
    centres: Array,
    m: float,
    begin: int,
    end: int,
    sums: Array,
    scratch: Any,
) -> None:
    """Sum membership to the m, times the row's offset from the centre and, last, alone."""
    tile, shares = scratch
    count, width = X.values.shape
    tiles, parts = end - begin, len(sums)
    for part in range(first, last):
        for number in range(begin + tiles * part // parts, begin + tiles * (part + 1) // parts):
            start = number * DOUBLE_LANES
            total = _affinities(X, start, centres, m, tile, shares)
            real = lane_numbers(DOUBLE_LANES) < min(count - start, DOUBLE_LANES)
            scale = where(real, 1 / (total * total if m == 2 else power(total, m)), 0)
            if weights.size:
                scale *= load_first(weights, start, DOUBLE_LANES, count - start)
            for centre in range(u64(len(centres))):
                ratio = load(shares, (0, centre, 0), DOUBLE_LANES)
                affinity = load(shares, (1, centre, 0), DOUBLE_LANES)
                pull = ratio * affinity * scale
                sums[part, centre, width] += lane_sum(pull)
                for column in range(u64(width)):
                    offsets = load(tile, (column, 0), DOUBLE_LANES) - centres[centre, column]
                    sums[u64(part), centre, column] += lane_sum(pull * offsets)


@kernel
def _write(
    first: int, last: int, X: DenseRows, centres: Array, m: float, out: Array, scratch: Any
) -> None:
    tile, shares = scratch
    for start in range(first * DOUBLE_LANES, last * DOUBLE_LANES, DOUBLE_LANES):
        total = _affinities(X, start, centres, m, tile, shares)
        for centre in range(len(centres)):
            store(shares, (1, centre, 0), load(shares, (1, centre, 0), DOUBLE_LANES) / total)
        for lane in range(min(DOUBLE_LANES, len(out) - start)):
            for centre in range(len(centres)):
                out[start + lane, centre] = shares[1, centre, lane]
