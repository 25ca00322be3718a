"""The eigenvectors of a normalised Laplacian that have the least eigenvalues."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.random import Generator
from scipy.sparse.csgraph import connected_components

from ...runtime.arrays import Array, round_up, row_blocks
from ...runtime.threads import Team
from .multigrid import COLUMNS, Multigrid
from .weighted import Graph, from_matrix

#: Spare vectors keep the last one wanted apart from the eigenvalues that the block leaves out.
LEAST_SPARE, SPARE_SHARE = 2, 1 / 8
#: With so few nodes, in all or for each vector of the block, a dense solver is the quicker.
FEW_NODES, FEW_NODES_EACH = 200, 10
#: Makes a Laplacian definite, for Cholesky's method.
SHIFT = 1e-6
#: An eigenvalue below this is rounding, and so is a direction with this share of a basis's energy.
ZERO = 1e-13
MOST_ITERATIONS = 300
#: Rows of the basis that are worked on at a time.
BLOCK_ROWS = 1024


class Spectrum(NamedTuple):
    """`vectors` has a row for each node, and is divided by the roots of the degrees."""

    vectors: Array
    is_connected: bool
    has_converged: bool = True


def of_graph(
    graph: Graph, wanted: int, tolerance: float, random: Generator, team: Team
) -> Spectrum:
    """Each piece of the graph has an eigenvalue of zero, whose vector is known. The largest come first."""
    matrix = graph.matrix()
    count, pieces = connected_components(matrix, connection="strong")  # which spares a transpose
    degrees = matrix @ np.ones(graph.nodes)
    volumes = np.bincount(pieces, degrees)
    largest = np.argsort(-volumes, stable=True)[: min(wanted, np.count_nonzero(volumes))]
    even = (pieces[:, None] == largest) / np.sqrt(volumes[largest])
    if not (left := wanted - len(largest)):
        return Spectrum(even, count == 1)
    if _is_small(np.count_nonzero(degrees), wanted):
        return of_matrix(matrix.toarray(), wanted, tolerance, random, team)
    if not degrees.all():  # nodes with no edge stay at the origin
        linked, vectors = np.flatnonzero(degrees), np.zeros((graph.nodes, wanted))
        rest = of_graph(from_matrix(matrix[linked][:, linked]), wanted, tolerance, random, team)
        vectors[linked] = rest.vectors
        return Spectrum(vectors, False, rest.has_converged)
    grid = Multigrid(graph, random, team)
    known = even * grid.roots[:, None]
    found, _, converged = _lobpcg(grid.times, grid.solve, known, left, tolerance, random, team)
    return Spectrum(np.hstack([even, found / grid.roots[:, None]]), count == 1, converged)


def of_matrix(
    affinity: Array, wanted: int, tolerance: float, random: Generator, team: Team
) -> Spectrum:
    """For a dense symmetric matrix, whose diagonal is ignored."""
    count, laplacian = len(affinity), np.negative(affinity, dtype=np.float64, order="C")
    np.fill_diagonal(laplacian, 0)
    degrees = -laplacian.sum(axis=1)
    if degrees.min() < 0:
        raise ValueError(
            f"The affinities of row {degrees.argmin()} have a negative sum, so the graph has no "
            "normalised Laplacian. Use an affinity that is not negative."
        )
    roots = np.sqrt(np.where(degrees > 0, degrees, 1))
    laplacian /= roots
    laplacian /= roots[:, None]
    np.fill_diagonal(laplacian, 1)
    converged, least = True, affinity.min()
    if least < 0 or _is_small(count, wanted):
        values, vectors = scipy.linalg.eigh(laplacian, subset_by_index=(0, min(wanted, count) - 1))
    else:
        vectors, values, converged = _by_cholesky(laplacian, wanted, tolerance, random, team)
    is_connected = least > 0 or (degrees.all() and np.count_nonzero(abs(values) < ZERO) < 2)
    return Spectrum(vectors / roots[:, None], bool(is_connected), converged)


def _by_cholesky(
    laplacian: Array, wanted: int, tolerance: float, random: Generator, team: Team
) -> tuple[Array, Array, bool]:
    """The factor overwrites one triangle, and products read the other."""
    np.fill_diagonal(laplacian, 1 + SHIFT)
    factor = scipy.linalg.cho_factor(laplacian.T, overwrite_a=True, check_finite=False)
    excess = factor[0].diagonal()[:, None] - 1

    def times(block: Array) -> Array:
        return np.asarray(scipy.linalg.blas.dsymm(1, factor[0], block, lower=True) - excess * block)

    def solve(block: Array) -> Array:
        return np.asarray(scipy.linalg.cho_solve(factor, block, check_finite=False))

    return _lobpcg(times, solve, np.empty((len(laplacian), 0)), wanted, tolerance, random, team)


def _block_size(wanted: int) -> int:
    return round_up(wanted + max(LEAST_SPARE, int(SPARE_SHARE * wanted)), COLUMNS)


def _is_small(nodes: Any, wanted: int) -> bool:
    return bool(nodes <= max(FEW_NODES, FEW_NODES_EACH * _block_size(wanted)))


def _lobpcg(
    times: Callable[[Array], Array],
    solve: Callable[[Array], Array],
    known: Array,
    wanted: int,
    tolerance: float,
    random: Generator,
    team: Team,
) -> tuple[Array, Array, bool]:
    """Knyazev's method: take the best vectors among the last, their corrections and the last steps.

    They are orthogonal to `known`. SciPy's version stops on a residual of fixed size, which says
    nothing where the eigenvalues are tiny; this one on the error's share of the block's eigenvalues.
    """
    size = _block_size(wanted)
    corrections = solve(random.standard_normal((len(known), size)))
    basis = _Basis(known, size, team)
    for _ in team.steps("Eigenvectors", range(MOST_ITERATIONS)):
        basis.remove_from(corrections)
        gram, energy = basis.with_corrections(corrections, times(corrections))
        values, best = _least_in_span(gram, energy, size)
        residuals = basis.move(best, values)
        corrections = solve(residuals)
        errors = np.einsum("ij,ij->j", residuals, corrections)[:wanted]
        if converged := bool(errors.max() <= tolerance**2 * values[-1] + ZERO**1.5):
            break
    return basis.columns[:, :wanted].copy(), values[:wanted], converged


class _Basis:
    """The vectors, their last steps and their corrections side by side, and the Laplacian's `images`.

    Threads work on blocks of rows that stay in the cache. Sums over blocks are added in order.
    """

    def __init__(self, known: Array, size: int, team: Team) -> None:
        self.known, self.size, self.team = known, size, team
        self.columns, self.images = np.zeros((2, len(known), 3 * size))
        self.blocks = list(row_blocks(len(known), 1, max(BLOCK_ROWS, 12 * size)))

    def remove_from(self, block: Array) -> None:
        """Make `block` orthogonal to the known vectors and to the present ones."""

        def others(rows: slice) -> Array:
            return np.hstack([self.known[rows], self.columns[rows, : self.size]])

        shares = sum(self._each(lambda rows: others(rows).T @ block[rows]))
        self._each(lambda rows: np.subtract(block[rows], others(rows) @ shares, out=block[rows]))

    def with_corrections(self, corrections: Array, images: Array) -> Any:
        """Take them in, and return the basis's products with itself and with its images."""

        def products(rows: slice) -> Array:
            fresh = rows, slice(2 * self.size, None)
            self.columns[fresh], self.images[fresh] = corrections[rows], images[rows]
            return np.array(
                [self.columns[rows].T @ each[rows] for each in (self.columns, self.images)]
            )

        return sum(self._each(products))

    def move(self, best: Array, values: Array) -> Array:
        """Make the vectors these mixtures of the basis, and return their residuals."""
        size, residuals = self.size, np.empty((len(self.known), self.size))

        def mix(rows: slice) -> None:
            for each in self.columns[rows], self.images[rows]:
                steps = each[:, size:] @ best[size:]
                each[:, :size], each[:, size : 2 * size] = (
                    each[:, :size] @ best[:size] + steps,
                    steps,
                )
            residuals[rows] = self.images[rows, :size] - self.columns[rows, :size] * values

        self._each(mix)
        return residuals

    def _each(self, work: Callable[[slice], Any]) -> list[Any]:
        results: list[Any] = [None] * len(self.blocks)

        def do(first: int, last: int) -> None:
            results[first:last] = map(work, self.blocks[first:last])

        self.team.run(do, len(results), self.columns.size * self.size / 8)
        return results


def _least_in_span(gram: Array, energy: Array, size: int) -> tuple[Array, Array]:
    """The Rayleigh-Ritz step, without the directions in which the basis is nearly dependent."""
    scales = np.divide(
        1, np.sqrt(gram.diagonal()), out=np.zeros(len(gram)), where=gram.diagonal() > 0
    )
    lengths, axes = np.linalg.eigh(gram * scales * scales[:, None])
    sound = lengths > min(ZERO * 1e3, lengths[-size] / 2)
    axes = scales[:, None] * axes[:, sound] / np.sqrt(lengths[sound])
    values, vectors = np.linalg.eigh(axes.T @ (energy + energy.T) @ axes / 2)
    return values[:size], axes @ vectors[:, :size]
