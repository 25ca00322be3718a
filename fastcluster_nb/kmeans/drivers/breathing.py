"""Escaping local optima by breathing (Fritzke, 2020): add centres, settle, remove as many, settle.

Centres are added where the error is highest. They are removed by merging the pairs of clusters whose
union costs least, which needs no pass over the data.
"""

from dataclasses import replace

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import dense_rows
from ...geometry.distance.pairwise import all_distances
from ...runtime.arrays import Array
from ..backends.backend import Backend
from ..backends.clustering import Clustering
from ..backends.reservoir import BY_ERROR
from .lloyd import Lloyd

#: The most centres in a breath, at least and as a share of all. After a failure the next is shallower.
DEPTH, DEPTH_SHARE = 5, 0.08
#: The failures in a row that end the search. Small data are more rugged, and can afford more.
PATIENCE, SMALL_PATIENCE, SMALL_ROWS = 6, 40, 20_000
#: A breath must lower the error by this share to count as a success.
PROGRESS = 2e-4
#: Iterations for the centres to settle after each half of a breath.
SETTLING = 12
#: The runs of Lloyd's algorithm that refining usually amounts to.
REFINING_RUNS = 10
#: Centres that are measured against all others at a time, which keeps memory linear in k.
BAND = 256


def refined(
    best: Clustering, lloyd: Lloyd, backend: Backend, random: RandomState, patience: int = 0
) -> Clustering:
    clusters, first, iterations = len(best.centres), best, best.iterations
    failures = 0
    patience = patience or (SMALL_PATIENCE if backend.X.shape[0] <= SMALL_ROWS else PATIENCE)
    wanted = max(DEPTH, int(DEPTH_SHARE * clusters))
    depth = deepest = min(wanted, clusters, backend.X.shape[0] - clusters)
    quick = replace(lloyd, max_iter=min(SETTLING, lloyd.max_iter))
    while failures < patience and deepest and best.sse and clusters > 1:
        grown = quick.run(backend, with_more(best, depth, backend, random), random)
        found = quick.run(backend, _with_fewer(grown, clusters, backend, lloyd.spherical), random)
        iterations += grown.iterations + found.iterations
        failures = failures + 1 if found.sse > best.sse * (1 - PROGRESS) else 0
        if failures:
            depth = depth * 2 // 3 or deepest
        best = found if found.sse < best.sse else best
    if best is not first:
        polished = lloyd.run(backend, best.centres, random)
        best = min(best, polished, key=lambda found: found.sse)
        iterations += polished.iterations
    return best._replace(iterations=iterations)


def with_more(found: Clustering, count: int, backend: Backend, random: RandomState) -> Array:
    """Add, from clusters of high error, a row each, drawn in proportion to its error."""
    errors = backend.totals(found).errors
    quotas = np.zeros(len(errors), np.int64)
    quotas[(errors * random.uniform(0.5, 1, len(errors))).argsort(stable=True)[-count:]] = 1
    return np.vstack(
        [found.centres, backend.X.take(backend.sample(found, BY_ERROR, quotas, random))]
    )


def _with_fewer(found: Clustering, count: int, backend: Backend, spherical: bool) -> Array:
    """Merge pairs, cheapest first by Ward's measure, until `count` centres are left."""
    centres = found.centres.copy()
    masses = backend.totals(found).masses + np.finfo(float).tiny
    partners, costs = np.empty(len(centres), np.intp), np.empty(len(centres))
    alive, stale = np.ones(len(centres), np.bool_), np.arange(len(centres))
    for _ in range(len(centres) - count):
        for some in np.array_split(stale, 1 + len(stale) // BAND):
            squares = all_distances(dense_rows(centres[some]), centres, backend.team, times=1.0)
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
