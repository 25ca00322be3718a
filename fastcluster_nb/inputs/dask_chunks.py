"""A Dask array as `Chunks`."""

import copy
import math
import sys
import threading
import uuid
from collections.abc import Callable
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.sizeof import sizeof
from numpy.typing import DTypeLike

from ..geometry.data.chunks import Chunk, Chunks, Reader, Result, joined, working_bytes
from ..runtime.arrays import ALL_ONES, Array, read_only
from ..runtime.memory import fits
from .validation import as_float_matrix, check_weights, team_for

#: Results that one task merges, so that no process receives one from every chunk.
FAN_IN = 32
#: About what k-means keeps between visits: quantised rows or a tree, and bounds and labels.
MEMO_VALUE_BYTES, MEMO_ROW_BYTES = 2, 48


class Resident:
    """A chunk that stays on its worker between tasks, with the memo of the last.

    Tasks take turns at it. If it is moved, spilled or made anew, only the memo is lost.
    """

    def __init__(
        self, block: Any, weights: Array, first: int, read: Reader, n_jobs: int, lasting: bool
    ) -> None:
        self._arguments = block, weights, first, read, n_jobs, lasting
        team, weights = team_for(n_jobs), read_only(np.ascontiguousarray(weights, np.float64))
        self._chunk = Chunk(read(block, team, first), weights, first, team, lasting)
        self._turn = threading.Lock()

    def visit(self, task: Callable[..., Result], args: tuple[Any, ...]) -> Result:
        with self._turn:
            try:
                return task(self._chunk, *args)
            except BaseException:
                self._chunk.memo.clear()  # it may be half updated
                raise

    def __reduce__(self) -> tuple[Any, ...]:
        return Resident, self._arguments

    def __sizeof__(self) -> int:
        """Workers spill, and the scheduler places tasks, by this. Dask asks before any memo exists."""
        block, chunk = self._arguments[0], self._chunk
        rows = chunk.X.values
        converted = 0 if np.may_share_memory(block, rows) else sizeof(block)
        memo = MEMO_VALUE_BYTES * rows.size + MEMO_ROW_BYTES * len(rows) if chunk.lasting else 0
        return int(rows.nbytes + converted + chunk.weights.nbytes + memo)


