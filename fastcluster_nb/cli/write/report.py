"""What was done and found, as plain data and as text."""

import re
from collections.abc import Container
from dataclasses import asdict
from typing import Any

import numpy as np

from ... import describe_clusters
from ...density.engine.dbscan import NOISE
from ...runtime.arrays import Array
from ...runtime.text import table_lines
from ..blocks import map_rows
from ..cluster.methods import Result, is_sampled, silhouette
from ..cluster.space import Space
from ..request import Request
from ..select.coordinates import in_space
from ..select.selection import Selection
from ..wording import counted, one_line

#: Text shows this many clusters and columns; JSON has them all.
SHOWN_CLUSTERS, SHOWN_MEANS, SHOWN_COLUMNS = 30, 16, 60

Report = dict[str, Any]


def make_report(
    method: str, request: Request, selection: Selection, space: Space, result: Result
) -> Report:
    clusters = _clusters(selection, space, result.labels, request)
    treatments = dict(zip(selection.names, space.treatments, strict=True))
    skipped = sum(group.count for group in selection.skipped)
    clustered = len(selection.X)
    return {
        "input": str(request.file),
        "method": method,
        "parameters": {
            **result.parameters,
            "metric": space.metric,
            "scale": space.scale,
            "seed": request.seed,
        },
        "chosen": result.chosen,
        "columns": [
            {
                "name": column.name,
                "used": column.left_out is None,
                "reason": column.left_out or f"numeric, {treatments[column.name]}",
                "missing": selection.gaps.get(column.name),
            }
            for column in selection.columns
        ],
        "rows": {"total": clustered + skipped, "clustered": clustered, "skipped": skipped},
        "skipped": [asdict(group) for group in selection.skipped],
        "n_clusters": sum(cluster["cluster"] != NOISE for cluster in clusters),
        "silhouette": silhouette(space, result.labels, request),
        "silhouette_is_sampled": is_sampled(space),
        "clusters": clusters,
    }


def describe(X: Array, labels: Array, request: Request) -> tuple[dict[str, Array], Array]:
    """Return the table of `describe_clusters`, and its means with a row for each cluster."""
    table = describe_clusters(X, labels, n_jobs=request.threads)
    return table, np.column_stack([table[f"x{at}"] for at in range(X.shape[1])])


def _clusters(selection: Selection, space: Space, labels: Array, request: Request) -> list[Report]:
    names = selection.names
    table, means = describe(selection.X, labels, request)
    for place in space.places:
        means[:, place[1]] = _mean_longitudes(selection.X, place, labels, request)
    return [
        {
            "cluster": int(label),
            "size": int(table["size"][at]),
            "share": float(table["share"][at]),
            "means": dict(zip(names, means[at].tolist(), strict=True)),
            "distinctive": re.sub(r"x(\d+)", lambda m: names[int(m[1])], table["distinctive"][at]),
        }
        for at, label in enumerate(table["cluster"])
    ]


def _mean_longitudes(X: Array, place: tuple[int, int], labels: Array, request: Request) -> Array:
    """The mean of 179 and -179 degrees is not 0."""
    x, y, _ = describe(map_rows(lambda rows: in_space(rows[:, place]), X), labels, request)[1].T
    degrees = np.degrees(np.arctan2(y, x))
    return np.asarray(degrees % 360 if X[:, place[1]].max() > 180 else degrees)


def as_text(report: Report) -> str:
    written = [f"Wrote {report[key]}" for key in ("output", "plot") if report[key]]
    sections = [
        _column_lines(report["columns"]),
        _row_lines(report),
        [one_line(headline(report)), *_cluster_lines(report["clusters"])],
        list(map(one_line, report["notes"] + written)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def headline(report: Report) -> str:
    settings = [
        f"{name} = {value if isinstance(value, str) else format(value, '.6g')}"
        + (" (chosen)" if name in report["chosen"] else "")
        for name, value in report["parameters"].items()
        if name not in ("scale", "seed")
    ]
    score = "" if report["silhouette"] is None else f"; silhouette {report['silhouette']:.2f}"
    sampled = " in a sample" if score and report["silhouette_is_sampled"] else ""
    found = counted(report["n_clusters"], "cluster")
    return f"{found} by {report['method']}, {', '.join(settings)}{score}{sampled}"


def _column_lines(columns: list[Report]) -> list[str]:
    """In a wide table, neighbours that were treated alike share a line."""
    runs: list[list[Report]] = []
    for column in columns:
        if len(columns) > SHOWN_COLUMNS and runs and runs[-1][0]["reason"] == column["reason"]:
            runs[-1].append(column)
        else:
            runs.append([column])
    rows = []
    for first, *rest in runs:
        missing = sum(column["missing"] or 0 for column in (first, *rest))
        rows.append(
            [
                first["name"] + (f" to {rest[-1]['name']}" if rest else ""),
                "used" if first["used"] else "left out",
                first["reason"] + (f"; {missing:,} missing" if missing else ""),
            ]
        )
    used = sum(column["used"] for column in columns)
    return [f"Columns: {used:,} of {len(columns):,} used", *_indented(rows, range(3))]


def _row_lines(report: Report) -> list[str]:
    rows = report["rows"]
    lines = [f"Rows: {rows['clustered']:,} of {rows['total']:,} clustered"]
    for group in report["skipped"]:
        listed = [str(row) for row in group["first_rows"]]
        if group["count"] > len(listed):
            listed.append("...")
        noun = "row" if group["count"] == 1 else "rows"
        lines.append(
            f"  {group['count']:,} skipped for {group['reason']}: {noun} {', '.join(listed)}"
        )
    return lines


def _cluster_lines(clusters: list[Report]) -> list[str]:
    largest = sorted(clusters, key=lambda cluster: -cluster["size"])[:SHOWN_CLUSTERS]
    shown = sorted(largest, key=lambda cluster: cluster["cluster"])
    names = list(clusters[0]["means"])[:SHOWN_MEANS]
    rows = [["cluster", "size", "share", *names, "distinctive"]]
    for cluster in shown:
        rows.append(
            [
                "-1 (noise)" if cluster["cluster"] == NOISE else str(cluster["cluster"]),
                f"{cluster['size']:,}",
                f"{cluster['share']:.1%}",
                *(_rounded(cluster["means"][name]) for name in names),
                cluster["distinctive"],
            ]
        )
    lines = _indented(rows, [len(rows[0]) - 1])
    if len(shown) < len(clusters):
        lines.append(f"  These are the {len(shown)} largest; --json has them all.")
    if len(names) < len(clusters[0]["means"]):
        lines.append(
            f"  These are the means of the first {len(names)} columns; --json has them all."
        )
    return lines


def _rounded(mean: float) -> str:
    return f"{mean:,.0f}" if 1000 <= abs(mean) < 1e15 else f"{mean:.4g}"


def _indented(rows: list[list[str]], flush_left: Container[int]) -> list[str]:
    lines = table_lines(([one_line(cell) for cell in row] for row in rows), flush_left)
    return [f"  {line}" for line in lines]
