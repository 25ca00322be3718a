"""DBSCAN of a Dask array: the tasks that carry rows to their parts of space, and labels back."""

import uuid
from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.random import RandomState

from ..geometry.data.chunks import Chunk
from ..geometry.distance.exact import NARROW
from ..geometry.distance.norms import expanded
from ..geometry.search.found import MISSING
from ..geometry.search.index import Index
from ..inputs.dask_chunks import DaskChunks
from ..inputs.metrics import Metric
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.sampling import random_rows
from ..runtime.threads import Team
from .engine.dbscan import NOISE
from .engine.parts import (
    Boxes,
    Cores,
    Findings,
    balanced_boxes,
    final_numbers,
    findings,
    shared_clusters,
)
from .engine.plan import cluster_by_density, zeros_are_noise

#: There is a part for each chunk, unless that leaves them fewer rows than pay for their tasks.
PART_ROWS = 2**16
#: Rows that are sampled for each part, to place the cuts.
SAMPLED = 1000
#: A halo may swell one part to this share of the rows only while that is at most `FEW_ROWS`.
CROWDED, FEW_ROWS = 0.9, 2**20


class Parcel(NamedTuple):
    """Ascending rows for one part, with their values and weights, and whether the part owns them."""

    rows: Array
    values: Array
    weights: Array
    owned: Array


class Settings(NamedTuple):
    metric: Metric
    eps: float
    min_samples: int
    team: Team


def cluster_chunks(X: DaskChunks, metric: Metric, eps: float, min_samples: int) -> tuple[Any, Any]:
    """Return Dask arrays of each row's cluster and whether it is core."""
    settings = Settings(metric, float(eps), min_samples, X.team)
    boxes = _plan(X, settings)
    parts = range(len(boxes.lows))
    sent = _exchange(X.each(_send, boxes, settings), _join, [()] * len(parts))
    parcels = dask.persist(*sent, optimize_graph=False)
    shared = delayed(settings, traverse=False)
    found = [delayed(_find)(parcel, shared) for parcel in parcels]
    guests, neighbours = [each.guests for each in found], [boxes.neighbours(part) for part in parts]
    shares = [
        delayed(_shares)(found[part].own, {other: guests[other] for other in neighbours[part]})
        for part in parts
    ]
    first_rows, shares = dask.compute(
        [each.first_rows for each in found], shares, optimize_graph=False
    )
    links = {(part, other): pairs for part in parts for other, pairs in shares[part].items()}
    numbers, edges = final_numbers(first_rows, links), np.cumsum([0, *X.sizes])
    returned = [delayed(_label)(parcels[part], numbers[part], edges, shared) for part in parts]
    blocks = _exchange(returned, _place, [(size,) for size in X.sizes])
    verdicts = X.stack(blocks, (), np.intp).persist()
    return verdicts >> 1, (verdicts & 1).astype(np.bool_)


def _exchange(
    senders: list[Delayed], receive: Callable[..., Any], arguments: list[tuple[Any, ...]]
) -> list[Delayed]:
    """Let receiver r call `receive(pieces, *arguments[r])`, with piece r of each sender's list.

    The tasks are written out as one layer, since `delayed` would copy the graph for each.
    """
    name, tasks = f"exchange-{uuid.uuid4().hex}", []
    for to, args in enumerate(arguments):
        pieces = [
            Task((f"piece-{name}", to, at), getitem, TaskRef(sender.key), to)
            for at, sender in enumerate(senders)
        ]
        tasks += [*pieces, Task((name, to), receive, List(*(each.ref() for each in pieces)), *args)]
    graph = HighLevelGraph.from_collections(name, {task.key: task for task in tasks}, senders)
    return [Delayed((name, to), graph, layer=name) for to in range(len(arguments))]


