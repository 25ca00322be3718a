"""Reservoir sampling of rows by their errors, with the same result however they are chunked.

Each row gets a key, and the highest keys win. A key of mass / Exp(1) is a weighted draw without
replacement (Efraimidis and Spirakis, 2006); its chance comes from a hash of the row's number.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from ...runtime.arrays import Array, factor, u32, u64
from ...runtime.jit import kernel
from .clustering import Assignment, row_hash

#: The greatest squared distances; or draws in proportion to error, or to weight. Only `ANY_ROW`
#: may take a row that lies on its centre, and none takes a row of no weight.
FARTHEST, BY_ERROR, BY_WEIGHT, ANY_ROW = range(4)


class Request(NamedTuple):
    """`quotas` gives the rows wanted of each cluster or, with one entry, of all together."""

    rule: int
    quotas: Array
    seed: int


def new_request(rule: int, quotas: Array, random: RandomState | None) -> Request:
    return Request(rule, quotas, int(random.randint(2**62, dtype=np.int64)) if random else 0)


class Reservoir(NamedTuple):
    """One place for each row that was wanted, by quota and then by falling key; -1 if none is left."""

    owners: Array
    keys: Array
    rows: Array

    def found(self) -> Array:
        return np.asarray(self.rows[self.rows >= 0])


def reservoir_of(part: Assignment, request: Request) -> Reservoir:
    owners = np.repeat(np.arange(len(request.quotas)), request.quotas)
    reservoir = Reservoir(owners, np.zeros(len(owners)), np.full(len(owners), -1))
    found, ends = part.found, request.quotas.cumsum()
    _offer(part.first, part.weights, found.labels, found.squares, request, ends, reservoir)
    return _best(reservoir, owners)


def merge_reservoirs(parts: list[Reservoir]) -> Reservoir:
    return _best(Reservoir(*map(np.concatenate, zip(*parts, strict=True))), parts[0].owners)


def _best(offers: Reservoir, owners: Array) -> Reservoir:
    order = np.lexsort([offers.rows, -offers.keys, offers.owners])
    ranks = np.arange(len(owners)) - owners.searchsorted(owners)
    chosen = order[offers.owners[order].searchsorted(owners) + ranks]
    return Reservoir(owners, offers.keys[chosen], offers.rows[chosen])


@kernel
def _offer(
    first: int,
    weights: Array,
    labels: Array,
    squares: Array,
    request: Request,
    ends: Array,
    reservoir: Reservoir,
) -> None:
    """Each quota's places are a heap with the worst row on top: the lowest key, then the last row."""
    for row in range(len(labels)):
        owner = u32(labels[row] if len(ends) > 1 else 0)
        size, weight, square = request.quotas[owner], factor(weights, row), squares[row]
        if not (size and weight and (square or request.rule == ANY_ROW)):
            continue
        keys, rows, key = (
            reservoir.keys[ends[owner] - size :],
            reservoir.rows[ends[owner] - size :],
            square,
        )
        if request.rule != FARTHEST:
            chance = ((row_hash(request.seed + first + row) >> u64(12)) + 0.5) * 2.0**-52
            mass = weight * square if request.rule == BY_ERROR else weight
            if mass <= keys[0] * (1 - chance):  # most rows lose without a logarithm
                continue
            key = mass / -math.log(chance)
        if key > keys[0]:
            at, child = 0, 1
            while child < size:
                if child + 1 < size and (keys[child + 1], rows[child]) < (
                    keys[child],
                    rows[child + 1],
                ):
                    child += 1
                if key <= keys[child]:
                    break
                keys[at], rows[at] = keys[child], rows[child]
                at, child = child, 2 * child + 1
            keys[at], rows[at] = key, first + row
