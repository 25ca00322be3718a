"""Each component's mass, mean and scatter, over rows in memory, in a file or on workers."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.random import RandomState

from ...geometry.data.chunks import Chunk, Chunks
from ...geometry.data.rows import DenseRows
from ...kmeans.backends.in_memory import nearest_centres
from ...runtime.arrays import ALL_ONES, Array, read_only, row_blocks
from ...runtime.threads import Team
from .densities import Components, components_of
from .sums import Responsibilities, Sums, merge_sums, sum_rows

#: A difference is not trusted if it is this many times smaller than its terms.
CANCELLATION = 1e4
#: Each pass brings the origins sixteen digits nearer to the means, so few are ever needed.
MOST_PASSES = 4

#: From a chunk, the origins and whether scatters are matrices, to that chunk's sums.
Weighing: TypeAlias = Callable[[Chunk, Array, bool], Sums]


def by_model(model: Components, chunk: Chunk, origins: Array, matrices: bool) -> Sums:
    return sum_rows(chunk.X, Responsibilities(model), origins, matrices, chunk.team)


def by_nearest(centres: Array, chunk: Chunk, origins: Array, matrices: bool) -> Sums:
    labels = read_only(nearest_centres(chunk.X, centres, chunk.team))
    source = Responsibilities(_flat(centres), labels=labels)
    return sum_rows(chunk.X, source, origins, matrices, chunk.team)


class ByChance:
    """Random responsibilities, which are the same in every pass.

    Chunks that come `in_order` draw from `random` itself, and others from a generator each.
    """

    def __init__(self, random: RandomState, in_order: bool) -> None:
        self._random, self._seed = random, None if in_order else random.randint(2**31)
        self._start = random.get_state(legacy=False)

    def __call__(self, chunk: Chunk, origins: Array, matrices: bool) -> Sums:
        random, flat, total = self._random, _flat(origins), list[Sums]()
        if self._seed is not None:
            random = RandomState([self._seed, *divmod(chunk.first, 2**32)])
        elif chunk.first == 0:
            random.set_state(self._start)
        for rows in row_blocks(chunk.X.shape[0], len(origins)):
            X = chunk.X.between(rows.start, rows.stop)
            shares = random.uniform(size=(X.shape[0], len(origins)))
            shares /= shares.sum(axis=1, keepdims=True)
            source = Responsibilities(flat, shares=read_only(shares))
            total = [merge_sums([*total, sum_rows(X, source, origins, matrices, chunk.team)])]
        return total[0]


def _flat(means: Array) -> Components:
    """A model that gives every row to all of its components alike."""
    model = components_of(np.ones(len(means)), means, np.ones(means.shape))
    return model._replace(scales=np.zeros(means.shape))


class Moments(NamedTuple):
    """`scatters` are sums of the squares, or of the outer products, of the gaps from the means."""

    log_likelihood: float
    masses: Array
    means: Array
    scatters: Array

    def squares(self) -> Array:
        return self.scatters if self.scatters.ndim == 2 else self.scatters.diagonal(0, 1, 2)


class Sample:
    """The rows to fit. `floor` is the variance that is added to every estimate."""

    def __init__(self, X: DenseRows | Chunks, floor: float, team: Team) -> None:
        self.X, self.floor, self.team = X, floor, team
        self._apart = False  # whether components have been found far apart for their size

    def moments(self, weigh: Weighing, guesses: Array, matrices: bool) -> Moments:
        """Sum the gaps from `guesses` at the means, and again if they were too far off for accuracy."""
        for _ in range(MOST_PASSES):
            found = self._moments_about(weigh, guesses, matrices)
            masses = found.masses[:, None]
            moves = masses * (found.means - guesses) ** 2
            if (moves <= CANCELLATION * (found.squares() + masses * self.floor)).all():
                break
            guesses = found.means
        return found

    def _moments_about(self, weigh: Weighing, origins: Array, matrices: bool) -> Moments:
        args = np.array(origins, np.float64, order="C"), matrices
        if isinstance(self.X, Chunks):
            log_likelihood, masses, pulls, scatters = self.X.fold(weigh, merge_sums, *args)
        else:
            log_likelihood, masses, pulls, scatters = weigh(
                Chunk(self.X, ALL_ONES, 0, self.team), *args
            )
        divisors = np.where(masses > 0, masses, 1)[:, None]
        if matrices:
            scatters -= pulls[:, :, None] * pulls[:, None] / divisors[:, None]
        else:
            scatters -= pulls * pulls / divisors
        return Moments(float(log_likelihood), masses, origins + pulls / divisors, scatters)

    def pooled(self, weigh: Weighing, guesses: Array) -> Moments:
        """Return moments whose scatter matrices are right only in their sum.

        That sum is the whole scatter less the scatter of the means, unless too few digits remain.
        """
        if not self._apart:
            found, whole = self.moments(weigh, guesses, matrices=False), self.whole
            count, gaps = whole.masses[0], found.means - whole.means
            terms = whole.squares() + np.abs(whole.means) * np.sqrt(count * np.abs(whole.squares()))
            if (terms <= CANCELLATION * (found.scatters.sum(axis=0) + count * self.floor)).all():
                gaps *= np.sqrt(found.masses)[:, None]
                return found._replace(scatters=whole.scatters - gaps.T @ gaps)
            self._apart = True
        return self.moments(weigh, guesses, matrices=True)

    @cached_property
    def whole(self) -> Moments:
        """The moments of all rows as one component."""
        first = self.X.take(np.arange(1))
        return self.moments(partial(by_model, _flat(first)), first, matrices=True)
