"""Yinyang's bounds (Ding and others, 2015), which spare most rows most centres.

Each row has an upper bound on the distance to its own centre and, for each group of centres, a
lower bound on the distance to every other centre in the group. The group is *doubtful* for the row
when that bound does not exceed the upper one. Bounds are float32, in the quantised rows' unit, and always
rounded outwards.
"""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.data.rows import DenseRows
from ...geometry.distance.exact import squared_distance
from ...runtime.arrays import Array, ceil_div, round_up, u64
from ...runtime.jit import helper, kernel
from ...runtime.simd.access import append, gather, load, store
from ...runtime.simd.operations import lane_numbers, splat, where
from ...runtime.simd.processor import REGISTER_LANES

UP, DOWN = 1 + 2.0**-22, 1 - 2.0**-22
#: No lower bound is above this, so a drift of twice as much makes every group doubtful.
CEILING = 2.0**60
#: Covers a distance that underflows in float32.
SPECK = 2.0**-60


class Groups(NamedTuple):
    """`members[group]` lists centres, padded with their count to a multiple of four."""

    members: Array
    of: Array


class Bounds(NamedTuple):
    """`labels[block, row]`, `upper[block, row]` and `lower[block, group, row]`."""

    labels: Array
    upper: Array
    lower: Array


class Drift(NamedTuple):
    """How far each centre has moved, and the farthest in each group."""

    centres: Array
    groups: Array


def group_centres(centres: Array, most: int) -> Groups:
    """Cut the centres into at most `most` compact groups, so that a row's rivals share a few."""
    count = len(centres)
    size = round_up(ceil_div(count, most), 4)
    members = np.full(round_up(count, size), count, np.int32)
    members[:count] = _in_halves(centres, np.arange(count), size)
    return Groups(members.reshape(-1, size), (members.argsort()[:count] // size).astype(np.int32))


def _in_halves(centres: Array, names: Array, size: int) -> Array:
    if len(names) <= size:
        return names
    points = centres[names] - centres[names].mean(axis=0)
    points /= np.abs(points).max() or 1
    along = np.einsum("ij,ij->i", points, points)
    for _ in range(3):  # power iteration, towards the principal axis
        along = np.einsum("ij,j->i", points, np.einsum("ij,i->j", points, along))
    names, half = names[along.argsort()], ceil_div(len(names), 2 * size) * size
    return np.concatenate(
        [_in_halves(centres, part, size) for part in (names[:half], names[half:])]
    )


def unknown_bounds(count: int, block: int, groups: int) -> Bounds:
    """Return bounds under which every row is doubtful, and the rows that pad the last block never."""
    blocks = ceil_div(count, block)
    upper = np.full((blocks, block), np.inf, np.float32)
    upper.reshape(-1)[count:] = -np.inf
    return Bounds(
        np.zeros((blocks, block), np.int32), upper, np.zeros((blocks, groups, block), np.float32)
    )


@helper
def above(square: float, scale: float) -> float:
    return math.sqrt(square) * scale * UP + SPECK


@helper
def below(square: float, scale: float) -> float:
    return min(math.sqrt(square) * scale * DOWN - SPECK, CEILING)


@kernel
def measure_drift(
    old: DenseRows, new: DenseRows, scale: float, groups: Groups, drift: Drift
) -> None:
    for group in range(len(drift.groups)):
        drift.groups[group] = 0
    for centre in range(len(drift.centres)):
        moved = min(above(squared_distance(old, centre, new, centre), scale), 2 * CEILING)
        drift.centres[centre] = moved
        drift.groups[groups.of[centre]] = max(drift.groups[groups.of[centre]], moved)


@helper
def loosen(
    bounds: Bounds, drift: Drift, many: int, broad: Array, narrow: Array, reach: Array
) -> tuple[int, int]:
    """Allow for the drift in one block. List the rows with `many` doubtful groups, and with fewer.

    `reach` becomes the upper bound for rows with fewer, and minus infinity for all others.
    """
    broad_count = narrow_count = 0
    for at in range(0, len(bounds.upper), REGISTER_LANES):
        moved = gather(drift.centres, 0, load(bounds.labels, at, REGISTER_LANES))
        upper = (load(bounds.upper, at, REGISTER_LANES) + moved) * UP
        store(bounds.upper, at, upper)
        doubts = splat(0, np.int32, REGISTER_LANES)
        for group in range(len(bounds.lower)):
            lower = (
                load(bounds.lower, (group, at), REGISTER_LANES) - drift.groups[u64(group)]
            ) * DOWN
            store(bounds.lower, (group, at), lower)
            doubts = where(lower <= upper, doubts + 1, doubts)
        rows, few = lane_numbers(REGISTER_LANES) + at, (doubts > 0) & (doubts < many)
        broad_count += append(broad, broad_count, rows, doubts >= many)
        narrow_count += append(narrow, narrow_count, rows, few)
        store(reach, at, where(few, upper, -np.inf))
    return broad_count, narrow_count


@helper
def list_doubtful(lower: Array, first: int, last: int, upper: Array, rows: Array) -> int:
    """List one block's rows for which any of the groups `first:last` is doubtful."""
    count = 0
    for at in range(0, len(upper), REGISTER_LANES):
        least = load(lower, (first, at), REGISTER_LANES)
        for group in range(first + 1, last):
            least = min(least, load(lower, (group, at), REGISTER_LANES))
        count += append(
            rows, count, lane_numbers(REGISTER_LANES) + at, least <= load(upper, at, REGISTER_LANES)
        )
    return count
