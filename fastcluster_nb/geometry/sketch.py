"""Cheap copies of rows, in float32 or int8, whose distances come with rigorous bounds.

Rows are first moved into a `Frame`. A sketched row then starts with its *slack*, and its *floor*,
which is its squared norm less the slack. For any two rows x and y, in the frame's unit,

    low = floor(x) + floor(y) - 2 x·y        low <= |x - y|² <= low + 2 (slack(x) + slack(y))

where the product is that of the sketches. The slack depends on its own row alone, so an outlier
widens no other row's bounds.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ..runtime.arrays import Array, aligned_empty, round_up
from ..runtime.jit import by_type, helper, kernel
from ..runtime.memory import load, store, store_first
from ..runtime.processor import HAS_BYTE_DOT, TILE_LANES
from ..runtime.simd import convert, fma, lane_max, lane_sum, magnitude, reinterpret, rint, splat
from ..runtime.threads import Team
from ..runtime.vector import Lanes
from .rows import STRIDE, DenseRows, coordinates
from .tiles import Product, against_four

# The words before a row's coordinates. int8 rows also hold the value of one step, and the sum that
# cancels the 128 that `byte_dot` adds to the other side.
FLOOR, SLACK, STEP, OFFSET = range(4)
FLOAT_HEADER, BYTE_HEADER = 2, 4

#: Coordinates are clamped here so that squares fit float32. Clamping never lengthens a distance,
#: so lower bounds still hold; such a row's slack is infinite.
CLAMP = 2.0**48
#: The floor of the spare rows that end every sketch: they are far from everything.
FAR = 2.0**120
#: Covers whatever underflows in float32.
TINY = 2.0**-100
#: float32's unit roundoff, with a quarter more for the terms of second order.
ROUNDOFF = 1.25 * 2.0**-24
#: Roundings outside the dot product: of the norms, the sums, and the square roots of bounds.
EXTRA_ROUNDINGS = 24
#: An int8 row that misses by e errs by at most 2 e |y| <= e²/t + t |y|², for any t. This t is the
#: usual size of e/|x|, where that bound is tight.
BYTE_ERROR = 2.0**-7
#: Narrower rows gain too little from int8 to pay for its rechecks; wider ones could overflow int32.
BYTE_WIDTHS = range(32, 2**16)
#: An exact distance costs about as much as int8 saves on this many pairs.
PAIRS_PER_RECHECK = 24
SAMPLE_ROWS = 128


class Frame(NamedTuple):
    """Row x is sketched as `(x - origin) * scale`. The origin is padded with zeros."""

    origin: Array
    scale: float


class Sketch(NamedTuple):
    """`words` has a row for each row of the data, and spare ones."""

    words: Array
    frame: Frame


def sketch_of(X: DenseRows, team: Team, worth_bytes: bool) -> Sketch:
    """Sketch `X`: in int8 if the work to come is `worth_bytes` and int8 tells these rows apart."""
    count, width = X.shape
    sample = X.take(slice(None, None, max(1, count // SAMPLE_ROWS)))
    frame = _frame_around(sample)
    in_bytes = worth_bytes and HAS_BYTE_DOT and width in BYTE_WIDTHS
    in_bytes = in_bytes and _bytes_suffice((sample - frame.origin[:width]) * frame.scale)
    length = BYTE_HEADER + round_up(width, STRIDE) // 4 if in_bytes else FLOAT_HEADER + width
    words = empty_words(count, length, np.int32 if in_bytes else np.float32)
    fill_words(words, X, frame, team)
    return Sketch(words, frame)


def _frame_around(sample: Array) -> Frame:
    """Centre on a trimmed mean and scale by a power of two; outliers move neither."""
    ordered, trim = np.sort(sample, axis=0), len(sample) // 16
    kept = ordered[trim : len(sample) - trim]
    origin = np.zeros(round_up(sample.shape[1], STRIDE))
    origin[: sample.shape[1]] = kept.sum(axis=0) / len(kept)
    spread = (kept[-1] - kept[0]).max() or np.abs(sample).max()
    return Frame(origin, math.ldexp(1.0, -max(math.frexp(spread)[1], -500)))


def _bytes_suffice(sample: Array) -> bool:
    """Estimate the share of rows that int8 could not tell from a row's nearest."""
    sample = sample.clip(-CLAMP, CLAMP)
    norms, probes = np.einsum("ij,ij->i", sample, sample), np.arange(0, len(sample), 8)
    both = norms[probes, None] + norms
    squares = both - 2 * np.einsum("ik,jk->ij", sample[probes], sample)
    squares[np.arange(len(probes)), probes] = np.inf
    slack = 2 * BYTE_ERROR * both
    rivals = (squares - slack <= (squares + slack).min(axis=1, keepdims=True)).sum() - len(probes)
    return bool(rivals * PAIRS_PER_RECHECK < squares.size)


def empty_words(count: int, length: int, dtype: Any) -> Array:
    """Return room for `count` sketched rows, and a tile of spare ones."""
    words = aligned_empty((count + TILE_LANES, length), dtype)
    words[count:] = 0
    words.view(np.float32)[count:, FLOOR] = FAR
    return words


