"""Linkage by centroids where no tree prunes: rounds of sweeps where they pay, and else the heap."""

import numpy as np

from ...geometry.graph.heap import heap_of
from ...runtime.arrays import Array
from ...runtime.threads import LONGEST_PIECE_NS, Team
from ..tree.merges import Merges, until_made
from .centroids import Centroids
from .clusters import Clusters
from .drivers import MERGE_NS, drain_heap, merge_pairs, new_scratch
from .in_sweep import CentroidSweep
from .in_tiles import tiles_over
from .methods import INVERTING

#: Tiles are made anew once this share of their clusters has gone, or this many if that is more.
DEAD_SHARE, FEWEST_DEAD = 0.25, 512
#: What one value of the data costs a merge by the heap, and a search in a sweep.
HEAP_VALUE_NS, SWEPT_VALUE_NS = 0.15, 0.002
#: What a round costs however small, and how far rounds may fall behind the heap, besides a sweep
#: of all pairs: one round may do the searches whose merges come in the next.
ROUND_NS, PATIENCE_NS = 300_000, 40_000_000
#: A sweep takes no longer for this many searches than for one.
FEWEST_SWEPT = 64


def merge_wide(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    """Make all the merges of a linkage that is a function of centroids."""
    if centroids.method not in INVERTING:
        _by_rounds(centroids, clusters, merges, team)
        live = clusters.live()
        centroids, clusters = centroids.take(live, team), clusters.take(live, team)
    if merges.missing():
        _by_heap(centroids, clusters, merges, team)


def _by_rounds(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    """Merge until rounds have fallen too far behind what the heap would have taken."""
    sweep, width = CentroidSweep(centroids, clusters, team), centroids.points.shape[1]
    sweep.find_partners(clusters.live())
    credit = patience = PATIENCE_NS + SWEPT_VALUE_NS * merges.missing() ** 2 * width
    with team.stage("Merging", steps=merges.missing()):
        for made in until_made(len(merges.heights), merges, team):
            pairs = _mutual_pairs(clusters)
            places, cost = np.arange(len(pairs)), (MERGE_NS + 2 * width) * len(pairs)
            parts = places, np.ones_like(places), made + places  # each pair is a part of its own
            team.run(merge_pairs, len(pairs), cost, centroids, clusters, pairs, *parts, merges)
            merges.made[0] += len(pairs)
            wanted = _due_to_search(clusters)
            saved = HEAP_VALUE_NS * len(pairs) - SWEPT_VALUE_NS * len(wanted)
            credit = min(credit + saved * merges.missing() * width - ROUND_NS, patience)
            if credit < 0 or not merges.missing():
                return
            sweep.find_partners(wanted)


def _current_and_stale(clusters: Clusters) -> tuple[Array, Array]:
    """Mark the live clusters whose partners are as they were found, and the other live ones."""
    is_live = clusters.weights[: len(clusters.rows)] > 0
    is_same = clusters.seen == clusters.versions.take(clusters.partners)
    return is_live & is_same, is_live & ~is_same


def _mutual_pairs(clusters: Clusters) -> Array:
    """Return the first slot of each two clusters that are known to be each other's nearest."""
    is_current, partners = _current_and_stale(clusters)[0], clusters.partners
    slots = np.flatnonzero(is_current)
    others = partners[slots]
    return np.asarray(slots[(slots < others) & (partners[others] == slots) & is_current[others]])


def _due_to_search(clusters: Clusters) -> Array:
    """A stale cluster that is nobody's nearest can wait: it would probably lose its next partner too."""
    is_current, is_stale = _current_and_stale(clusters)
    is_partner = np.zeros_like(is_stale)
    is_partner[clusters.partners[is_current]] = True
    urgent = np.flatnonzero(is_partner & is_stale)
    return urgent if len(urgent) >= FEWEST_SWEPT else np.flatnonzero(is_stale)


def _by_heap(centroids: Centroids, clusters: Clusters, merges: Merges, team: Team) -> None:
    sweep = CentroidSweep(centroids, clusters, team)
    sweep.find_partners(clusters.live())
    crowds, heap, scratch = sweep.crowds(), heap_of(clusters.values, team), new_scratch(0)
    del sweep
    with team.stage("Merging", steps=merges.missing()):
        while missing := merges.missing():
            tiles = tiles_over(centroids, clusters, crowds, team)
            until = int(merges.made[0]) + min(max(int(missing * DEAD_SHARE), FEWEST_DEAD), missing)
            for _ in until_made(until, merges, team):
                drain_heap(tiles, clusters, heap, until, LONGEST_PIECE_NS, merges, scratch)
