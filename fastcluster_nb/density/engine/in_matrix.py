"""Neighbourhoods from distances that are given."""

import numpy as np

from ...geometry.data.rows import DenseRows, Rows, SparseRows
from ...geometry.graph.union_find import ABSENT
from ...runtime.arrays import Array, i64
from ...runtime.jit import helper, kernel
from ...runtime.threads import Team
from .dbscan import NOISE, Quorum, weight_of


class GraphNeighbourhoods:
    """A precomputed matrix, which need not be symmetric: row i lists the points that i reaches.

    A dense matrix is a graph with no `columns`. In a sparse one, a missing diagonal counts as zero.
    """

    def __init__(self, distances: Rows, radius: float, team: Team) -> None:
        count = distances.shape[0]
        if isinstance(distances, DenseRows):
            starts, none = np.arange(count + 1) * count, np.empty(0, np.int32)
            distances = SparseRows(distances.values.reshape(-1), none, starts, count)
        self._graph, self._team = distances, team
        self._radius = float(distances.values.dtype.type(radius))  # as NumPy would compare them
        self.order = np.arange(count, dtype=np.int32)

    def find_cores(self, quorum: Quorum) -> Array:
        core = np.empty(len(self.order), np.bool_)
        graph = self._graph
        self._team.run(_find_cores, len(core), graph.size, graph, self._radius, quorum, core)
        return core

    def join_cores(self, core: Array) -> tuple[Array, Array]:
        founders, stack = np.full(len(core), ABSENT, np.int32), np.empty(len(core), np.int32)
        _flood(self._graph, self._radius, core, founders, stack)
        self._founders = founders
        return np.where(core, founders, ABSENT), self.order

    def label(self, core: Array, clusters: Array) -> Array:
        return np.where(self._founders == ABSENT, NOISE, clusters[self._founders])


@helper
def _column(graph: SparseRows, row: int, at: int) -> int:
    return graph.columns[at] if graph.columns.size else at - graph.starts[row]


@kernel
def _find_cores(
    first: int, last: int, graph: SparseRows, radius: float, quorum: Quorum, core: Array
) -> None:
    for row in range(first, last):
        total, met_itself = 0, False
        for at in range(graph.starts[row], graph.starts[row + 1]):
            column = _column(graph, row, at)
            total += weight_of(quorum, column, i64(graph.values[at] <= radius))
            met_itself |= column == row
        core[row] = total + weight_of(quorum, row, i64(not met_itself)) >= quorum.needed


@kernel
def _flood(graph: SparseRows, radius: float, core: Array, founders: Array, stack: Array) -> None:
    """Give each row the first core row that reaches it through cores."""
    for founder in range(len(core)):
        if core[founder] and founders[founder] == ABSENT:
            founders[founder], stack[0], height = founder, founder, 1
            while height:
                height -= 1
                row = stack[height]
                for at in range(graph.starts[row], graph.starts[row + 1]):
                    column = _column(graph, row, at)
                    if graph.values[at] <= radius and founders[column] == ABSENT:
                        founders[column], stack[height] = founder, column
                        height += core[column]