def _plan(X: DaskChunks, settings: Settings) -> Boxes:
    (count, width), norm = X.shape, settings.metric.norm
    if norm is None or width > NARROW:
        raise ValueError(
            f"DBSCAN splits a Dask array by space, which needs at most {NARROW} features and a Minkowski, "
            f"cosine or haversine metric; got {width} and {settings.metric.name!r}. If X fits in "
            "memory, call .compute() on it."
        )
    parts = max(2, min(len(X.sizes), count // PART_ROWS))
    rows = random_rows(count, ALL_ONES, min(count, SAMPLED * parts), RandomState(0))
    sample = _positions(X.take(rows), settings)[1]
    reach = float(expanded(norm, np.array(settings.metric.scale.reach(settings.eps))))
    boxes = balanced_boxes(sample, parts, reach)
    fullest = max(len(held) for held, _ in boxes.route(sample)) / len(rows)
    if fullest > CROWDED and fullest * count > FEW_ROWS:
        raise ValueError(
            f"With eps={settings.eps:g}, one part of space and its halo would hold {fullest:.0%} of the "
            "rows. Lower eps, merge duplicate rows into weights, or call .compute() on X."
        )
    return boxes


def _positions(X: Array, settings: Settings) -> tuple[Array, Array]:
    """Return the rows that can be anything but noise, and where they lie in the metric's space."""
    metric, eps, _, team = settings
    if not len(X):
        return np.empty(0, np.intp), X
    space: Any = metric.embed(X, team)
    if space.zeros.size and not zeros_are_noise(space, eps):
        raise ValueError(
            f"With eps={eps:g}, a row of zero norm is every row's neighbour under cosine distance, so "
            "space cannot be split. Remove such rows, or call .compute() on X."
        )
    kept = space.directed()
    return kept, (space.whole if space.zeros.size else space).rows.take(kept)


def _send(chunk: Chunk, boxes: Boxes, settings: Settings) -> list[Parcel]:
    X, weights = chunk.X.values, chunk.weights
    kept, points = _positions(X, settings)
    routes = ((kept[held], owned) for held, owned in boxes.route(points))
    return [
        Parcel(chunk.first + rows, X[rows], weights[rows] if weights.size else weights, owned)
        for rows, owned in routes
    ]


def _join(parcels: list[Parcel]) -> Parcel:
    return Parcel(*map(np.concatenate, zip(*parcels, strict=True)))


def _cluster(parcel: Parcel, settings: Settings, numbers: Array | None) -> tuple[Array, Array]:
    if not parcel.rows.size:
        return np.empty(0, np.intp), np.empty(0, np.bool_)
    metric, eps, min_samples, team = settings
    index = Index(metric.embed(np.ascontiguousarray(parcel.values), team))
    return cluster_by_density(index, eps, min_samples, parcel.weights, team, numbers)


def _find(parcel: Parcel, settings: Settings) -> Findings:
    return findings(parcel.rows, parcel.owned, *_cluster(parcel, settings, None))


def _shares(own: Cores, guests: dict[int, Cores]) -> dict[int, Array]:
    return {other: shared_clusters(own, theirs) for other, theirs in guests.items()}


def _label(parcel: Parcel, numbers: Array, edges: Array, settings: Settings) -> list[Array]:
    """Cluster again, since a border point takes the least final number. Answer each chunk."""
    labels, core = _cluster(parcel, settings, numbers)
    answers = np.column_stack([parcel.rows, 2 * labels + core])[parcel.owned]
    pieces = np.split(answers, answers[:, 0].searchsorted(edges[1:-1]))
    return [piece - [first, 0] for piece, first in zip(pieces, edges[:-1], strict=True)]


def _place(answers: list[Array], size: int) -> Array:
    verdicts, (rows, given) = np.full(size, 2 * NOISE), np.concatenate(answers).T
    verdicts[rows] = given
    return verdicts


def core_rows(X: DaskChunks, core: da.Array) -> tuple[da.Array, da.Array]:
    """Return the core rows' numbers and values, as Dask arrays that no longer need the source."""
    sizes = tuple(map(int, dask.compute(*(block.sum() for block in core.blocks))))
    rows = da.arange(len(core), chunks=core.chunks)
    numbers = da.map_blocks(np.compress, core, rows, chunks=(sizes,), dtype=np.intp)
    select, table = partial(np.compress, axis=0), X.stack(X.each(_values), X.shape[1:], X.dtype)
    values = da.blockwise(
        select, "ij", core, "i", table, "ij", adjust_chunks={"i": sizes}, dtype=X.dtype
    )
    return numbers, values.persist()


def predict_from_chunks(X: Any, cores: da.Array, labels: da.Array, settings: Settings) -> Any:
    """Let every block of `X` meet every block of lazy `cores`, whose clusters are `labels`."""
    offer = partial(_offer, settings=settings)
    pairs = list(zip(cores.to_delayed()[:, 0], labels.to_delayed(), strict=True))

    def predict(block: Any) -> Any:
        return delayed(_nearest)([delayed(offer)(block, *pair) for pair in pairs])

    if isinstance(X, DaskChunks):
        return X.stack([predict(block) for block in X.each(_values)], (), np.intp)
    return predict(delayed(X)).compute()


def _values(chunk: Chunk) -> Array:
    return chunk.X.values


def _offer(X: Any, cores: Array, labels: Array, settings: Settings) -> tuple[Array, Array]:
    metric, eps, _, team = settings
    if not (len(labels) and X.shape[0]):
        return np.full(X.shape[0], NOISE, np.intp), np.full(X.shape[0], np.inf)
    space = metric.embed(np.ascontiguousarray(cores, np.float64), team)
    found = Index(space).nearest(metric.embed(X, team, like=space), 1, team, eps)
    return np.where(found.rows[:, 0] == MISSING, NOISE, labels[found.rows[:, 0]]), found.last


def _nearest(offers: list[tuple[Array, Array]]) -> Array:
    labels, distances = map(np.array, zip(*offers, strict=True))
    return np.asarray(labels[distances.argmin(axis=0), np.arange(labels.shape[1])])
