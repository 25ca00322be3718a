"""Each cluster in the file's own terms."""

from typing import Any

import numpy as np

from ... import describe_clusters
from ...inputs.frames import columns_of
from ...runtime.arrays import Array
from ...tables.identifiers import is_free_text
from ..blocks import map_rows
from ..cluster.methods import Result
from ..cluster.places import Place, in_space
from ..cluster.space import Prepared, as_table
from ..read.source import Source
from ..request import Request
from ..select.columns import Kind
from ..select.selection import Selection

Portrait = dict[str, Any]
#: The columns of `describe_clusters` before those that describe.
SIZES = ("cluster", "size", "share")


def portraits(
    source: Source, selection: Selection, space: Prepared, result: Result, request: Request
) -> list[Portrait]:
    if selection.is_embedding:  # whose means tell nothing
        clusters = size_portraits(sizes_of(result.labels))
    else:
        clusters = _described(selection, space, result.labels, request)
    if result.typical is not None:
        _add_typical(clusters, result.typical, source, selection)
    return clusters


def sizes_of(labels: Array) -> dict[int, int]:
    names, sizes = np.unique(labels, return_counts=True)
    return dict(zip(names.tolist(), sizes.tolist(), strict=True))


def size_portraits(sizes: dict[int, int]) -> list[Portrait]:
    total = sum(sizes.values())
    return [
        dict(zip(SIZES, (label, size, size / total), strict=True))
        for label, size in sorted(sizes.items())
    ]


def cluster_means(X: Array, labels: Array, request: Request) -> Array:
    """Return a row for each cluster."""
    columns = list(describe_clusters(X, labels, n_jobs=request.threads).values())
    return np.column_stack(columns[len(SIZES) : -1])


def _described(
    selection: Selection, space: Prepared, labels: Array, request: Request
) -> list[Portrait]:
    """The description's columns go by position, since a name that is taken gets changed."""
    X, names, worded = selection.X, selection.names, []
    if selection.categories:
        table = as_table(X, names, selection.categories)
        for name, column in columns_of(table).items():
            if name in selection.categories and column.factor.values and not is_free_text(column):
                worded.append(name)
        described = describe_clusters(
            table.select(names + worded or table.column_names), labels, n_jobs=request.threads
        )
        columns = [column.to_pylist() for column in described.columns]
    else:
        described = describe_clusters(X, labels, feature_names=names, n_jobs=request.threads)
        columns = [column.tolist() for column in described.values()]
    first, last = len(SIZES), len(SIZES) + len(names)
    for place in space.places:
        columns[first + place[1]] = _mean_longitudes(X, place, labels, request).tolist()
    return [
        dict(zip(SIZES, row, strict=False))
        | {
            "means": {
                name: mean if mean == mean else None
                for name, mean in zip(names, row[first:last], strict=True)
            },
            "levels": dict(zip(worded, row[last:-1:2], strict=False)),
            "distinctive": row[-1],
        }
        for row in zip(*columns, strict=True)
    ]


def _mean_longitudes(X: Array, place: Place, labels: Array, request: Request) -> Array:
    """The mean of 179 and -179 degrees is not 0."""
    x, y, _ = cluster_means(map_rows(lambda rows: in_space(rows[:, place]), X), labels, request).T
    degrees = np.degrees(np.arctan2(y, x))
    return np.asarray(degrees % 360 if X[:, place[1]].max() > 180 else degrees)


def _add_typical(
    clusters: list[Portrait], typical: list[Array], source: Source, selection: Selection
) -> None:
    """The wordiest column that was left out, such as the text of an embedding, gives an example."""
    in_file = np.flatnonzero(selection.kept)
    rows = [in_file[typical[cluster["cluster"]]] for cluster in clusters]
    texts = [
        [str(source.column(column.place)[int(each[0])].as_py() or "") for each in rows]
        for column in selection.columns
        if column.kind is Kind.WORDS and column.left_out
    ]
    examples = max(texts, key=lambda cells: sum(map(len, cells)), default=None)
    for at, cluster in enumerate(clusters):
        cluster["typical_rows"] = (rows[at] + 1).tolist()
        if examples:
            cluster["example"] = examples[at]
