"""DBSCAN in parts of space that never meet in one process.

A part holds its own points and a halo of twice `eps`. That is every neighbour of every point within
`eps` of its own, so it knows which of those are core. Points farther out may be missed as cores,
but never mistaken for them. Clusters that share a core are then one cluster.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.graph.union_find import components
from ...runtime.arrays import Array
from ...runtime.threads import ALONE

#: Covers the rounding of distances, and squares that underflow.
MARGIN, SPECK = 1 + 1e-9, 1e-150
#: A side is measured between these quantiles, so that outliers do not choose the axis of a cut.
BULK = 0.1, 0.9
#: Stands for infinity where there is no point to cut at, since a gap between infinities is NaN.
FAR = 1e300


class Boxes(NamedTuple):
    """Part p owns the points from `lows[p]` up to, but not at, `highs[p]`."""

    lows: Array
    highs: Array
    halo: float

    def neighbours(self, part: int) -> list[int]:
        gaps = np.maximum(self.lows - self.highs[part], self.lows[part] - self.highs)
        return [int(other) for other in np.flatnonzero((gaps <= self.halo).all(1)) if other != part]

    def route(self, points: Array) -> list[tuple[Array, Array]]:
        """For each part, return the points in its box or halo, and whether it owns them."""
        columns = np.ascontiguousarray(points.T)  # NumPy is slow along short rows
        return self._route(columns, np.arange(len(points)), 0, len(self.lows))

    def _route(
        self, columns: Array, rows: Array, first: int, last: int
    ) -> list[tuple[Array, Array]]:
        low, high = self.lows[first:last, :, None].min(0), self.highs[first:last, :, None].max(0)
        near = np.flatnonzero(((low - columns <= self.halo) & (columns - high <= self.halo)).all(0))
        columns, rows, middle = columns.take(near, axis=1), rows[near], (first + last) // 2
        if last - first == 1:
            return [(rows, ((low <= columns) & (columns < high)).all(0))]
        return self._route(columns, rows, first, middle) + self._route(columns, rows, middle, last)


def balanced_boxes(sample: Array, count: int, reach: float) -> Boxes:
    """Cut space into boxes with equal shares of a sample. `reach` is `eps` along one axis."""
    lows, highs = np.full((2, count, sample.shape[1]), [[[-np.inf]], [[np.inf]]])

    def cut(points: Array, first: int, last: int) -> None:
        if last - first > 1:
            middle, axis, at = (first + last) // 2, 0, np.inf
            if len(points):
                axis = int(np.diff(np.quantile(points, BULK, axis=0), axis=0).argmax())
                at = np.sort(points[:, axis])[len(points) * (middle - first) // (last - first)]
            at = np.clip(min(at, FAR), lows[first, axis], highs[first, axis])
            highs[first:middle, axis] = lows[middle:last, axis] = at
            cut(points[points[:, axis] < at], first, middle)
            cut(points[points[:, axis] >= at], middle, last)

    cut(sample, 0, count)
    return Boxes(lows, highs, 2 * reach * MARGIN + SPECK)


class Cores(NamedTuple):
    """Core rows, ascending, and each one's cluster as one part numbers them."""

    rows: Array
    clusters: Array


class Findings(NamedTuple):
    """A part's own cores, those in its halo, and each of its clusters' first core row."""

    own: Cores
    guests: Cores
    first_rows: Array


def findings(rows: Array, owned: Array, labels: Array, core: Array) -> Findings:
    own, guests = (Cores(rows[core & side], labels[core & side]) for side in (owned, ~owned))
    return Findings(own, guests, rows[core][np.unique(labels[core], return_index=True)[1]])


def shared_clusters(own: Cores, guests: Cores) -> Array:
    """Return each pair, once, of a part's cluster and another part's that share a core."""
    _, here, there = np.intersect1d(own.rows, guests.rows, assume_unique=True, return_indices=True)
    return np.unique(np.column_stack([own.clusters[here], guests.clusters[there]]), axis=0)


def final_numbers(first_rows: list[Array], links: dict[tuple[int, int], Array]) -> list[Array]:
    """For each part, number its clusters as one DBSCAN of all the rows would."""
    starts = np.cumsum([0, *map(len, first_rows)])
    shared = [pairs + starts[list(ends)] for ends, pairs in links.items()]
    edges = np.concatenate([np.empty((0, 2), np.int64), *shared])
    ranks = np.unique(np.concatenate(first_rows), return_inverse=True)[1].astype(np.int32)
    return np.split(components(edges, ranks, ALONE), starts[1:-1])
