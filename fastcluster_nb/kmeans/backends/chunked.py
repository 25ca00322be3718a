"""k-means over chunks: each chunk runs the in-memory step, and only its sums come back."""

import math
import uuid
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...geometry.data.chunks import Chunk, Chunks
from ...geometry.data.rows import Rows
from ...runtime.arrays import Array
from ...runtime.threads import Team
from ..seed.direct import DirectSeeder
from ..seed.potential import Seeder
from .backend import Backend, Partition, Restarts, Step
from .clustering import Assignment, Clustering
from .in_memory import InMemory, LocalPartition, nearest_centres
from .sums import masses_of, means_of, merge_sums


class Run(NamedTuple):
    """Tells a chunk which of its partitions is meant, and how to make it if it has been lost."""

    name: uuid.UUID
    spherical: bool
    passes: int


def backend_for(
    X: Rows | Chunks, weights: Array, clusters: int, passes: int, team: Team
) -> Backend:
    if isinstance(X, Chunks):
        return Chunked(X, passes, team)
    return InMemory(X, weights, clusters, passes, team)


class Chunked(Backend):
    def __init__(self, X: Chunks, passes: int, team: Team) -> None:
        self.X, self.weights, self.team, self._passes = X, X.weights, team, passes

    def partition(self, centres: Array, spherical: bool) -> Partition:
        return _ChunkedPartition(self.X, Run(uuid.uuid4(), spherical, self._passes), self.team)

    def seeder(self, trials: int) -> Seeder:
        return DirectSeeder(self.X, self.weights, trials, self.team)

    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        return Clustering(
            centres, None, None, self.X.fold(_sse, math.fsum, centres, None), iterations
        )

    def labels_of(self, found: Clustering) -> Any:
        return self.X.collect(_labels, (), np.int32, found.centres)

    def survey(
        self, found: Clustering, task: Callable[..., Any], merge: Callable[..., Any], *args: Any
    ) -> Any:
        return self.survey_around(found.centres, task, merge, *args)

    def survey_around(
        self, centres: Array, task: Callable[..., Any], merge: Callable[..., Any], *args: Any
    ) -> Any:
        """Like `survey`, and in the same one pass, since chunks keep no labels."""
        return self.X.fold(_survey, merge, centres, task, *args)


class _ChunkedPartition(Partition):
    def __init__(self, X: Chunks, run: Run, team: Team) -> None:
        self._X, self._run, self._team = X, run, team

    def step(self, centres: Array, restarts: Restarts | None = None) -> Step:
        self._sums, fingerprint = self._X.fold(_step, _merge_steps, centres, restarts, self._run)
        return Step(*means_of(self._sums, centres, self._run.spherical, self._team), fingerprint)

    def masses(self) -> Array:
        return masses_of(self._sums, self._X.shape[1])

    def around(self, centres: Array, iterations: int = 0) -> Clustering:
        sse = self._X.fold(_sse, math.fsum, centres, self._run)
        return Clustering(centres, None, None, sse, iterations)


def _backend(chunk: Chunk, clusters: int, passes: int) -> InMemory:
    return InMemory(chunk.X, chunk.weights, clusters, passes if chunk.lasting else 1, chunk.team)


def _partition(chunk: Chunk, centres: Array, run: Run) -> LocalPartition:
    """Bounds and sums that are left from the run's last step spare most of this one."""
    memo = chunk.memo
    if "backend" not in memo:
        memo["backend"] = _backend(chunk, len(centres), run.passes)
    if memo.get("run") != run:
        memo.update(run=run, partition=memo["backend"].partition(centres, run.spherical))
    partition: LocalPartition = memo["partition"]
    return partition


def _step(chunk: Chunk, centres: Array, restarts: Restarts | None, run: Run) -> tuple[Array, bytes]:
    if restarts is not None:
        rows = restarts.rows - chunk.first
        here = (rows >= 0) & (rows < chunk.X.shape[0])
        restarts = Restarts(rows[here], restarts.clusters[here])
    partition = _partition(chunk, centres, run)
    fingerprint = partition.step(centres, restarts).fingerprint
    return merge_sums([partition.sums.table]), fingerprint


def _merge_steps(steps: list[tuple[Array, bytes]]) -> tuple[Array, bytes]:
    return merge_sums([sums for sums, _ in steps]), b"".join(labels for _, labels in steps)


def _sse(chunk: Chunk, centres: Array, run: Run | None) -> float:
    source = _partition(chunk, centres, run) if run else _backend(chunk, len(centres), 1)
    return source.around(centres).sse


def _labels(chunk: Chunk, centres: Array) -> Array:
    return nearest_centres(chunk.X, centres, chunk.team)


def _survey(chunk: Chunk, centres: Array, task: Callable[..., Any], *args: Any) -> Any:
    found = _backend(chunk, len(centres), 1).around(centres)
    return task(Assignment(chunk.first, chunk.weights, found), *args)
