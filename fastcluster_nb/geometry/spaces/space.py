"""What every space can do, whatever its metric."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Self

import numpy as np

from ...runtime.arrays import Array, row_blocks
from ...runtime.threads import Team
from .scale import Scale

#: Distances in one of `blocks`, and the fewest rows that repay a call.
BLOCK_DISTANCES, LEAST_BLOCK_ROWS = 2**21, 8
#: A square is measured in at most this many bands, each worth about this many nanoseconds.
BANDS, BAND_NS = 8, 300_000
#: Rows that kernels measure at a time, one in each lane.
LANES = 32


class Space(ABC):
    """`count` rows under a metric. Two spaces can be compared if one was embedded like the other."""

    count: int
    #: About how long `measure` takes for one pair.
    pair_ns: float
    scale = Scale()
    is_symmetric = True
    is_thread_safe = True
    #: The rows that have no direction, under cosine distance. Each is at right angles to all others.
    zeros: Array = np.empty(0, np.intp)

    def directed(self) -> Array:
        """Return the rows that are not among `zeros`."""
        return np.delete(np.arange(self.count), self.zeros)

    @abstractmethod
    def subset(self, rows: Array, team: Team) -> "Space":
        """Return the space of some rows."""

    @abstractmethod
    def measure(self, rows: Array, others: Any, columns: Array, team: Team) -> Array:
        """Return the reduced distances, in float64, from `rows` to the `columns` rows of `others`."""

    def blocks(
        self, rows: Array, columns: Array, team: Team, others: Self | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield batches of `rows` with their true distances to `columns`, by default of this space."""
        size = max(BLOCK_DISTANCES, LEAST_BLOCK_ROWS * len(columns))
        for some in row_blocks(len(rows) if len(columns) else 0, len(columns), size):
            block = self.measure(rows[some], others or self, columns, team)
            yield rows[some], self.scale.expand(block)

    def measure_least(
        self, rows: Array, others: "Space", columns: Array, starts: Array, team: Team
    ) -> Array:
        """Like `measure`, with only the least in each group of `columns`, which `starts` bound."""
        least = np.empty((len(rows), len(starts) - 1))
        size = max(BLOCK_DISTANCES, LEAST_BLOCK_ROWS * len(columns))
        for some in row_blocks(len(rows), len(columns), size):
            block = self.measure(rows[some], others, columns, team)
            np.minimum.reduceat(block, starts[:-1], axis=1, out=least[some])
        return least

    def square(self, team: Team) -> Array:
        """Return the reduced distances between all rows. Symmetry spares nearly half of the work."""
        rows, matrix = np.arange(self.count), np.empty((self.count, self.count))
        bands = (
            int(min(BANDS, 1 + matrix.size * self.pair_ns / BAND_NS)) if self.is_symmetric else 1
        )
        for start, stop in pairwise(np.arange(bands + 1) * self.count // bands):
            if stop > start:
                block = self.measure(rows[start:], self, rows[start:stop], team)
                matrix[start:stop, start:], matrix[start:, start:stop] = block.T, block
        return matrix

    def paired(self, pairs: Array, team: Team) -> Array:
        """Return the true distance within each pair of rows."""
        return np.asarray(self.scale.expand(self.measure_pairs(pairs, team)))

    def measure_pairs(self, pairs: Array, team: Team) -> Array:
        """Return the reduced distance within each pair of rows."""
        values, order = np.empty(len(pairs)), pairs[:, 0].argsort()
        for group in np.split(order, 1 + np.flatnonzero(np.diff(pairs[order, 0]))):
            if group.size:
                values[group] = self.measure(pairs[group[:1], 0], self, pairs[group, 1], team)[0]
        return values


def as_names(rows: Array) -> Array:
    """Return row numbers in the one form that kernels are compiled for."""
    return np.array(rows, np.int32, order="C")


def is_flat(rows: Array, columns: Array) -> bool:
    """Whether a block is better measured on its side, since few rows would not repay its tiles."""
    return len(rows) < min(len(columns) // 8, 8 * LANES)
