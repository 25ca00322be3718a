"""What every engine knows of the live clusters, each of which occupies a slot."""

from typing import NamedTuple

import numpy as np

from ...geometry.search.kdtree import RUN
from ...runtime.arrays import Array, u32, u64
from ...runtime.jit import helper
from ...runtime.sorting import take_rows
from ...runtime.threads import Team

NOBODY = -1


class Clusters(NamedTuple):
    """A dead slot has weight zero. `rows` holds one row of each, and `heights` its last merge.

    `partners` and `values` cache each one's nearest. `versions` counts a slot's changes, and
    `seen` is the partner's version when it was found.
    """

    rows: Array
    weights: Array
    heights: Array
    partners: Array
    values: Array
    versions: Array
    seen: Array

    def live(self) -> Array:
        return np.flatnonzero(self.weights > 0)

    def take(self, slots: Array, team: Team) -> "Clusters":
        return new_clusters(*(take_rows(field, slots, team) for field in self[:3]))


def new_clusters(rows: Array, weights: Array, heights: Array) -> Clusters:
    partners, versions, seen = np.zeros((3, len(rows)), np.int32)
    padded = np.zeros(len(rows) + RUN)  # for vectors
    padded[: len(rows)] = weights
    rows, values = rows.astype(np.int32, copy=False), np.empty(len(rows))
    return Clusters(rows, padded, heights, partners, values, versions, seen)


@helper
def remember(clusters: Clusters, slot: int, partner: int, value: float) -> None:
    clusters.partners[slot], clusters.values[slot] = partner, value
    clusters.seen[slot] = clusters.versions[partner]


@helper
def is_current(clusters: Clusters, slot: int) -> bool:
    same: bool = clusters.seen[u64(slot)] == clusters.versions[u32(clusters.partners[u64(slot)])]
    return same
