"""Cheap copies of rows, in int16 or int8, whose distances come with rigorous bounds.

Rows are first moved into a `Frame`. A quantised row then starts with its *slack*, and its *floor*,
which is its squared norm less the slack. For any two rows x and y, in the frame's unit,

    low = floor(x) + floor(y) - 2 x·y        low <= |x - y|² <= low + 2 (slack(x) + slack(y))

where the product is that of the integers, times both rows' *steps*. The slack depends on its
own row alone, so an outlier widens no other row's bounds.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype

from ...runtime.arrays import Array, aligned_empty, ceil_div, i64, round_up, u32, u64
from ...runtime.jit import by_type, helper, kernel
from ...runtime.simd.access import element_bytes, load, store_first
from ...runtime.simd.dots import BYTE_BIAS, LARGEST_BYTE, add_halves
from ...runtime.simd.operations import (
    convert,
    fma,
    lane_max,
    lane_numbers,
    lane_sum,
    magnitude,
    reinterpret,
    rint,
    splat,
    where,
)
from ...runtime.simd.processor import HAS_BYTE_DOT, HAS_VNNI, SHORT_SUMS, TILE_LANES
from ...runtime.simd.vector import Lanes
from ...runtime.threads import Team
from ..data.rows import STRIDE, DenseRows, coordinates
from .tiles import ALL_COLUMNS, BYTE_WORDS, SHORT_WORDS, Product, against_four

# The words before a row's integers. Only int8 rows have the last: the sum that cancels the bias
# that `byte_dot` adds to the other side.
FLOOR, SLACK, STEP, OFFSET = range(4)

#: Where products of bytes add up in int16, a row is cut into *runs* of this many words, each after
#: an `OFFSET` of its own. Shorter runs allow finer steps, and take longer to add together.
RUN_WORDS = 32 if SHORT_SUMS else ALL_COLUMNS
#: The bytes of a run that share an int16 are no longer than this before they are rounded. After
#: that they are no longer than 181, so by Cauchy-Schwarz no product of two rows overflows it.
LONGEST_HALF = 181 - math.sqrt(2 * RUN_WORDS) / 2

#: Coordinates are clamped here so that squares fit float32. Clamping never lengthens a distance,
#: so lower bounds still hold; such a row's slack is infinite.
CLAMP = 2.0**48
#: The floor of the spare rows that end every table of words: they are far from everything.
FAR = 2.0**120
#: Covers whatever underflows in float32.
TINY = 2.0**-100
#: Covers two dozen float32 roundings: of the norms, the scores, and the square roots of bounds.
ROUNDING = 24 * 2.0**-24
#: No row of integers is longer than this before it is rounded, so no product overflows int32.
LONGEST = 40_000
#: The usual share of its length that a row misses by in int8.
BYTE_MISS = 2.0**-6 if SHORT_SUMS else 2.0**-7
#: Narrower rows gain too little from int8 to pay for its rechecks.
BYTE_WIDTH = 48
#: An exact distance costs about as much as int8 saves on this many pairs.
PAIRS_PER_RECHECK = 64 if HAS_VNNI else 16
#: The frame is set by this many rows, or in small data by every sixteenth.
SAMPLE_ROWS = 128
BATCH = 16


class Frame(NamedTuple):
    """Row x is quantised as `(x - origin) * scale`, and usually misses by `miss` of its length.

    The origin is padded with zeros.
    """

    origin: Array
    scale: float
    miss: float


class Quantised(NamedTuple):
    """`words` has a row for each row of the data, and spare ones."""

    words: Array
    frame: Frame


def quantise(X: DenseRows, team: Team, worth_bytes: bool) -> Quantised:
    """Quantise `X`: in int8 if the work to come is `worth_bytes` and int8 tells these rows apart."""
    count, width = X.shape
    sample = X.take(slice(None, None, max(count // SAMPLE_ROWS, min(16, count // 16), 1)))
    origin, scale = _origin_and_scale(sample)
    in_bytes = worth_bytes and HAS_BYTE_DOT and width >= BYTE_WIDTH
    if in_bytes and _bytes_suffice((sample - origin[:width]) * scale):
        frame = Frame(origin, scale, BYTE_MISS)
        length = OFFSET + ceil_div(width, 4 * RUN_WORDS) + ceil_div(width, 4)
        words = empty_words(count, length, BYTE_WORDS)
    else:
        frame = Frame(origin, scale, math.sqrt(width / 12) / LONGEST)
        words = empty_words(count, OFFSET + ceil_div(width, 2), SHORT_WORDS)
    fill_words(words, X, frame, team)
    return Quantised(words, frame)


def _origin_and_scale(sample: Array) -> tuple[Array, float]:
    """Centre on a trimmed mean and scale by a power of two; outliers move neither."""
    ordered, trim = np.sort(sample, axis=0), len(sample) // 16
    kept = ordered[trim : len(sample) - trim]
    origin = np.zeros(round_up(sample.shape[1], STRIDE))
    origin[: sample.shape[1]] = kept.sum(axis=0) / len(kept)
    spread = (kept[-1] - kept[0]).max() or np.abs(sample).max()
    return origin, math.ldexp(1.0, -max(math.frexp(spread)[1], -500))


def _bytes_suffice(sample: Array) -> bool:
    """Estimate the share of rows that int8 could not tell from a row's nearest."""
    sample = sample.clip(-CLAMP, CLAMP)
    norms, probes = np.einsum("ij,ij->i", sample, sample), np.arange(0, len(sample), 8)
    both = norms[probes, None] + norms
    squares = both - 2 * np.einsum("ik,jk->ij", sample[probes], sample)
    squares[np.arange(len(probes)), probes] = np.inf
    slack = 2 * BYTE_MISS * both
    rivals = (squares - slack <= (squares + slack).min(axis=1, keepdims=True)).sum() - len(probes)
    return bool(rivals * PAIRS_PER_RECHECK < squares.size)


