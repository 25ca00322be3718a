"""The report, as JSON or as text for people."""

import json
import sys
from collections.abc import Container

from ...density.engine.dbscan import NOISE
from ...runtime.text import table_lines
from ..read.dialect import SPACE, TAB
from ..request import Request
from ..wording import counted, one_line, shortened
from .report import Report

#: Text shows this many clusters and columns; JSON has them all.
SHOWN_CLUSTERS, SHOWN_MEANS, SHOWN_COLUMNS = 30, 16, 60
LONGEST_EXAMPLE = 70
DELIMITERS = {",": "commas", ";": "semicolons", TAB: "tabs", SPACE: "spaces"}


def show(report: Report, request: Request) -> None:
    text = json.dumps(report, indent=2, allow_nan=False) if request.json else _as_text(report)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _as_text(report: Report) -> str:
    """The report of `predict` has no method and no columns."""
    was_fitted = "method" in report
    title = headline(report) if was_fitted else f"Clusters by {report['model']}"
    written = [f"Wrote {report[key]}" for key in ("output", "saved", "plot") if report.get(key)]
    sections = [
        _file_lines(report),
        _column_lines(report["columns"]) if was_fitted else [],
        _row_lines(report),
        [one_line(title), *_cluster_lines(report["clusters"])] if report["clusters"] else [],
        list(map(one_line, report["notes"] + written)),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _file_lines(report: Report) -> list[str]:
    if not (delimiter := report["delimiter"]):
        return []
    between = DELIMITERS.get(delimiter, repr(delimiter))
    return [f"Text: {report['encoding']}, with {between} between cells"]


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
    cells = list(map(_portrait_cells, shown))
    described, remarks = (list(part) for part in cells[0])
    rows = [["cluster", "size", "share", *described[:SHOWN_MEANS], *remarks]]
    for cluster, (values, words) in zip(shown, cells, strict=True):
        rows.append(
            [
                "-1 (noise)" if cluster["cluster"] == NOISE else str(cluster["cluster"]),
                f"{cluster['size']:,}",
                f"{cluster['share']:.1%}",
                *list(values.values())[:SHOWN_MEANS],
                *words.values(),
            ]
        )
    lines = _indented(rows, range(len(rows[0]) - len(remarks), len(rows[0])))
    if len(shown) < len(clusters):
        lines.append(f"  These are the {len(shown)} largest; --json has them all.")
    if len(described) > SHOWN_MEANS:
        lines.append(f"  These are the first {SHOWN_MEANS} columns; --json has them all.")
    return lines


def _portrait_cells(cluster: Report) -> tuple[dict[str, str], dict[str, str]]:
    """Return a cluster's value in each column, and the remarks on it, under their headings."""
    values = {name: _rounded(mean) for name, mean in cluster.get("means", {}).items()}
    values |= {name: shortened(level or "") for name, level in cluster.get("levels", {}).items()}
    remarks = {}
    if "typical_rows" in cluster:
        remarks["typical rows"] = ", ".join(map(str, cluster["typical_rows"]))
    if "example" in cluster:
        remarks["example"] = shortened(cluster["example"], LONGEST_EXAMPLE)
    if "distinctive" in cluster:
        remarks["distinctive"] = cluster["distinctive"]
    return values, remarks


def _rounded(mean: float | None) -> str:
    if mean is None:
        return ""
    return f"{mean:,.0f}" if 1000 <= abs(mean) < 1e15 else f"{mean:.4g}"


def _indented(rows: list[list[str]], flush_left: Container[int]) -> list[str]:
    lines = table_lines(([one_line(cell) for cell in row] for row in rows), flush_left)
    return [f"  {line}" for line in lines]
