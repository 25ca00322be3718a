"""An inverted file: each row lies in the buckets of its nearest few k-means centres, and a query
visits the buckets of its own nearest few.

Buckets overlap because on embeddings that finds the same neighbours among far fewer rows.
Where it pays, the centres are in buckets too, so that finding the nearest does not take all of them.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...runtime.arrays import Array, round_up, row_blocks
from ...runtime.grouping import Groups, group_by
from ...runtime.jit import kernel
from ...runtime.simd.access import load, store
from ...runtime.sorting import take_rows
from ...runtime.threads import SCATTERED_NS, Team
from ..data.rows import STRIDE, DenseRows, coordinates, dense_rows, prefetch_row
from .shortlists import ONE_WAY, Codes, Shortlists, codes_like, new_shortlists, offer

#: The nearest centres in whose buckets a row lies. The first few of them matter most.
HOMES, MAIN_HOMES = 12, 4
#: Centres, as a multiple of the rows' square root: finding them then costs about what visiting does.
CENTRES_PER_ROOT = 3.5
#: With fewer rows for each centre, too many of a tile's lanes would be idle.
LEAST_ROWS_PER_CENTRE = 64
#: k-means takes this many rows for each centre, and this many iterations. More hardly help the search.
TRAINING_ROWS, ITERATIONS = 24, 2
#: Centres go in buckets if they are this many, and if this many rows find this share of their nearest.
MANY_CENTRES, CENTRE_PROBES, CENTRE_RECALL = 1024, 512, 0.99
#: Comparing with all rows is cheaper than meeting this share of them.
MOST_MET = 1 / 3
#: The reach that is tried first.
FIRST_REACH = 6
#: Rows that look for their centres at a time, so that their lists stay in the cache.
DEALT_ROWS = 2**13


class Buckets(NamedTuple):
    """Layer s, counted from 1, has each row in the group of its s-th nearest centre.

    A query visits that layer at its r-th nearest centre if `r * s <= reach`: the farther a centre is
    from both of two rows, the less likely they are neighbours. `homes` lists the nearest centres of
    every row of `codes`. A lone bucket has one layer, and neither centres nor homes.
    """

    codes: Codes
    layers: list[Groups]
    reach: int = 1
    centres: "Buckets | None" = None
    homes: Array = np.empty((0, 0), np.int32)

    @property
    def groups(self) -> int:
        return len(self.layers[0].starts) - 1

    @property
    def visits(self) -> list[int]:
        """The centres at which a query visits each layer."""
        most = min(max(HOMES, self.reach // 4), self.groups)
        return [min(self.reach // rank, most) for rank in range(1, len(self.layers) + 1)]

    @property
    def rows_met(self) -> float:
        """About how many rows a query meets. It is likelier to come to a large bucket."""
        sizes = np.array([np.diff(layer.starts) for layer in self.layers])
        return float(np.array(self.visits) @ sizes @ sizes.sum(axis=0) / sizes.sum())

    @property
    def stays_at_home(self) -> bool:
        """Whether a row that asks visits only its own homes, so that it is met by all whom it meets."""
        return self.visits[0] <= self.homes.shape[1]

    def search(
        self, queries: Codes, asking: Array, length: int, team: Team, mutual: bool = False
    ) -> Shortlists:
        """List the nearest rows in the nearest buckets, and in more of them if a list stays short.

        If all the buckets' rows ask and they stay at home, a `mutual` search takes each pair only once.
        """
        lists, most, owners = new_shortlists(asking, length, team), self.visits[0], ONE_WAY
        nearest, places = (
            self.nearest_buckets(queries, asking, most, team),
            np.arange(len(asking), dtype=np.int32),
        )
        if mutual:
            owners = np.empty(len(self.homes), np.int32)
            owners[asking] = places
        # The nearest bucket goes first, since it sets limits that keep most later rows off the list.
        # In a mutual search a layer meets itself one way, and the later layers both ways.
        for rank, (layer, visits) in enumerate(zip(self.layers, self.visits, strict=True)):
            level = rank + 1 if mutual or not rank else 0
            turns = (
                (nearest[:, max(level - 1, 0) : min(level, visits)], ONE_WAY),
                (nearest[:, level:visits], owners),
            )
            for some, offered in turns:
                if some.size:
                    visitors = _dealt(places, some, self.groups)
                    offer(self.codes, layer, queries, visitors, lists, offered, team)
        short = np.flatnonzero(lists.entries[:, length - 1].astype(np.int32) < 0)
        if len(short) and most < self.groups:
            wider = self._replace(reach=4 * self.reach)
            lists.entries[short] = wider.search(queries, asking[short], length, team).entries
        return lists

    def nearest_buckets(self, queries: Codes, asking: Array, wanted: int, team: Team) -> Array:
        if self.centres is None:
            return np.zeros((len(asking), 1), np.int32)
        if queries is self.codes and wanted <= self.homes.shape[1]:
            return take_rows(self.homes, asking, team)[:, :wanted]
        # The centres' reach was tuned to find the few that a row lies in.
        reach = self.centres.reach * (1 if wanted <= HOMES else wanted // MAIN_HOMES)
        return self.centres._replace(reach=reach).nearest_rows(queries, asking, wanted, team)

    def nearest_rows(self, queries: Codes, asking: Array, wanted: int, team: Team) -> Array:
        nearest = np.empty((len(asking), wanted), np.int32)
        for some in row_blocks(len(asking), 1, DEALT_ROWS):
            nearest[some] = self.search(queries, asking[some], wanted, team).rows
        return nearest

    def tuned(self, suffice: Callable[["Buckets"], bool]) -> "Buckets | None":
        """Return these with about the least reach that makes them `suffice`, unless that cannot pay."""
        low, high = 0, FIRST_REACH
        while not suffice(trial := self._replace(reach=high)):
            if trial.rows_met > MOST_MET * len(self.homes) or trial.visits[0] == self.groups:
                return None
            low, high = high, 2 * high
        while high - low > max(1, high // 8):
            middle = (low + high) // 2
            low, high = (low, middle) if suffice(self._replace(reach=middle)) else (middle, high)
        tuned = self._replace(reach=high)
        return tuned if tuned.rows_met <= MOST_MET * len(self.homes) else None


def in_one_bucket(codes: Codes, rows: Array | None = None) -> Buckets:
    rows = np.arange(len(codes.norms), dtype=np.int32) if rows is None else rows
    return Buckets(codes, [Groups(np.array([0, len(rows)]), rows)])


def centres_for(rows: int) -> int:
    return 1 + int(min(CENTRES_PER_ROOT * math.sqrt(rows), rows / LEAST_ROWS_PER_CENTRE))


def in_buckets(X: DenseRows, codes: Codes, rows: Array, random: Generator, team: Team) -> Buckets:
    """Put some `rows` of `X` in buckets."""
    count = centres_for(len(rows))
    sample = random.choice(rows, min(len(rows), TRAINING_ROWS * count), replace=False)
    points, probes, sample = (
        dense_rows(X.take(sample[:count])),
        sample[-CENTRE_PROBES:],
        np.sort(sample),
    )
    for _ in range(ITERATIONS):
        homes = in_one_bucket(codes_like(points, codes, team)).nearest_rows(codes, sample, 1, team)
        points = _means(X, _dealt(sample, homes, points.shape[0]), team)
    count, centres = points.shape[0], _of_centres(points, codes, probes, random, team)
    everyone = np.arange(X.shape[0], dtype=np.int32)
    homes = centres.nearest_rows(codes, everyone, min(HOMES, count), team)
    layers: list[Groups] = [Groups(rows, rows)] * homes.shape[1]

    def deal(first: int, last: int) -> None:
        for rank in range(first, last):
            layers[rank] = _dealt(rows, homes[:, rank].take(rows)[:, None], count)

    team.run(deal, len(layers), 15 * homes.size)
    return Buckets(codes, layers, 1, centres, homes)


def _of_centres(
    points: DenseRows, queries: Codes, probes: Array, random: Generator, team: Team
) -> Buckets:
    whole = in_one_bucket(codes_like(points, queries, team))
    if points.shape[0] < MANY_CENTRES:
        return whole
    truth = whole.nearest_rows(queries, probes, MAIN_HOMES, team)

    def suffice(buckets: Buckets) -> bool:
        found = buckets.nearest_rows(queries, probes, MAIN_HOMES, team)
        return bool((truth[:, :, None] == found[:, None]).any(axis=2).mean() >= CENTRE_RECALL)

    return (
        in_buckets(points, whole.codes, whole.layers[0].members, random, team).tuned(suffice)
        or whole
    )


def _dealt(rows: Array, homes: Array, count: int) -> Groups:
    """Put each row in the group of each of its homes."""
    starts, entries = group_by(homes.ravel(), count)
    return Groups(starts, rows[entries // homes.shape[1]])


def _means(X: DenseRows, groups: Groups, team: Team) -> DenseRows:
    """Return the mean of each group that has a row."""
    sizes, width = np.diff(groups.starts), X.shape[1]
    sums = np.zeros((len(sizes), round_up(width, STRIDE)))
    team.run(_add_rows, len(sizes), len(groups.members) * (SCATTERED_NS + width), X, groups, sums)
    return dense_rows(sums[sizes > 0, :width] / sizes[sizes > 0, None])


@kernel
def _add_rows(first: int, last: int, X: DenseRows, groups: Groups, sums: Array) -> None:
    for group in range(first, last):
        for at in range(groups.starts[group], groups.starts[group + 1]):
            prefetch_row(X.values, groups.members[min(at + 2, len(groups.members) - 1)])
            for column in range(0, sums.shape[1], STRIDE):
                lanes = coordinates(X, groups.members[at], column)
                store(sums, (group, column), load(sums, (group, column), STRIDE) + lanes)
