"""The expectation step: each component's density at each row, with a row in each lane."""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import STRIDE, DenseRows
from ...geometry.distance.tiles import DOUBLE_LANES, Product, against_four, fill_double_tile
from ...runtime.arrays import Array, aligned_empty, ceil_div, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import load, store
from ...runtime.simd.operations import fma, reinterpret, splat, where
from ...runtime.simd.vector import Lanes
from ...runtime.threads import PerThread, Team

#: Rows that are measured against one component before the next, while its factor is in the cache.
BLOCK = 256
#: The logarithm of about the least normal float64.
UNDERFLOW = -708.0
#: Whitened means that lie within this of each other can be subtracted at a loss of four digits.
NEAR = 1e4

_LOG2_E, _LN2_HIGH, _LN2_LOW = 1 / math.log(2), 0.6931471803691238, 1.9082149292705877e-10
#: Adding this rounds to a whole number, and leaves that with the exponent's bias in the low bits.
_ROUNDER = 2.0**52 + 1023
_TAYLOR = tuple(1 / math.factorial(degree) for degree in range(12, -1, -1))


class Components(NamedTuple):
    """A component's weighted log density is its `peak`, less half the square of the whitened gap.

    A gap from the mean is whitened by a row of `scales`, or if there are none by one of the lower
    triangular `whiteners`; a single one serves all components. If there are both, the rows' gaps
    from `origin` are whitened once, and `means` are in those coordinates.
    """

    peaks: Array
    means: Array
    scales: Array
    whiteners: Array
    origin: Array

    def row_ns(self) -> float:
        """Estimate the time that one row takes."""
        count, width = self.means.shape
        triangles = len(self.whiteners) if self.scales.size else count
        return count * (0.5 + 0.04 * width) + 0.012 * triangles * (width + 4) ** 2 + width


def components_of(weights: Array, means: Array, factors: Array) -> Components:
    """`factors` are the precisions' Cholesky factors: diagonals, or one or all of the matrices."""
    (count, width), none = means.shape, np.empty((0, 0))
    diagonals = factors if factors.ndim == 2 else factors.diagonal(axis1=1, axis2=2)
    with np.errstate(divide="ignore"):
        peaks = np.log(weights) + np.log(diagonals).sum(axis=1) - width / 2 * math.log(2 * math.pi)
    means, origin = np.array(means, np.float64, order="C"), weights @ means
    if factors.ndim == 2:
        return Components(peaks, means, np.array(factors, order="C"), np.empty((0, 0, 0)), origin)
    whiteners = np.zeros((len(factors), round_up(width, 4), width))
    whiteners[:, :width] = factors.swapaxes(1, 2)
    if len(factors) < count and np.abs(whitened := (means - origin) @ factors[0]).max() < NEAR:
        return Components(peaks, whitened, np.ones_like(means), whiteners, origin)
    return Components(peaks, means, none, whiteners, origin)


class Block(NamedTuple):
    """Some rows as `tiles`, a value for each component of each tile, and two tiles to work in."""

    tiles: Array
    values: Array
    gaps: Array
    whitened: Array


def new_block(width: int, components: int) -> Block:
    tiles, tile = BLOCK // DOUBLE_LANES, (round_up(width, STRIDE), DOUBLE_LANES)
    shapes = (tiles, *tile), (tiles, components, DOUBLE_LANES), tile, tile
    return Block(*(aligned_empty(shape, np.float64) for shape in shapes))


@helper
def fill_block(block: Block, X: DenseRows, start: int) -> int:
    """Take the rows from `start` on, and return the number of tiles that they fill."""
    tiles = (min(BLOCK, len(X.values) - start) + DOUBLE_LANES - 1) // DOUBLE_LANES
    for tile in range(tiles):
        fill_double_tile(block.tiles[tile], X, start + tile * DOUBLE_LANES)
    return tiles


@helper
def _whiten(block: Block, tile: int, centre: Array, whitener: Array, keep: bool) -> Lanes:
    """Return the squared lengths of a tile's whitened gaps from `centre`, and maybe `keep` those."""
    zero = squares = splat(0, np.float64, DOUBLE_LANES)
    for column in range(u64(len(centre))):
        gaps = load(block.tiles, (tile, column, 0), DOUBLE_LANES) - centre[column]
        store(block.gaps, (column, 0), gaps)
    for at in range(0, len(centre), 4):
        rows, triangle = (at, at + 1, at + 2, at + 3), whitener[:, : at + 4]
        four = against_four(
            Product(), block.gaps, triangle, rows, 0, (zero, zero, zero, zero), None
        )
        for step in range(4):
            squares = fma(four[step], four[step], squares)
            if keep:
                store(block.whitened, (at + step, 0), four[step])
    return squares


