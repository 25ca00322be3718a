"""One pass over rows, which sums all that the maximisation step needs.

Responsibilities exist for one block of rows at a time.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows
from ...geometry.distance.tiles import DOUBLE_LANES
from ...runtime.arrays import Array, aligned_empty, ceil_div, read_only, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, load, store
from ...runtime.simd.operations import fma, lane_numbers, lane_sum, splat, sqrt, where
from ...runtime.simd.processor import REGISTER_LANES
from ...runtime.threads import LONGEST_PIECE_NS, PerThread, Team
from .densities import BLOCK, Block, Components, exponentiate, fill_block, log_densities, new_block

#: float64 lanes in one register.
LANES = REGISTER_LANES // 2
#: A responsibility below e to this counts as zero. A billion of them change no sum's last digit.
NEGLIGIBLE = -80.0
#: Columns of a block that stay in the first cache while all components pass them.
CACHED_COLUMNS = 8
#: Parts of the rows have sums of their own, so that threads never change the order of adding.
#: There are as many as fit in `PARTS_BYTES`, within these limits.
FEWEST_PARTS, MOST_PARTS, PARTS_BYTES = 4, 48, 2**24


class Sums(NamedTuple):
    """Sums over rows, weighted by each component's responsibilities, of gaps from its origin.

    `masses` sum ones, `pulls` the gaps, and `scatters` their squares or their outer products.
    """

    log_likelihood: Any
    masses: Array
    pulls: Array
    scatters: Array


def merge_sums(parts: list[Sums]) -> Sums:
    return Sums._make(map(sum, zip(*parts, strict=True)))


class Responsibilities(NamedTuple):
    """They are given as `labels` or as `shares`, unless both are empty and the `model` decides."""

    model: Components
    labels: Array = read_only(np.empty(0, np.int32))
    shares: Array = read_only(np.empty((0, 0)))


def sum_rows(
    X: DenseRows, source: Responsibilities, origins: Array, matrices: bool, team: Team
) -> Sums:
    """Sum outer products if `matrices`, and otherwise squares."""
    (count, width), blocks = origins.shape, ceil_div(X.shape[0], BLOCK)
    shape = (count, round_up(width, 4), round_up(width, 4)) if matrices else (count, 1, width)
    parts = min(blocks, MOST_PARTS, max(FEWEST_PARTS, PARTS_BYTES // (8 * math.prod(shape))))
    sums = Sums(*(np.zeros((parts, *tail)) for tail in ((), (count,), origins.shape, shape)))
    cost = X.shape[0] * (source.model.row_ns() + count * width * (0.05 + 0.01 * width * matrices))
    slabs = ceil_div(blocks, parts * max(1, int(blocks * LONGEST_PIECE_NS / cost)))  # for Ctrl-C
    scratch = PerThread(_new_scratch, width, count)
    for begin, end in pairwise(blocks * slab // slabs for slab in range(slabs + 1)):
        args = X, source, origins, matrices, begin, end, sums
        team.run(_sum_parts, parts, cost / slabs, *args, scratch=scratch)
    log_likelihood, masses, pulls, scatters = (field.sum(axis=0) for field in sums)
    if not matrices:
        return Sums(log_likelihood, masses, pulls, scatters[:, 0])
    lower = scatters[:, :width, :width]
    symmetric = np.where(np.tri(width, dtype=bool), lower, lower.swapaxes(1, 2))
    return Sums(log_likelihood, masses, pulls, symmetric)


def _new_scratch(width: int, components: int) -> tuple[Block, Array]:
    """The second part has a row for each column's gaps, and a last for their weights."""
    listed = aligned_empty((round_up(width, 4) + 1, BLOCK + LANES), np.float64)
    listed[:] = 0
    return new_block(width, components), listed


