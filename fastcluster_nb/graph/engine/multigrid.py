"""A graph's normalised Laplacian, and a rough inverse of it from ever coarser graphs.

Smoothing removes the part of an error that changes from node to node. What is left is nearly even
over small groups of nodes, and so can be solved for on the graph that those groups contract to.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.random import Generator

from ...geometry.graph.union_find import components
from ...runtime.arrays import Array, u32, u64
from ...runtime.jit import kernel
from ...runtime.simd.access import load, prefetch, store
from ...runtime.simd.operations import fma, splat
from ...runtime.threads import Team
from .weighted import Graph, contract, heaviest_in_rows

#: Blocks of vectors have a multiple of this many columns.
COLUMNS = 8
#: So few nodes are solved for directly. Each graph has at least this many times fewer than the last.
FEW_NODES, COARSENING = 300, 5
#: The steps of smoothing: the inverse roots of a Chebyshev polynomial on the upper eigenvalues.
DAMPING = 0.56, 1.4
#: Even values on groups have more energy than the smooth error that they stand for, and so fall short.
OVERCORRECTION = 1.6
#: Edges whose rows are fetched ahead.
LOOKAHEAD = 12


class Edges(NamedTuple):
    """Compressed rows of weights, each divided by the roots of its two ends' degrees."""

    starts: Array
    targets: Array
    weights: Array


class Multigrid:
    """For a graph with few pieces. The Laplacian is the identity less `edges`."""

    def __init__(self, graph: Graph, random: Generator, team: Team) -> None:
        self.team, sizes = team, np.diff(graph.starts)
        self.roots = np.sqrt(graph.matrix() @ np.ones(graph.nodes))
        weights = graph.weights / (self.roots.repeat(sizes) * self.roots[graph.targets])
        self.edges = Edges(graph.starts, graph.targets, weights)
        if graph.nodes <= FEW_NODES or not sizes.any():
            self.coarse = None
            self.inverse = scipy.linalg.pinvh(self._dense(graph.nodes), atol=1e-13)
            return
        groups, coarse = np.arange(graph.nodes), graph
        while coarse.nodes * COARSENING > graph.nodes and len(coarse.targets):
            labels = _tight_groups(coarse, random, team)
            groups, coarse = labels[groups], contract(coarse, labels, team)
        self.coarse = Multigrid(coarse, random, team)
        ends = self.coarse.roots[groups]
        shares = np.divide(self.roots, ends, out=np.zeros_like(ends), where=ends > 0)
        parts = shares, groups, np.arange(graph.nodes + 1)
        self.spread: Any = scipy.sparse.csr_array(parts, (graph.nodes, coarse.nodes))

    def times(self, block: Array) -> Array:
        """Apply the Laplacian."""
        return self._step(block, block, 0, -1, 0)

    def solve(self, block: Array) -> Array:
        """Apply the rough inverse: one W-cycle."""
        if self.coarse is None:
            return np.asarray(self.inverse @ block)
        guess = self._step(block, block, DAMPING[0], DAMPING[0] * DAMPING[1], DAMPING[1])
        left = self.spread.T @ self._step(guess, block, 0, 1, 1)
        coarse = self.coarse.solve(left)
        if self.coarse.coarse is not None:
            coarse += self.coarse.solve(self.coarse._step(coarse, left, 0, 1, 1))
        guess += self.spread @ (OVERCORRECTION * coarse)
        for damping in DAMPING:
            guess = self._step(guess, block, 1, damping, damping)
        return guess

    def _step(self, block: Array, other: Array, keep: float, pull: float, add: float) -> Array:
        """Return `keep * block - pull * Laplacian @ block + add * other`."""
        out, factors = np.empty_like(block), (float(keep - pull), float(pull), float(add))
        cost = (len(self.edges.targets) + 4 * len(block)) * (1 + block.shape[1] / 8)
        self.team.run(_combine, len(block), cost, self.edges, block, other, factors, out)
        return out

    def _dense(self, nodes: int) -> Array:
        starts, targets, weights = self.edges
        edges = scipy.sparse.csr_array((weights, targets, starts), (nodes, nodes))
        return np.asarray(np.eye(nodes) - edges.toarray())


def _tight_groups(graph: Graph, random: Generator, team: Team) -> Array:
    """Join each node to the neighbour that it holds most tightly. Noise breaks ties, which would chain."""
    noise = 1 + random.random(len(graph.targets), np.float32) / 8
    best = heaviest_in_rows(
        graph.starts, noise * graph.weights / np.sqrt(graph.volumes, dtype="f4")[graph.targets]
    )
    nodes = np.arange(graph.nodes, dtype=np.int32)
    pairs = np.column_stack([nodes[np.diff(graph.starts) > 0], graph.targets[best]])
    return components(pairs, nodes, team)


@kernel
def _combine(
    first: int, last: int, edges: Edges, block: Array, other: Array, factors: Any, out: Array
) -> None:
    own, neighbours, added = factors
    for node in range(first, last):
        start, stop = edges.starts[node], edges.starts[node + 1]
        for column in range(0, block.shape[1], COLUMNS):
            sums = splat(0, np.float64, COLUMNS)
            for edge in range(start, stop):
                ahead = edges.targets[u64(min(edge + LOOKAHEAD, len(edges.targets) - 1))]
                prefetch(block, (u32(ahead), column), 0)
                lanes = load(block, (u32(edges.targets[u64(edge)]), column), COLUMNS)
                sums = fma(lanes, edges.weights[u64(edge)], sums)
            at = node, column
            store(
                out,
                at,
                sums * neighbours
                + load(block, at, COLUMNS) * own
                + load(other, at, COLUMNS) * added,
            )