def fill_words(words: Array, X: DenseRows, frame: Frame, team: Team) -> None:
    count, cost = len(X.values), 0.4 * X.size + 4 * len(X.values)
    if words.dtype == np.float32:
        team.run(_sketch_floats, count, cost, X, frame, words)
    else:
        team.run(
            _sketch_bytes, count, 2 * cost, X, frame, words.view(np.float32), words.view(np.int8)
        )


@helper
def _framed(X: DenseRows, row: int, column: int, frame: Frame) -> Lanes:
    moved = (coordinates(X, row, column) - load(frame.origin, column, STRIDE)) * frame.scale
    return max(min(moved, CLAMP), -CLAMP)


@helper
def _write_header(words: Array, row: int, norm: float, error: float) -> None:
    words[row, FLOOR] = norm - (error + TINY)
    words[row, SLACK] = error + TINY if norm < CLAMP * CLAMP else np.inf


@kernel
def _sketch_floats(first: int, last: int, X: DenseRows, frame: Frame, words: Array) -> None:
    width = X.values.shape[1]
    for row in range(first, last):
        squares = splat(0, np.float64, STRIDE)
        for column in range(0, width, STRIDE):
            lanes = _framed(X, row, column, frame)
            squares = fma(lanes, lanes, squares)
            store_first(
                words, (row, FLOAT_HEADER + column), convert(lanes, np.float32), width - column
            )
        norm = lane_sum(squares)
        _write_header(words, row, norm, (width + EXTRA_ROUNDINGS) * ROUNDOFF * norm)


@kernel
def _sketch_bytes(
    first: int, last: int, X: DenseRows, frame: Frame, words: Array, codes: Array
) -> None:
    width = X.values.shape[1]
    for row in range(first, last):
        peaks = squares = misses = sums = splat(0, np.float64, STRIDE)
        for column in range(0, width, STRIDE):
            lanes = _framed(X, row, column, frame)
            peaks, squares = max(peaks, magnitude(lanes)), fma(lanes, lanes, squares)
        step = np.float64(np.float32(max(lane_max(peaks) / 127, 2.0**-60)))
        for column in range(0, width, STRIDE):
            lanes = _framed(X, row, column, frame)
            steps = rint(lanes * (1 / step))
            miss = lanes - steps * step
            misses, sums = fma(miss, miss, misses), sums + steps
            store(
                codes, (row, 4 * BYTE_HEADER + column), convert(convert(steps, np.int32), np.int8)
            )
        # x·y - x̂·ŷ = e·y + x·f - e·f for misses e and f; the last term adds e² to each slack.
        norm, missed = lane_sum(squares), lane_sum(misses)
        error = (BYTE_ERROR + EXTRA_ROUNDINGS * ROUNDOFF) * norm + (1 / BYTE_ERROR + 2) * missed
        _write_header(words, row, norm, error)
        words[row, STEP] = step
        words[row, OFFSET] = reinterpret(np.int32(-128 * lane_sum(sums)), np.float32)


@helper
def header(words: Array, row: int, field: int) -> float:
    return reinterpret(words[np.uint64(row), np.uint64(field)], np.float32)


@helper
def tile_header(tile: Array, field: int) -> Lanes:
    return reinterpret(load(tile, (field, 0), TILE_LANES), np.float32)


@by_type
def _start(words: Any, row: Any) -> Callable[..., Lanes]:
    if words.dtype == types.float32:
        return lambda words, row: splat(0, np.float32, TILE_LANES)
    return lambda words, row: splat(words[row, OFFSET], np.int32, TILE_LANES)


@by_type
def _header_length(words: Any) -> Callable[..., int]:
    length = FLOAT_HEADER if words.dtype == types.float32 else BYTE_HEADER
    return lambda words: length


@by_type
def _score(products: Any, tile: Any, words: Any, row: Any) -> Callable[..., Lanes]:
    def of_floats(products: Lanes, tile: Array, words: Array, row: int) -> Lanes:
        return fma(products, -2, header(words, row, FLOOR))

    def of_bytes(products: Lanes, tile: Array, words: Array, row: int) -> Lanes:
        steps = convert(products, np.float32) * tile_header(tile, STEP)
        return fma(steps, np.float32(-2) * header(words, row, STEP), header(words, row, FLOOR))

    return of_floats if words.dtype == types.float32 else of_bytes


@helper
def scores_of(tile: Array, words: Array, rows: Array, at: int) -> Any:
    """Score a tile of sketches against `words[rows[at:at + 4]]`. Add a lane's floor to get `low`."""
    a, b, c, d = (
        np.uint32(rows[at]),
        np.uint32(rows[at + 1]),
        np.uint32(rows[at + 2]),
        np.uint32(rows[at + 3]),
    )
    starts = _start(words, a), _start(words, b), _start(words, c), _start(words, d)
    products = against_four(Product(), tile, words, (a, b, c, d), _header_length(words), starts)
    return (
        _score(products[0], tile, words, a),
        _score(products[1], tile, words, b),
        _score(products[2], tile, words, c),
        _score(products[3], tile, words, d),
    )
