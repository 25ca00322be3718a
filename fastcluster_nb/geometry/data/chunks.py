"""Rows that are never all in one place: they are visited a chunk at a time, here or on workers."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ...runtime.arrays import ALL_ONES, Array
from ...runtime.memory import roomy_empty
from ...runtime.threads import Team
from .rows import DenseRows

#: Memory for working on one chunk of a file: its values in float64, and `ROW_BYTES` for each row.
CHUNK_BYTES, ROW_BYTES = 2**25, 100
#: The most memory that a fit takes for each value: a conversion to float64, and a tree's copy.
VALUE_BYTES = 16

Result = TypeVar("Result")
#: From a block of the user's array, the threads, and the number of its first row, to checked rows.
Reader: TypeAlias = Callable[[Any, Team, int], DenseRows]


def working_bytes(X: Any, extra_columns: int = 0) -> int:
    """Return the most that a fit takes beside the user's own array."""
    return int(X.shape[0] * (VALUE_BYTES * (X.shape[1] + extra_columns) + ROW_BYTES))


@dataclass
class Chunk:
    """Consecutive rows, from row `first` on.

    Tasks may keep in `memo` whatever speeds up the next visit, but no result may depend on it.
    A chunk that is not `lasting` is read afresh for each visit.
    """

    X: DenseRows
    weights: Array
    first: int
    team: Team
    lasting: bool = False
    memo: dict[str, Any] = field(default_factory=dict)


class Chunks(ABC):
    """`dtype` is that of results, and `weights` is empty or has a weight for each row."""

    shape: tuple[int, int]
    dtype: np.dtype
    weights: Any

    @abstractmethod
    def fold(
        self, task: Callable[..., Result], merge: Callable[[list[Result]], Result], *args: Any
    ) -> Result:
        """Call `task(chunk, *args)` on every chunk, and merge neighbouring results into one."""

    @abstractmethod
    def collect(
        self, task: Callable[..., Array], tail: tuple[int, ...], dtype: DTypeLike, *args: Any
    ) -> Any:
        """Join the arrays that `task(chunk, *args)` returns, which have a row for each row."""

    @abstractmethod
    def take(self, rows: Array) -> Array:
        """Copy some rows out, in float64."""

    def kept(self) -> Self:
        """Return the same chunks, made ready for many visits. What they `collect` is never lazy."""
        return self


class FileChunks(Chunks):
    """The rows of a memory-mapped array, of any numeric type and order."""

    def __init__(
        self, X: Array, read: Reader, dtype: np.dtype, team: Team, weights: Array = ALL_ONES
    ) -> None:
        self._X, self._read, self._team = X, read, team
        self.shape, self.dtype, self.weights = (len(X), X.shape[1]), dtype, weights

    def _chunks(self, extra_columns: int = 0) -> Iterator[Chunk]:
        step = 1 + CHUNK_BYTES // (8 * (self.shape[1] + extra_columns) + ROW_BYTES)
        for first in range(0, self.shape[0], step):
            rows = self._read(self._X[first : first + step], self._team, first)
            yield Chunk(rows, self.weights[first : first + step], first, self._team)

    def fold(
        self, task: Callable[..., Result], merge: Callable[[list[Result]], Result], *args: Any
    ) -> Result:
        results = (task(chunk, *args) for chunk in self._chunks())
        merged = next(results)
        for result in results:
            merged = merge([merged, result])
        return merged

    def collect(
        self, task: Callable[..., Array], tail: tuple[int, ...], dtype: DTypeLike, *args: Any
    ) -> Array:
        out = roomy_empty((self.shape[0], *tail), dtype)
        for chunk in self._chunks(sum(tail)):
            out[chunk.first : chunk.first + chunk.X.shape[0]] = task(chunk, *args)
        return out

    def take(self, rows: Array) -> Array:
        return self._read(self._X[rows], self._team, 0).take(slice(None))


def joined(lists: list[list[Result]]) -> list[Result]:
    """The merge for tasks that each return a list."""
    return list(itertools.chain.from_iterable(lists))
