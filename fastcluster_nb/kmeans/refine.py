"""Escaping local optima by breathing (Fritzke, 2020): add centres, settle, remove as many, settle.

Centres are added where the error is highest. They are removed by merging the pairs of clusters whose
union costs least, which needs no pass over the data.
"""

from dataclasses import replace

import numpy as np
from numpy.random import RandomState

from ..geometry.pairwise import all_distances, squares_to_own
from ..geometry.rows import dense_rows
from ..runtime.arrays import Array
from .lloyd import Clustering, Lloyd
from .search import Search

#: Centres in the first breath, at least and as a share of all. A breath that fails is followed by a
#: shallower one.
DEPTH, DEPTH_SHARE = 5, 0.08
#: A breath must lower the error by this share to count as a success.
PROGRESS = 2e-4
#: Iterations for the centres to settle after each half of a breath.
SETTLING = 12
#: The runs of Lloyd's algorithm that refining usually amounts to.
REFINING_RUNS = 10


def refined(
    best: Clustering, lloyd: Lloyd, search: Search, weights: Array, random: RandomState
) -> Clustering:
    clusters, first, iterations = len(best.centres), best, best.iterations
    depth = min(max(DEPTH, int(DEPTH_SHARE * clusters)), clusters, search.X.shape[0] - clusters)
    quick = replace(lloyd, max_iter=min(SETTLING, lloyd.max_iter), verbose=False)
    while depth and best.sse and clusters > 1:
        grown = quick.run(search, weights, _with_more(best, depth, search, weights, random), random)
        found = quick.run(
            search, weights, _with_fewer(grown, depth, search, weights, lloyd.spherical), random
        )
        iterations += grown.iterations + found.iterations
        if found.sse > best.sse * (1 - PROGRESS):
            depth -= 1 + depth // 6
        best = found if found.sse < best.sse else best
    if best is not first:
        polished = lloyd.run(search, weights, best.centres, random)
        best, iterations = (
            min(best, polished, key=lambda found: found.sse),
            iterations + polished.iterations,
        )
    return best._replace(iterations=iterations)


def _with_more(
    found: Clustering, count: int, search: Search, weights: Array, random: RandomState
) -> Array:
    """Add, from each of the clusters of highest error, a row drawn in proportion to its error."""
    errors = squares_to_own(search.X, found.centres, found.labels, search.team) * (
        weights if weights.size else 1
    )
    totals = np.bincount(found.labels, errors, len(found.centres))
    rows = []
    for cluster in totals.argsort(stable=True)[::-1][:count]:
        members = np.flatnonzero(found.labels == (cluster if totals[cluster] else totals.argmax()))
        running = errors[members].cumsum()
        rows.append(members[running.searchsorted(random.random_sample() * running[-1])])
    return np.vstack([found.centres, search.X.take(np.array(rows))])


def _with_fewer(
    found: Clustering, count: int, search: Search, weights: Array, spherical: bool
) -> Array:
    """Merge `count` pairs, cheapest first by Ward's measure."""
    centres = found.centres.copy()
    masses = (
        np.bincount(found.labels, weights if weights.size else None, len(centres))
        + np.finfo(float).tiny
    )
    partners, costs = np.empty(len(centres), np.intp), np.empty(len(centres))
    alive, stale = np.ones(len(centres), np.bool_), np.arange(len(centres))
    for _ in range(count):
        for some in np.array_split(stale, 1 + len(stale) // 256):
            squares = all_distances(dense_rows(centres[some]), centres, search.team, times=1.0)
            merged = np.where(alive, squares / (1 / masses[some, None] + 1 / masses), np.inf)
            merged[np.arange(len(some)), some] = np.inf
            partners[some], costs[some] = merged.argmin(axis=1), merged.min(axis=1)
        kept = int(np.where(alive, costs, np.inf).argmin())
        gone = partners[kept]
        masses[kept] += masses[gone]
        centres[kept] += (centres[gone] - centres[kept]) * (masses[gone] / masses[kept])
        alive[gone] = False
        stale = np.flatnonzero(alive & ((partners == kept) | (partners == gone)))
    if spherical:
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), np.finfo(float).tiny)
    return centres[alive]