class DaskChunks(Chunks):
    """Unless `n_jobs` says otherwise a task takes one thread, since the scheduler runs several."""

    def __init__(self, X: Any, read: Reader, n_jobs: int | None, sample_weight: Any) -> None:
        if isinstance(inside := getattr(X, "data", None), da.Array):  # as in xarray
            X = inside
        if not isinstance(X, da.Array):
            raise TypeError(
                f"A Dask {type(X).__name__} was passed, but only Dask arrays are taken. For a frame, "
                "use X.to_dask_array(lengths=True)."
            )
        X = X.copy().compute_chunk_sizes() if math.isnan(X.size) else X
        if X.ndim != 2 or not X.size:
            raise ValueError(
                f"Expected a 2D array with rows and columns, but X has shape {X.shape}."
            )
        self.shape, self.dtype = X.shape, as_float_matrix(np.zeros((1, 1), X.dtype)).dtype
        self.array = _as_declared(X, "X").rechunk({1: -1})
        self.weights = _weights_like(self.array, sample_weight)
        self._read, self._n_jobs = read, n_jobs or 1
        self.team = team_for(self._n_jobs)
        self.residents, self._is_kept = self._residents(lasting=False), False

    @property
    def sizes(self) -> list[int]:
        """The rows in each chunk. Empty chunks are left out, here and everywhere."""
        return [size for size in self.array.chunks[0] if size]

    def _residents(self, lasting: bool) -> list[Delayed]:
        sizes, blocks = self.array.chunks[0], self.array.to_delayed()[:, 0]
        weights = self.weights.to_delayed() if self.weights.size else [ALL_ONES] * len(sizes)
        firsts = np.cumsum([0, *sizes]).tolist()
        settings = self._read, self._n_jobs, lasting
        return [
            delayed(Resident)(blocks[at], weights[at], firsts[at], *settings)
            for at in np.flatnonzero(sizes)
        ]

    def kept(self) -> Self:
        """Workers spill what they cannot hold; a local scheduler would not, so it rereads instead."""
        kept = copy.copy(self)
        kept._is_kept = True
        if _on_workers() or fits(self.array.nbytes + working_bytes(self.array)):
            kept.residents = list(dask.persist(*self._residents(lasting=True)))
        return kept

    def each(self, task: Callable[..., Any], *args: Any) -> list[Delayed]:
        """One lazy result for each chunk. The arguments travel to each worker once."""
        shared = delayed(args, traverse=False)
        return [delayed(Resident.visit)(resident, task, shared) for resident in self.residents]

    def fold(
        self, task: Callable[..., Result], merge: Callable[[list[Result]], Result], *args: Any
    ) -> Result:
        results = self.each(task, *args)
        while len(results) > FAN_IN:
            groups = (results[at : at + FAN_IN] for at in range(0, len(results), FAN_IN))
            results = [delayed(merge)(group) for group in groups]
        return merge(list(dask.compute(*results)))

    def collect(
        self, task: Callable[..., Array], tail: tuple[int, ...], dtype: DTypeLike, *args: Any
    ) -> da.Array:
        """What a fit collects is computed now, so that it outlasts the memos and the source."""
        lazy = self.stack(self.each(task, *args), tail, dtype)
        return lazy.persist() if self._is_kept else lazy

    def stack(self, blocks: list[Delayed], tail: tuple[int, ...], dtype: DTypeLike) -> da.Array:
        """Make an array of one block for each chunk, with the empty chunks back in their places."""
        name, sizes, lazy = f"fastcluster_nb-{uuid.uuid4().hex}", self.array.chunks[0], iter(blocks)
        layer = {
            (name, at, *[0] * len(tail)): next(lazy).key if size else np.empty((0, *tail), dtype)
            for at, size in enumerate(sizes)
        }
        graph = HighLevelGraph.from_collections(name, layer, blocks)
        return da.Array(graph, name, (sizes, *zip(tail)), dtype)

    def take(self, rows: Array) -> Array:
        taken = np.empty((len(rows), self.shape[1]))
        for places, values in self.fold(_take, joined, rows):
            taken[places] = values
        return taken


def _as_declared(array: da.Array, name: str) -> da.Array:
    """Dask takes a block's shape on trust, but rows are numbered, and kernels index, by it."""
    checked: da.Array = array.map_blocks(_check_block, name, meta=array)
    return checked


def _check_block(block: Any, name: str, block_info: Any = None) -> Any:
    declared = block_info[None]
    if np.shape(block) != declared["chunk-shape"]:
        raise ValueError(
            f"Block {declared['chunk-location']} of {name} has shape {np.shape(block)}, but the Dask "
            f"array declares {declared['chunk-shape']}. Where map_blocks changes shapes, give it "
            "`chunks`, or call compute_chunk_sizes() on its result."
        )
    return block


def _on_workers() -> bool:
    """Whether the scheduler is a client of `distributed`, found out without importing that."""
    owner, distributed = getattr(get_scheduler(), "__self__", None), sys.modules.get("distributed")
    return distributed is not None and isinstance(owner, distributed.Client)


def _take(chunk: Chunk, rows: Array) -> list[tuple[Array, Array]]:
    places = np.flatnonzero((rows >= chunk.first) & (rows < chunk.first + chunk.X.shape[0]))
    return [(places, chunk.X.take(rows[places] - chunk.first))]


def _weights_like(X: da.Array, given: Any) -> Any:
    """Return weights in the chunks of `X`. Lazy ones are judged by their two extremes."""
    if not isinstance(given, da.Array):
        weights = check_weights(given, np.empty((len(X), 0)))
        return da.from_array(weights, X.chunks[:1]) if weights.size else weights
    given = given.copy().compute_chunk_sizes() if math.isnan(given.size) else given
    if given.shape != (len(X),):
        raise ValueError(f"sample_weight.shape == {given.shape}, expected {(len(X),)}!")
    given = _as_declared(given, "sample_weight")
    check_weights(np.array(dask.compute(given.min(), given.max())), np.empty((2, 0)))
    return given.rechunk(X.chunks[:1])
