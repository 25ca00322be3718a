"""Finding a fuzziness at which the centres of fuzzy c-means stay apart.

In many columns a row is nearly as far from one centre as from the next. Unless `m` is close to one,
all centres then feel the same pull and merge. How close depends on the data, so it is tried out,
with k-means from the same start to show how far apart the centres can be.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState

from ...geometry.data.rows import DenseRows, dense_rows, subset
from ...geometry.distance.pairwise import all_distances
from ...runtime.arrays import Array, read_only, row_blocks
from ...runtime.sampling import sorted_sample
from ...runtime.threads import Team
from ..backends.in_memory import InMemory
from .cmeans import fuzzy_centres
from .lloyd import Lloyd

#: Up to this many columns, even round data pull centres apart at m = 2.
NARROW = 4
#: Trials are on a sample of this many rows, or of this many for each centre, and this short.
TRIAL_ROWS, ROWS_PER_CENTRE, TRIAL_ITERATIONS = 2048, 50, 30
#: Centres are crowded at this share of the gaps that k-means leaves, and have merged at this one.
CROWDED, MERGED = 0.5, 0.05


class Trial:
    """A sample of the rows, and the gaps between the centres that k-means finds in it."""

    def __init__(
        self,
        X: DenseRows,
        weights: Array,
        start: Array,
        tolerance: float,
        random: RandomState,
        team: Team,
    ) -> None:
        self._start, self._tolerance, self._team = start, tolerance, team
        able = np.flatnonzero(weights) if weights.size else np.arange(X.shape[0])
        wanted = max(TRIAL_ROWS, ROWS_PER_CENTRE * len(start))
        self._is_sample = len(able) > wanted
        if self._is_sample:
            rows = able[sorted_sample(len(able), wanted, random)]
            X, weights = (
                subset(X, rows, team),
                read_only(weights[rows]) if weights.size else weights,
            )
        self._X, self._weights = X, weights
        backend = InMemory(X, weights, len(start), TRIAL_ITERATIONS, team)
        hard = Lloyd(TRIAL_ITERATIONS, tolerance, start.dtype).run(backend, start, random).centres
        # Centres that start together stay together, whatever `m` is.
        self._gaps = np.minimum(_smaller_gaps(hard, team), _smaller_gaps(start, team))

    def are_closer(self, centres: Array, share: float) -> bool:
        """Whether these centres leave less than `share` of the gaps that k-means does."""
        return bool((_smaller_gaps(centres, self._team) < share * self._gaps).any())

    def candidates(self) -> Iterator[float]:
        """Yield 2, 1.5, 1.25 and so on, but for those that crowd the sample's centres.

        The last is low enough to part even round data of this width.
        """
        exponent = 1
        while exponent < self._X.shape[1]:
            if not (self._is_sample and self._crowds(1 + 1 / exponent)):
                yield 1 + 1 / exponent
            exponent *= 2
        yield 1 + 1 / exponent

    def _crowds(self, m: float) -> bool:
        settings = m, TRIAL_ITERATIONS, self._tolerance, self._team
        centres, _ = fuzzy_centres(self._X, self._weights, self._start, *settings)
        return self.are_closer(centres, CROWDED)


def _smaller_gaps(centres: Array, team: Team) -> Array:
    """Sort each centre's distance to its nearest other. The larger half are often those of outliers."""
    gaps = np.empty(len(centres))
    for some in row_blocks(len(centres), len(centres)):
        distances = all_distances(dense_rows(centres[some]), centres, team)
        gaps[some] = np.partition(distances, 1, axis=1)[:, 1]
    return np.sort(gaps)[: len(gaps) // 2 + 1]
