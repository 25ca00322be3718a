"""The smallest few of some float64 values, without sorting the others.

Arrays must have room for `LANES` more than they hold.
"""

import numpy as np

from ...runtime.arrays import Array, i64, u64
from ...runtime.jit import helper
from ...runtime.simd.access import append, load
from ...runtime.simd.operations import bits, convert, count_bits, lane_numbers

#: Values that are compared at a time.
LANES = 8


@helper
def select(values: Array, start: int, stop: int, rank: int, spare: Array) -> tuple[float, int]:
    """Quickselect: return the `rank`-th smallest value, from 1, and which of its copies that is."""
    while True:
        size = stop - start
        a = values[start + scatter(size, size)]
        b = values[start + size // 2]
        c = values[start + scatter(size + 1, size)]
        pivot = max(min(a, b), min(max(a, b), c))
        below = equal = 0
        for at in range(start, stop, LANES):
            lanes, inside = load(values, at, LANES), lane_numbers(LANES) < min(stop - at, LANES)
            below += count_bits(bits((lanes < pivot) & inside))
            equal += count_bits(bits((lanes == pivot) & inside))
        if below < rank <= below + equal:
            return pivot, rank - below
        sign, kept = (1.0 if rank <= below else -1.0), start
        for at in range(start, stop, LANES):
            lanes, inside = load(values, at, LANES), lane_numbers(LANES) < min(stop - at, LANES)
            kept += append(spare, kept, lanes, (lanes * sign < pivot * sign) & inside)
        values, stop, rank = spare, kept, (rank if rank <= below else rank - below - equal)


@helper
def scatter(number: int, size: int) -> int:
    """A place below `size`, by the golden ratio, which neither sorted nor periodic data resemble."""
    return (number * 2654435769 & 0xFFFFFFFF) * size >> 32


@helper
def keep_smallest(values: Array, names: Array, size: int, count: int, spare: Array) -> float:
    """Move the `count` smallest of `size` values to the front, and return the largest of those.

    In a tie the smallest names stay.
    """
    pool, pooled, rank, last, last_name = values, size, count, 0.0, np.inf
    for by_name in False, True:
        found, rank = select(pool, 0, pooled, rank, spare)
        if by_name:
            last_name = found
            break
        last, pool, pooled = found, spare, 0
        for at in range(0, size, LANES):
            tied = (load(values, at, LANES) == last) & (lane_numbers(LANES) < size - at)
            pooled += append(spare, pooled, convert(load(names, at, LANES), np.float64), tied)
    kept = 0
    for at in range(0, size, LANES):
        lanes, named = load(values, at, LANES), load(names, at, LANES)
        stays = (lanes < last) | ((lanes == last) & (convert(named, np.float64) <= last_name))
        stays &= lane_numbers(LANES) < size - at
        append(names, kept, named, stays)
        kept += append(values, kept, lanes, stays)
    return last


@helper
def rank_of(values: Array, names: Array, size: int, slot: int) -> int:
    """Count the entries that come before one, by value and then by name."""
    value, name, rank = values[u64(slot)], names[u64(slot)], 0
    for at in range(0, size, LANES):
        lanes = load(values, at, LANES)
        before = (lanes < value) | ((lanes == value) & (load(names, at, LANES) < name))
        rank += count_bits(bits(before) & ((1 << min(size - at, LANES)) - 1))
    return rank


@helper
def distribute(
    values: Array, names: Array, size: int, new_values: Array, new_names: Array, counts: Array
) -> None:
    """Copy entries into as many equal ranges of value, in order. That leaves little to sort."""
    low, high = np.inf, -np.inf
    for at in range(u64(size)):
        low, high, counts[at] = min(low, values[at]), max(high, values[at]), 0
    density, before = (size - 1) / (high - low), 0.0
    for at in range(u64(size)):
        counts[_range_of(values[at], low, density, size)] += 1
    for at in range(u64(size)):
        counts[at], before = before, before + counts[at]
    for at in range(u64(size)):
        part = _range_of(values[at], low, density, size)
        place, counts[part] = u64(i64(counts[part])), counts[part] + 1
        new_values[place], new_names[place] = values[at], names[at]


@helper
def _range_of(value: float, low: float, density: float, size: int) -> int:
    place = (value - low) * density
    return u64(i64(place) if place < size else size - 1)  # equal or infinite values give NaN


@helper
def sort_named(values: Array, names: Array, size: int) -> None:
    """Shell's sort, by value and then by name."""
    gap = 1
    while 9 * gap < size:
        gap = 3 * gap + 1
    while gap:
        for start in range(gap, size):
            value, name, at = values[u64(start)], names[u64(start)], start
            while at >= gap and (values[u64(at - gap)], names[u64(at - gap)]) > (value, name):
                values[u64(at)], names[u64(at)] = values[u64(at - gap)], names[u64(at - gap)]
                at -= gap
            values[u64(at)], names[u64(at)] = value, name
        gap //= 3
