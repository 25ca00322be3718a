"""k-means at many values of k, each starting from the one below."""

from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import subset
from ...runtime.arrays import ALL_ONES
from ...runtime.sampling import sorted_sample
from ..backends.clustering import Clustering
from ..backends.in_memory import InMemory
from ..seed.plus_plus import plus_plus
from .breathing import refined, with_more
from .lloyd import Lloyd

#: Larger data go through the values of k on a sample of this many rows, and then finish each k on all.
SAMPLED_ROWS = 30_000
#: The sample grows to this many rows for each centre, so that no k is fitted to a handful.
ROWS_PER_CENTRE = 10
#: Each k inherits the refining of those below, so it needs one failure for every so many centres.
CENTRES_PER_FAILURE = 8


def fit_each_k(
    backend: InMemory, ks: list[int], lloyd: Lloyd, random: RandomState
) -> Iterator[Clustering]:
    """Yield a refined clustering for each of the ascending `ks`."""
    count, sample, found = backend.X.shape[0], backend, None
    if count > (wanted := max(SAMPLED_ROWS, ROWS_PER_CENTRE * ks[-1])):
        rows = subset(backend.X, sorted_sample(count, wanted, random), backend.team)
        sample = InMemory(rows, ALL_ONES, ks[-1], len(ks) * lloyd.usual_passes, backend.team)
    for at in backend.team.steps("choosing k", range(len(ks))):
        k = ks[at]
        start = np.empty(0)
        if found and k <= 2 * len(found.centres):  # each cluster gives at most one new centre
            start = with_more(found, k - len(found.centres), sample, random)
        if len(start) != k:
            start = plus_plus(sample, k, random)
        found = lloyd.run(sample, start, random)
        found = refined(found, lloyd, sample, random, 1 + k // CENTRES_PER_FAILURE)
        yield found if sample is backend else lloyd.run(backend, found.centres, random)
