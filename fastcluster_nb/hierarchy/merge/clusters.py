"""What every engine knows of the live clusters, each of which occupies a slot."""

from typing import NamedTuple

import numpy as np

from ...geometry.search.kdtree import RUN
from ...runtime.arrays import Array, u32, u64
from ...runtime.jit import helper, kernel
from ...runtime.threads import Team

NOBODY = NEVER = -1


class Clusters(NamedTuple):
    """A dead slot has weight zero. `rows` holds one row of each, and `heights` its highest merge.

    `partners` and `values` cache each one's nearest. `versions` has the count of merges at a slot's
    last change, and `seen` the version that its partner had when it was found.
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
        """Return some of the clusters, which have not yet looked for their nearest."""
        taken = _empty_clusters(len(slots))
        team.run(_take, len(slots), 10 * len(slots), self, slots, taken)
        return taken


def _empty_clusters(count: int) -> Clusters:
    rows, partners, versions, seen = np.empty((4, count), np.int32)
    weights = np.empty(count + RUN)
    weights[count:] = 0  # vectors read past the end
    return Clusters(rows, weights, np.empty(count), partners, np.empty(count), versions, seen)


def new_clusters(rows: Array, weights: Array, team: Team) -> Clusters:
    """Start a cluster from each of some rows. Their `weights` may be `ALL_ONES`."""
    clusters = _empty_clusters(len(rows))

    def fill(first: int, last: int) -> None:
        some = slice(first, last)
        clusters.rows[some], clusters.seen[some] = rows[some], NEVER
        clusters.weights[some] = weights[some] if weights.size else 1
        clusters.heights[some] = clusters.partners[some] = clusters.versions[some] = 0

    team.run(fill, len(rows), 10 * len(rows))
    return clusters


@kernel
def _take(first: int, last: int, old: Clusters, slots: Array, new: Clusters) -> None:
    for at in range(u64(first), u64(last)):
        slot = u64(slots[at])
        new.rows[at], new.weights[at] = old.rows[slot], old.weights[slot]
        new.heights[at], new.seen[at] = old.heights[slot], NEVER
        new.partners[at] = new.versions[at] = 0


@helper
def remember(clusters: Clusters, slot: int, partner: int, value: float) -> None:
    clusters.partners[slot], clusters.values[slot] = partner, value
    clusters.seen[slot] = clusters.versions[partner]


@helper
def is_current(clusters: Clusters, slot: int) -> bool:
    same: bool = clusters.seen[u64(slot)] == clusters.versions[u32(clusters.partners[u64(slot)])]
    return same
