"""One figure: the clusters, and beside them the evidence for the choices made."""

import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ... import dbscan_sweep, plot
from ...runtime.arrays import Array
from ..cluster.methods import Result, Scores, is_sampled, running, scored_rows
from ..cluster.space import Prepared
from ..request import Request
from ..select.selection import Selection
from ..wording import one_line
from .portraits import cluster_means

PANEL_INCHES, DOTS_PER_INCH = (6.4, 4.8), 110
#: The title has so many characters a line for each panel across.
TITLE_CHARACTERS = 65
#: The sweep tries these multiples of eps.
SWEEP = np.geomspace(1 / 3, 3, 11)

Panel = Callable[..., Any]


def draw(
    path: Path, title: str, request: Request, selection: Selection, space: Prepared, result: Result
) -> None:
    panels = [
        _clusters(selection, space, result, request),
        *_evidence(selection, space, result, request),
    ]
    if (rows := scored_rows(space, result.labels)).size:
        panels.append(partial(_silhouettes, space, rows, result, request))
    down = 2 if len(panels) > 3 else 1
    across = -(-len(panels) // down)
    figure = Figure((across * PANEL_INCHES[0], down * PANEL_INCHES[1]), layout="constrained")
    for at, panel in enumerate(panels):
        panel(ax=figure.add_subplot(down, across, at + 1))
    # matplotlib's own wrapping would take what stands between two dollar signs for a formula.
    title = textwrap.fill(one_line(f"{request.file.name}: {title}"), across * TITLE_CHARACTERS)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=DOTS_PER_INCH)


def _clusters(selection: Selection, space: Prepared, result: Result, request: Request) -> Panel:
    """Up to two columns of numbers are shown in their own units; all else, as it was clustered."""
    is_own = len(selection.names) <= 2 and not (
        selection.categories or request.log or request.impute
    )
    shown, names = (selection.X, selection.names) if is_own else (space.points, space.features)
    is_map = is_own and bool(space.places)
    return partial(
        plot.clusters,
        shown,
        result.labels,
        centres=cluster_means(shown, result.labels, request) if result.has_centres else None,
        core=result.core,
        names=list(map(one_line, names)),
        projection="map" if is_map else "auto" if is_own or space.scale == "none" else "plain",
    )


def _silhouettes(space: Prepared, rows: Array, result: Result, request: Request, ax: Axes) -> None:
    points = space.points[rows]
    plot.silhouette(points, result.labels[rows], metric=space.metric, n_jobs=request.threads, ax=ax)
    if is_sampled(space):
        ax.set_title(f"Silhouettes in a sample of {len(rows):,} rows")


def _evidence(
    selection: Selection, space: Prepared, result: Result, request: Request
) -> list[Panel]:
    settings = result.parameters
    if result.choice is not None:
        return [
            partial(plot.elbow, result.choice),
            partial(plot.choice, result.choice, "silhouette"),
        ]
    if result.tree is not None:
        cut = {"n_clusters": settings.get("k"), "height": settings.get("height")}
        return [
            partial(plot.dendrogram, result.tree, names=np.flatnonzero(selection.kept) + 1, **cut)
        ]
    if result.scores is not None:
        return [partial(_criterion, result.scores, settings["k"])]
    if "eps" not in settings:
        return []
    eps = settings["eps"]
    search = {"min_samples": settings["min_samples"], "metric": space.metric}
    sweep = dbscan_sweep(space.points, eps * SWEEP, **search, **running(request))
    return [
        partial(plot.k_distances, space.points, eps=eps, n_jobs=request.threads, **search),
        partial(plot.sweep, sweep, eps=eps),
    ]


def _criterion(scores: Scores, chosen: int, ax: Axes) -> None:
    ax.plot(list(scores.by_k), list(scores.by_k.values()), marker="o")
    ax.axvline(chosen, color="0.5", linestyle="--")
    ax.set(xlabel="k", ylabel=scores.name, title=f"The best {scores.name} is at k = {chosen}")
    ax.locator_params("x", integer=True)
