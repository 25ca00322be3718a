"""What was done and found, as plain data."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from ...density.engine.dbscan import NOISE
from ..cluster.methods import Result, is_sampled, silhouette
from ..cluster.space import Prepared
from ..read.source import Source
from ..request import GOWER, Request
from ..select.columns import Kind, in_use
from ..select.rows import Fate, Tally
from ..select.selection import Selection
from ..wording import counted, listed
from .portraits import portraits
from .table import label_name

#: --impute is suggested from this share of rows with gaps.
MANY_SKIPPED = 0.02
MOST_WARNINGS = 5

Report = dict[str, Any]


def make_report(
    method: str,
    request: Request,
    source: Source,
    selection: Selection,
    space: Prepared,
    result: Result,
) -> Report:
    clusters = portraits(source, selection, space, result, request)
    skipped = Tally()
    skipped.add(selection.fates)
    report: Report = file_report(source, request) | {
        "method": method,
        "parameters": {
            **result.parameters,
            "metric": GOWER if space.scale == GOWER else space.metric,
            "scale": space.scale,
            "seed": request.seed,
        },
        "chosen": result.chosen,
        "columns": [
            {
                "name": column.name,
                "used": column.left_out is None,
                "reason": column.left_out or space.treatments[column.name],
                "missing": selection.gaps.get(column.name),
            }
            for column in selection.columns
        ],
        **row_report(len(selection.X), skipped),
        "n_clusters": sum(cluster["cluster"] != NOISE for cluster in clusters),
        "silhouette": silhouette(space, result.labels, request),
        "silhouette_is_sampled": is_sampled(space),
        "clusters": clusters,
        "plot": None,
        "saved": request.save and str(request.save),
    }
    report["notes"] += [*result.notes, *_suggestions(selection, skipped, request)]
    return report


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """Yield a list that has, once the block ends, the first few different warnings for users."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield notes
    doubts = (str(each.message) for each in caught if issubclass(each.category, UserWarning))
    notes += list(dict.fromkeys(doubts))[:MOST_WARNINGS]


def file_report(source: Source, request: Request) -> Report:
    notes = list(source.notes)
    if source.encoding and source.encoding.doubt:
        notes.append(source.encoding.doubt)
    if request.output and label_name(source) != "cluster":
        notes.append(f"The input has a column 'cluster', so ours is {label_name(source)!r}.")
    return {
        "input": str(request.file),
        "encoding": source.encoding and source.encoding.name,
        "delimiter": source.dialect and source.dialect.delimiter,
        "output": request.output and str(request.output),
        "label_column": request.output and label_name(source),
        "notes": notes,
    }


def row_report(clustered: int, skipped: Tally) -> Report:
    count = sum(group.count for group in skipped.values())
    return {
        "rows": {"total": clustered + count, "clustered": clustered, "skipped": count},
        "skipped": [asdict(skipped[fate]) for fate in sorted(skipped)],
    }


def _suggestions(selection: Selection, skipped: Tally, request: Request) -> list[str]:
    notes = []
    words = [each.name for each in selection.columns if each.left_out and each.has_few_levels]
    if words and not request.categories:
        notes.append(f"--categories would use {listed(words)}.")
    with_gaps = skipped[Fate.GAPS].count if Fate.GAPS in skipped else 0
    if not (request.impute or selection.of_vectors) and with_gaps >= MANY_SKIPPED * len(
        selection.fates
    ):
        notes.append(f"--impute would fill the gaps of {counted(with_gaps, 'skipped row')}.")
    skewed = [each.name for each in in_use(selection.columns, Kind.NUMBERS) if each.is_skewed]
    if skewed and not (request.log or request.by_shape):
        notes.append(
            f"--log would keep a few large values of {listed(skewed)} from ruling the distances."
        )
    return notes