@helper
def log_densities(block: Block, tiles: int, model: Components) -> None:
    """Set the block's values to each component's weighted log density."""
    count, width = model.means.shape
    if not model.scales.size:
        for component in range(count):
            whitener = model.whiteners[min(component, len(model.whiteners) - 1)]
            for tile in range(tiles):
                squares = _whiten(block, tile, model.means[component], whitener, False)
                store(
                    block.values, (tile, component, 0), fma(squares, -0.5, model.peaks[component])
                )
        return
    for tile in range(tiles):
        columns = block.tiles[tile]
        if len(model.whiteners):
            _whiten(block, tile, model.origin, model.whiteners[0], True)
            columns = block.whitened
        for component in range(u64(count)):
            squares = splat(0, np.float64, DOUBLE_LANES)
            for column in range(u64(width)):
                gaps = load(columns, (column, 0), DOUBLE_LANES) - model.means[component, column]
                gaps *= model.scales[component, column]
                squares = fma(gaps, gaps, squares)
            store(block.values, (tile, component, 0), fma(squares, -0.5, model.peaks[component]))


@helper
def _exp(powers: Lanes) -> Lanes:
    """e to the powers from `UNDERFLOW` to 0: a power of two, times a series for what remains."""
    rounded = fma(powers, _LOG2_E, _ROUNDER)
    twos = rounded - _ROUNDER
    rest = fma(twos, -_LN2_LOW, fma(twos, -_LN2_HIGH, powers))
    series = splat(_TAYLOR[0], np.float64, DOUBLE_LANES)
    for degree in range(1, len(_TAYLOR)):
        series = fma(series, rest, _TAYLOR[degree])
    return series * reinterpret(reinterpret(rounded, np.int64) * 2**52, np.float64)


@helper
def exponentiate(values: Array, floor: float) -> tuple[Lanes, Lanes]:
    """Turn a tile's log densities into ratios to each row's greatest, or zero if below e to `floor`.

    Return the greatest and the sum of the ratios.
    """
    total = splat(0, np.float64, DOUBLE_LANES)
    greatest = total - np.inf
    for component in range(len(values)):
        greatest = max(greatest, load(values, (component, 0), DOUBLE_LANES))
    for component in range(len(values)):
        powers = load(values, (component, 0), DOUBLE_LANES) - greatest
        ratios = where(powers > floor, _exp(max(powers, floor)), 0)
        store(values, (component, 0), ratios)
        total += ratios
    return greatest, total


class Answers(NamedTuple):
    """For each row: its likeliest component, its log density, and its responsibilities."""

    labels: Array
    scores: Array
    shares: Array


def answer(X: DenseRows, model: Components, wanted: str, dtype: np.dtype, team: Team) -> Array:
    """Return the one of the `Answers` that is `wanted`."""
    (count, width), components = X.shape, len(model.means)
    labels, scores, shares = (count * (name == wanted) for name in Answers._fields)
    answers = Answers(
        np.empty(labels, np.int64), np.empty(scores, dtype), np.empty((shares, components), dtype)
    )
    scratch, cost = PerThread(new_block, width, components), count * (model.row_ns() + 5)
    with team.stage("Densities", cost):
        team.run(_answer, ceil_div(count, BLOCK), cost, X, model, answers, scratch=scratch)
    return np.asarray(getattr(answers, wanted))


@kernel
def _answer(
    first: int, last: int, X: DenseRows, model: Components, answers: Answers, block: Block
) -> None:
    spill = block.gaps
    for start in range(first * BLOCK, last * BLOCK, BLOCK):
        tiles = fill_block(block, X, start)
        log_densities(block, tiles, model)
        for tile in range(tiles):
            values, row = block.values[tile], start + tile * DOUBLE_LANES
            lanes = min(DOUBLE_LANES, len(X.values) - row)
            if answers.labels.size:
                store(spill, (0, 0), _likeliest(values))
                for lane in range(lanes):
                    answers.labels[row + lane] = spill[0, lane]
                continue
            greatest, total = exponentiate(values, UNDERFLOW)
            store(spill, (0, 0), greatest)
            store(spill, (1, 0), total)
            for lane in range(lanes):
                if answers.scores.size:
                    answers.scores[row + lane] = spill[0, lane] + math.log(spill[1, lane])
                    continue
                scale = 1 / spill[1, lane]
                for component in range(u64(len(values))):
                    answers.shares[u64(row + lane), component] = values[component, lane] * scale


@helper
def _likeliest(values: Array) -> Lanes:
    """The first component of greatest density."""
    best, greatest = splat(0, np.float64, DOUBLE_LANES), load(values, (0, 0), DOUBLE_LANES)
    for component in range(1, len(values)):
        lanes = load(values, (component, 0), DOUBLE_LANES)
        best, greatest = where(lanes > greatest, component, best), max(greatest, lanes)
    return best
