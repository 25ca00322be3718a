"""The k nearest rows to within a given recall, which is measured on a sample before the work."""

import math

import numpy as np

from ...runtime.arrays import Array, row_blocks
from ...runtime.grouping import group_by
from ...runtime.threads import Team
from ..data.rows import DenseRows
from ..distance.quantised import STEP
from ..distance.tiles import BYTE_WORDS
from ..spaces.space import as_names
from .buckets import Buckets, centres_for, in_buckets, in_one_bucket
from .found import Neighbours, new_neighbours
from .shortlists import Codes, codes_like, codes_of, measure_listed

#: With fewer rows or fewer queries, exact search is done before the buckets are ready.
FEWEST_ROWS, FEWEST_QUERIES = 15_000, 8_000
#: Exact search is also sooner for lists that hold this share of the rows.
MOST_LISTED = 1 / 100
#: Meeting this many rows costs little beside the preparation. With fewer, what is missed lies along the
#: borders of single buckets, and a graph of neighbours tears there.
LEAST_MET = 1200
#: The queries on which recall is measured, and the standard errors by which it must pass.
PROBES, MARGIN = 1024, 4
#: Quantising may move a row by this share of the distance to its k-th neighbour. Besides, float32
#: ranks only those squared distances that are this share of a row's squared length.
BLUR, RESOLVED = 1 / 8, 2.0**-16
#: The rows that a method may sweep besides, as a multiple of the square root of all.
SWEPT_PER_ROOT = 64
#: Exact search for more than this share of the queries would leave little to gain.
MOST_BLURRED = 1 / 2
#: The entries of lists and visits that are held at a time: for each row of the data, and at least.
HELD_EACH, LEAST_HELD = 16, 2**20


def is_worth_trying(rows: int, queries: int, k: int) -> bool:
    return rows >= FEWEST_ROWS and queries >= FEWEST_QUERIES and k <= MOST_LISTED * rows


def swept_rows(count: int) -> int:
    """The rows whose pairs can all be swept in about half the time that searching `count` rows takes."""
    return SWEPT_PER_ROOT * math.isqrt(count)


def approximate_nearest(
    X: DenseRows,
    queries: DenseRows,
    k: int,
    recall: float,
    seed: int,
    rows: Array,
    asking: Array,
    team: Team,
) -> tuple[Neighbours, Array] | None:
    """Return the nearest `rows` of `X` for the `asking` rows of `queries`, with squared distances.

    With them comes which queries are *blurred*: their neighbours are so near that quantised rows cannot
    rank them, and the recall counts on an exact search for them. None means that all need one.
    """
    if not is_worth_trying(len(rows), len(asking), k):
        return None
    rows, asking, random = as_names(rows), as_names(asking), np.random.default_rng(seed)
    probes = np.sort(random.choice(asking, min(PROBES, len(asking)), replace=False))
    search = _Search(X, queries, k, team)
    with team.stage("Buckets", search.cost(len(rows), centres_for(len(rows)) + PROBES, 0)):
        if (radii := search.quantise(rows, probes, swept_rows(len(rows)) / len(asking))) is None:
            return None
        is_clear = ~search.is_blurred(probes, radii)
        probes, radii = probes[is_clear], radii[is_clear]
        length = (
            k + 1 + k // 16 + (recall > 0.95) * (1 + k // 16)
        )  # quantising swaps a few rows at the end of a list

        def suffice(buckets: Buckets) -> bool:
            if buckets.rows_met < LEAST_MET:
                return False
            near = search.nearest(buckets, probes, length).distances <= radii[:, None]
            shares = near[:, min(queries is X, k - 1) :].mean(axis=1)
            return bool(shares.mean() - MARGIN * shares.std() / math.sqrt(len(shares)) >= recall)

        if (buckets := in_buckets(X, search.data, rows, random, team).tuned(suffice)) is None:
            return None
    with team.stage("Neighbours", search.cost(len(asking), buckets.rows_met, length)):
        found = search.nearest(buckets, asking, length, queries is X and buckets.stays_at_home)
    return found, search.is_blurred(asking, found.last)


class _Search:
    """Rows and queries, quantised alike."""

    data: Codes
    asked: Codes

    def __init__(self, X: DenseRows, queries: DenseRows, k: int, team: Team) -> None:
        self.X, self.queries, self.k, self.team = X, queries, k, team

    def quantise(self, rows: Array, probes: Array, cheap_share: float) -> Array | None:
        """Take int8 if it blurs at most a `cheap_share` of the probes, or else int16.

        Return their squared distances to the k-th nearest, or None if most stay blurred.
        """
        for may_be_bytes in True, False:
            self.data = self.asked = codes_of(self.X, may_be_bytes, self.team)
            if self.queries is not self.X:
                self.asked = codes_like(self.queries, self.data, self.team)
            # Such long lists hold the true nearest even if the ranking is only roughly right.
            radii = self.nearest(in_one_bucket(self.data, rows), probes, 2 * self.k + 8).last
            blurred = self.is_blurred(probes, radii).mean()
            if self.data.words.dtype != BYTE_WORDS or blurred <= min(cheap_share, MOST_BLURRED):
                break
            del self.data, self.asked
        return radii if blurred <= MOST_BLURRED else None

    def nearest(
        self, buckets: Buckets, asking: Array, length: int, mutual: bool = False
    ) -> Neighbours:
        """Queries that lie close visit the same buckets and measure the same rows, so they go together."""
        homes = buckets.nearest_buckets(self.asked, asking, 1, self.team)
        order, found = (
            group_by(homes.ravel(), buckets.groups).members,
            new_neighbours(len(asking), self.k),
        )
        held = max(LEAST_HELD, HELD_EACH * self.X.shape[0])
        for some in row_blocks(len(asking), 0 if mutual else length + buckets.visits[0], held):
            lists = buckets.search(self.asked, asking[order[some]], length, self.team, mutual)
            measure_listed(self.X, self.queries, lists, order[some], found, self.team)
        return found

    def cost(self, queries: int, met: float, length: int) -> float:
        width = self.X.shape[1]
        return queries * (met * width / 400 + length * width / 3)

    def is_blurred(self, asking: Array, squares: Array) -> Array:
        """Whether rounding moves each query too far to rank the rows within these squared distances."""
        words, norms, frame = self.asked
        steps = words.view(np.float32)[asking, STEP].astype(np.float64)
        least = np.maximum(self.X.shape[1] / 12 * (steps / BLUR) ** 2, RESOLVED * norms[asking])
        return np.asarray((squares > 0) & (squares * frame.scale**2 < least))
