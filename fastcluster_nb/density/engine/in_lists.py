"""Neighbourhoods from approximate lists of each row's nearest, which are long enough for a quorum."""

import numpy as np

from ...geometry.graph.union_find import join_all, new_forest
from ...geometry.search.approximate import swept_rows
from ...geometry.search.found import Neighbours
from ...geometry.search.index import Index
from ...geometry.spaces.space import Space
from ...runtime.arrays import Array
from ...runtime.sampling import sorted_sample
from ...runtime.threads import Team
from .dbscan import NOISE, UNCLAIMED, Quorum
from .in_sweep import SweptNeighbourhoods


class ListedNeighbourhoods:
    def __init__(self, space: Space, listed: Neighbours, radius: float, team: Team) -> None:
        self._space, self._radius, self._team = space, radius, team
        self._rows, self._is_near = listed.rows, listed.distances <= radius
        self.order = np.arange(space.count, dtype=np.int32)

    def find_cores(self, quorum: Quorum) -> Array:
        weights = (
            quorum.weights[self._rows] * self._is_near if quorum.weights.size else self._is_near
        )
        return np.asarray(weights.sum(axis=1) >= quorum.needed)

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        """A link that no list has room for is between two rows whose lists end within the radius.

        Those are swept. If they are too many, then a sample, with a row from each of their clusters.
        """
        forest, team = new_forest(core), self._team
        linked = self._is_near & core[:, None] & core[self._rows]
        owners = self.order.repeat(linked.sum(axis=1))
        join_all(forest, np.column_stack([owners, self._rows[linked]]), team)
        crowded, most = self.order[core & self._is_near[:, -1]], swept_rows(len(core))
        if len(crowded) > most:
            join_all(forest, np.column_stack([crowded, crowded]), team)  # points each at its root
            leaders = np.unique(forest[crowded], return_index=True)[1]
            crowded = crowded[
                np.union1d(leaders, sorted_sample(len(crowded), most, np.random.RandomState(0)))
            ]
        if len(crowded):
            index = Index(self._space.subset(crowded, team))
            swept = SweptNeighbourhoods(
                index.sweep(team), index.copies(team)[0], self._radius, team
            )
            everyone = np.ones(len(crowded), np.bool_)
            parents = swept.join_cores(everyone)[0]
            join_all(forest, np.column_stack([crowded, crowded[parents[: len(crowded)]]]), team)
        return forest, self.order

    def label(self, core: Array, clusters: Array) -> Array:
        labels, rows = clusters[: len(core)].copy(), self._rows[~core]
        least = clusters[rows].min(
            axis=1, where=self._is_near[~core] & core[rows], initial=UNCLAIMED
        )
        labels[~core] = np.where(least == UNCLAIMED, NOISE, least)
        return labels
