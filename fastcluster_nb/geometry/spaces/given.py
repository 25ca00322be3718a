"""Distances that kernels cannot measure: those of a precomputed matrix, or of a formula."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...runtime.arrays import Array
from ...runtime.threads import Team
from ..data.rows import DenseRows, Rows, SparseRows, dense_rows, subset
from .space import Space

#: Fewer columns than one in so many are picked singly, and not cut from whole rows.
SCATTERED = 4


class MatrixSpace(Space):
    """Row i is row `names[i]` of a matrix of `distances`, and the same column of its queries' matrix.

    A pair that a sparse matrix does not store is `missing` apart, but a row is at zero from itself.
    Values that rounding has left below zero count as zero.
    """

    pair_ns = 2.0
    is_symmetric = False

    def __init__(
        self, distances: Rows, names: Array | None = None, missing: float = np.inf
    ) -> None:
        self.distances, self.missing, self._is_whole = distances, missing, names is None
        self.names = np.arange(distances.shape[0]) if names is None else names
        self.count = len(self.names)

    def subset(self, rows: Array, team: Team) -> "MatrixSpace":
        return MatrixSpace(self.distances, self.names[rows], self.missing)

    def measure(self, rows: Array, others: "MatrixSpace", columns: Array, team: Team) -> Array:
        if isinstance(self.distances, SparseRows):
            block = np.full((len(rows), len(columns)), self.missing)
            if others is self:
                block[rows[:, None] == columns] = 0
            owners, places, values = self.stored(rows, others, columns, team)
            block[owners, places] = values
            return block
        names = others.names[columns]
        low, high = names.min(), names.max()
        if high - low + 1 > SCATTERED * len(names):
            block = self.distances.values[np.ix_(self.names[rows], names)]
        else:
            block = self.distances.values[self.names[rows], low : high + 1]
            in_order = high - low + 1 == len(names) and (np.diff(names) == 1).all()
            block = block if in_order else block.take(names - low, axis=1)
        return np.maximum(block, 0, dtype=np.float64)

    def stored(
        self, rows: Array, others: "MatrixSpace", columns: Array, team: Team
    ) -> tuple[Array, Array, Array]:
        """Return what a sparse matrix holds: places in `rows`, ascending, places in `columns`, values."""
        part = subset(self.distances, self.names[rows], team)
        places = np.full(part.width, -1, np.int32)
        places[others.names[columns]] = np.arange(len(columns))
        places = places[part.columns]
        owners, kept = np.arange(len(rows)).repeat(np.diff(part.starts)), places >= 0
        return owners[kept], places[kept], np.maximum(part.values[kept], 0, dtype=np.float64)

    def measure_pairs(self, pairs: Array, team: Team) -> Array:
        if isinstance(self.distances, SparseRows):
            return super().measure_pairs(pairs, team)
        return np.maximum(self.distances.values[*self.names[pairs].T], 0, dtype=np.float64)

    def matrix(self, team: Team) -> Rows:
        """Return the matrix among this space's own rows."""
        if self._is_whole:
            return self.distances
        rows = np.arange(self.count)
        if isinstance(self.distances, DenseRows):
            return dense_rows(self.measure(rows, self, rows, team))
        owners, columns, values = self.stored(rows, self, rows, team)
        return SparseRows(
            values, columns, owners.searchsorted(np.arange(self.count + 1)), self.count
        )


class FormulaSpace(Space):
    """`formula(X, Y, team)` gives the distances between the rows of two parts of a matrix like `X`."""

    def __init__(
        self, X: Any, formula: Callable[[Any, Any, Team], Array], name: Any, is_users: bool
    ) -> None:
        self.X, self.formula, self.name, self.count = X, formula, name, X.shape[0]
        self.is_thread_safe = not is_users
        self.pair_ns = 2000 if is_users else 3 + 0.3 * X.size / max(self.count, 1)

    def subset(self, rows: Array, team: Team) -> "FormulaSpace":
        return FormulaSpace(self.X[rows], self.formula, self.name, not self.is_thread_safe)

    def measure(self, rows: Array, others: "FormulaSpace", columns: Array, team: Team) -> Array:
        block = self.formula(self.X[rows], others.X[columns], team)
        if others is self:  # some metrics make 0 / 0 of a zero row
            block[rows[:, None] == columns] = 0
        if np.isnan(block.min()):
            raise ValueError(f"The metric {self.name!r} gave NaN for some pair of rows.")
        return block