def empty_words(count: int, length: int, dtype: Any) -> Array:
    """Return room for `count` quantised rows, and a tile of spare ones."""
    words = aligned_empty((count + TILE_LANES, length), dtype)
    words[count:] = 0
    words.view(np.float32)[count:, FLOOR] = FAR
    return words


def fill_words(words: Array, X: DenseRows, frame: Frame, team: Team) -> None:
    codes = words.view(np.int8 if words.dtype == BYTE_WORDS else np.int16)
    count = len(X.values)
    team.run(
        quantise_rows, count, 0.5 * X.size + 8 * count, X, frame, words.view(np.float32), codes
    )


@helper
def _framed(X: DenseRows, row: int, column: int, frame: Frame) -> Lanes:
    moved = (coordinates(X, row, column) - load(frame.origin, column, STRIDE)) * frame.scale
    return max(min(moved, CLAMP), -CLAMP)


@kernel
def quantise_rows(
    first: int, last: int, X: DenseRows, frame: Frame, headers: Array, codes: Array
) -> None:
    width, in_bytes = X.values.shape[1], element_bytes(codes) == 1
    start, top = (4 * (OFFSET + 1), LARGEST_BYTE) if in_bytes else (2 * OFFSET, 32767)
    in_runs = in_bytes and SHORT_SUMS
    runs, run_width = (-(-width // (4 * RUN_WORDS)), 4 * RUN_WORDS) if in_runs else (1, width)
    # Steps come first for a whole batch, so that no row waits for its own division.
    for batch in range(first, last, BATCH):
        for row in range(u64(batch), u64(min(last, batch + BATCH))):
            peaks, norm, half = splat(0, np.float64, STRIDE), 0.0, 0.0
            for run in range(runs):
                squares = splat(0, np.float64, STRIDE)
                for column in range(run * run_width, min((run + 1) * run_width, width), STRIDE):
                    lanes = _framed(X, row, column, frame)
                    peaks, squares = max(peaks, magnitude(lanes)), fma(lanes, lanes, squares)
                norm += lane_sum(squares)
                lower, upper = _sums_of_halves(squares)
                half = max(half, lower, upper)
            headers[row, FLOOR] = norm
            headers[row, STEP] = max(
                lane_max(peaks) * (1 / top),
                math.sqrt(half) * (1 / LONGEST_HALF) if in_runs else 0.0,
                math.sqrt(headers[row, FLOOR]) * (1 / LONGEST),
                2.0**-60,
            )
        for row in range(u64(batch), u64(min(last, batch + BATCH))):
            norm, step = np.float64(headers[row, FLOOR]), np.float64(headers[row, STEP])
            misses = splat(0, np.float64, STRIDE)
            for run in range(runs):
                sums = splat(0, np.float64, STRIDE)
                for column in range(run * run_width, min((run + 1) * run_width, width), STRIDE):
                    lanes, at = _framed(X, row, column, frame), start + 4 * run + column
                    steps = rint(lanes * (1 / step))
                    miss = lanes - steps * step
                    misses, sums = fma(miss, miss, misses), sums + steps
                    integers = convert(convert(steps, np.int32), codes.dtype)
                    store_first(codes, (row, at), integers, codes.shape[1] - at)
                if in_bytes:
                    headers[row, OFFSET + run * (RUN_WORDS + 1)] = _offset(sums)
            # Rows that miss by e and f err by 2 |e·y + x·f - e·f|, and 2 |e·y| <= e²/t + t y² for
            # any t; the usual miss makes that tight.
            slack = (frame.miss + ROUNDING) * norm + (1 / frame.miss + 2) * lane_sum(misses) + TINY
            headers[row, FLOOR] = norm - slack
            headers[row, SLACK] = slack if norm < CLAMP * CLAMP else np.inf


@helper
def _sums_of_halves(lanes: Lanes) -> tuple[float, float]:
    """Sum the columns that fill the lower two bytes of a word, and those that fill the upper two."""
    in_lower = (lane_numbers(STRIDE) & 2) == 0
    return lane_sum(where(in_lower, lanes, 0)), lane_sum(where(in_lower, 0, lanes))


@helper
def _offset(sums: Lanes) -> float:
    """Return the word, as a header, that `byte_dot` must start from for bytes with these sums."""
    if SHORT_SUMS:
        lower, upper = _sums_of_halves(-BYTE_BIAS * sums)
        return reinterpret(np.int32(i64(lower) & 0xFFFF | i64(upper) << 16), np.float32)
    return reinterpret(np.int32(i64(-BYTE_BIAS * lane_sum(sums))), np.float32)


@helper
def header(words: Array, row: int, field: int) -> float:
    return reinterpret(words[u64(row), u64(field)], np.float32)


@helper
def tile_header(tile: Array, field: int) -> Lanes:
    return reinterpret(load(tile, (field, 0), TILE_LANES), np.float32)


@by_type
def products_of(tile: Any, words: Any, rows: Any, ahead: Any) -> Callable[..., Any]:
    """Multiply the integers of a tile by those of four rows."""

    def of_shorts(tile: Array, words: Array, rows: Any, ahead: int | None) -> Any:
        zero = splat(0, np.int32, TILE_LANES)
        return against_four(Product(), tile, words, rows, OFFSET, (zero, zero, zero, zero), ahead)

    def of_runs(tile: Array, words: Array, rows: Any, ahead: int | None) -> Any:
        a = b = c = d = splat(0, np.int32, TILE_LANES)
        for offset in range(OFFSET, words.shape[1], RUN_WORDS + 1):
            run = _run_products(tile, words, rows, offset, ahead)
            a, b = add_halves(a, run[0]), add_halves(b, run[1])
            c, d = add_halves(c, run[2]), add_halves(d, run[3])
        return a, b, c, d

    if words.dtype != from_dtype(BYTE_WORDS):
        return of_shorts
    if SHORT_SUMS:
        return of_runs
    return lambda tile, words, rows, ahead: _run_products(tile, words, rows, OFFSET, ahead)


@helper
def _run_products(tile: Array, words: Array, rows: Any, offset: int, ahead: int | None) -> Any:
    starts = (
        splat(words[rows[0], u64(offset)], np.int32, TILE_LANES),
        splat(words[rows[1], u64(offset)], np.int32, TILE_LANES),
        splat(words[rows[2], u64(offset)], np.int32, TILE_LANES),
        splat(words[rows[3], u64(offset)], np.int32, TILE_LANES),
    )
    first = offset + 1
    return against_four(Product(), tile, words, rows, first, starts, ahead, first + RUN_WORDS)


@helper
def _score(products: Lanes, tile: Array, words: Array, row: int) -> Lanes:
    steps = convert(products, np.float32) * tile_header(tile, STEP)
    return fma(steps, np.float32(-2) * header(words, row, STEP), header(words, row, FLOOR))


@helper
def scores_of(tile: Array, words: Array, rows: Array, at: int, ahead: int | None) -> Any:
    """Score a tile of quantised rows against `words[rows[at:at + 4]]`. Add a lane's floor to get `low`."""
    a, b, c, d = (
        u32(rows[at]),
        u32(rows[at + 1]),
        u32(rows[at + 2]),
        u32(rows[at + 3]),
    )
    products = products_of(tile, words, (a, b, c, d), ahead)
    return (
        _score(products[0], tile, words, a),
        _score(products[1], tile, words, b),
        _score(products[2], tile, words, c),
        _score(products[3], tile, words, d),
    )