@kernel
def _sum_parts(
    first: int,
    last: int,
    X: DenseRows,
    source: Responsibilities,
    origins: Array,
    matrices: bool,
    begin: int,
    end: int,
    sums: Sums,
    scratch: Any,
) -> None:
    block, listed = scratch
    blocks, parts = end - begin, len(sums.masses)
    for part in range(first, last):
        for number in range(begin + blocks * part // parts, begin + blocks * (part + 1) // parts):
            start = number * BLOCK
            tiles, rows = fill_block(block, X, start), min(BLOCK, len(X.values) - start)
            if source.labels.size or source.shares.size:
                _copy_given(block, tiles, source, start, rows)
            else:
                sums.log_likelihood[part] += _expect(block, tiles, source.model, rows)
            _add_masses(block, tiles, sums.masses[part])
            if matrices:
                _add_products(block, tiles, origins, listed, sums.pulls[part], sums.scatters[part])
            else:
                _add_squares(block, tiles, origins, sums.pulls[part], sums.scatters[part])


@helper
def _copy_given(block: Block, tiles: int, source: Responsibilities, start: int, rows: int) -> None:
    for tile in range(tiles):
        for component in range(block.values.shape[1]):
            store(block.values, (tile, component, 0), splat(0, np.float64, DOUBLE_LANES))
    for row in range(rows):
        tile, lane = row // DOUBLE_LANES, row % DOUBLE_LANES
        if source.labels.size:
            block.values[tile, source.labels[start + row], lane] = 1
        for component in range(source.shares.shape[1]):
            block.values[tile, component, lane] = source.shares[start + row, component]


@helper
def _expect(block: Block, tiles: int, model: Components, rows: int) -> float:
    """Set the block's values to responsibilities, and return the log likelihood of its `rows`."""
    log_densities(block, tiles, model)
    logs, product = splat(0, np.float64, DOUBLE_LANES), splat(1, np.float64, DOUBLE_LANES)
    for tile in range(tiles):
        values, real = block.values[tile], lane_numbers(DOUBLE_LANES) < rows - tile * DOUBLE_LANES
        greatest, total = exponentiate(values, NEGLIGIBLE)
        logs, product = logs + where(real, greatest, 0), product * where(real, total, 1)
        scale = where(real, 1 / total, 0)
        for component in range(len(values)):
            store(values, (component, 0), load(values, (component, 0), DOUBLE_LANES) * scale)
    store(block.gaps, (0, 0), product)  # of numbers from 1 to k, which spares most logarithms
    log_likelihood = lane_sum(logs)
    for lane in range(DOUBLE_LANES):
        log_likelihood += math.log(block.gaps[0, lane])
    return float(log_likelihood)


@helper
def _add_masses(block: Block, tiles: int, masses: Array) -> None:
    for component in range(len(masses)):
        mass = splat(0, np.float64, DOUBLE_LANES)
        for tile in range(tiles):
            mass += load(block.values, (tile, component, 0), DOUBLE_LANES)
        masses[component] += lane_sum(mass)


@helper
def _add_squares(block: Block, tiles: int, origins: Array, pulls: Array, scatters: Array) -> None:
    count, width = origins.shape
    for group in range(0, width, CACHED_COLUMNS):
        for component in range(u64(count)):
            for column in range(u64(group), u64(min(group + CACHED_COLUMNS, width))):
                origin = origins[component, column]
                pull = squares = splat(0, np.float64, DOUBLE_LANES)
                for tile in range(tiles):
                    gaps = load(block.tiles, (tile, column, 0), DOUBLE_LANES) - origin
                    weighted = gaps * load(block.values, (tile, component, 0), DOUBLE_LANES)
                    pull, squares = pull + weighted, fma(weighted, gaps, squares)
                pulls[component, column] += lane_sum(pull)
                scatters[component, 0, column] += lane_sum(squares)


@helper
def _add_products(
    block: Block, tiles: int, origins: Array, listed: Array, pulls: Array, scatters: Array
) -> None:
    for component in range(len(origins)):
        rows = _list_gaps(block, tiles, component, origins[component], listed, pulls[component])
        if rows:
            _add_triangle(listed, origins.shape[1], rows, scatters[component])


@helper
def _list_gaps(
    block: Block, tiles: int, component: int, origin: Array, listed: Array, pulls: Array
) -> int:
    """List the gaps of the rows that a component has a share in, each times that share's root.

    On wide data those are few. Return their number; a vector of zeros follows them.
    """
    zero, roots, rows = splat(0, np.float64, LANES), len(listed) - 1, 0
    for tile in range(tiles):
        shares = load(block.values, (tile, component, 0), DOUBLE_LANES)
        store(listed, (roots, tile * DOUBLE_LANES), sqrt(shares))
    for column in range(u64(len(origin))):
        pull, centre, rows = zero, origin[column], 0
        for tile in range(tiles):
            for lane in range(0, DOUBLE_LANES, LANES):
                root = load(listed, (roots, tile * DOUBLE_LANES + lane), LANES)
                gaps = (load(block.tiles, (tile, column, lane), LANES) - centre) * root
                pull += gaps * root
                rows += append(listed, (column, rows), gaps, root > 0)
        if not rows:
            break
        store(listed, (column, rows), zero)
        pulls[column] += lane_sum(pull)
    return rows


@helper
def _add_triangle(listed: Array, width: int, rows: int, scatter: Array) -> None:
    """Add the products of the listed columns to the lower triangle, four by two at a time."""
    zero = splat(0, np.float64, LANES)
    for i in range(0, width, 4):
        for j in range(0, min(i + 4, width), 2):
            left = right = (zero, zero, zero, zero)
            for at in range(0, rows, LANES):
                four = (
                    load(listed, (i, at), LANES), load(listed, (i + 1, at), LANES),
                    load(listed, (i + 2, at), LANES), load(listed, (i + 3, at), LANES),
                )  # fmt: skip
                left = _add_four(left, four, load(listed, (j, at), LANES))
                right = _add_four(right, four, load(listed, (j + 1, at), LANES))
            for step in range(4):
                scatter[u64(i + step), u64(j)] += lane_sum(left[step])
                scatter[u64(i + step), u64(j + 1)] += lane_sum(right[step])


@helper
def _add_four(sums: Any, four: Any, factor: Any) -> Any:
    return (
        fma(four[0], factor, sums[0]), fma(four[1], factor, sums[1]),
        fma(four[2], factor, sums[2]), fma(four[3], factor, sums[3]),
    )  # fmt: skip
