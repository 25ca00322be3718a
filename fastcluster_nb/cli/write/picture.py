"""One figure: the clusters, and beside them the evidence for the choices made."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ... import dbscan_sweep, plot
from ...runtime.arrays import Array
from ..blocks import map_rows
from ..cluster.methods import Result, is_sampled, scored_rows
from ..cluster.space import Space
from ..request import Request
from ..select.selection import Selection
from ..wording import one_line
from .report import describe

PANEL_INCHES, DOTS_PER_INCH = (6.4, 4.8), 110
#: The sweep tries these multiples of eps.
SWEEP = np.geomspace(1 / 3, 3, 11)

Panel = Callable[..., Any]


def draw(
    path: Path, title: str, request: Request, selection: Selection, space: Space, result: Result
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
    figure.suptitle(one_line(f"{request.file.name}: {title}"), parse_math=False, wrap=True)
    figure.savefig(path, dpi=DOTS_PER_INCH)


def _clusters(selection: Selection, space: Space, result: Result, request: Request) -> Panel:
    """Up to two columns are shown in their own units; more, as they were clustered."""
    names = [one_line(name) for name in selection.names]
    shown = selection.X if len(names) <= 2 else space.points
    if space.places and len(names) == 2:  # as on a map
        order = space.places[0][::-1]
        shown = map_rows(lambda rows: rows[:, order], shown)
        names = [names[at] for at in order]
    elif space.places:  # each has become three axes, after the other columns
        names = [name for at, name in enumerate(names) if at not in np.ravel(space.places)]
        names += ["location"] * 3 * len(space.places)
    return partial(
        plot.clusters,
        shown,
        result.labels,
        centres=describe(shown, result.labels, request)[1] if result.has_centres else None,
        core=result.core,
        names=names,
    )


def _silhouettes(space: Space, rows: Array, result: Result, request: Request, ax: Axes) -> None:
    points = space.points[rows]
    plot.silhouette(points, result.labels[rows], metric=space.metric, n_jobs=request.threads, ax=ax)
    if is_sampled(space):
        ax.set_title(f"Silhouettes in a sample of {len(rows):,} rows")


def _evidence(selection: Selection, space: Space, result: Result, request: Request) -> list[Panel]:
    settings = result.parameters
    if result.choice is not None:
        return [
            partial(plot.elbow, result.choice),
            partial(plot.choice, result.choice, "silhouette"),
        ]
    if result.tree is not None:
        cut = {"n_clusters": settings.get("k"), "height": settings.get("height")}
        rows = (
            np.arange(len(selection.X))
            if selection.kept is None
            else np.flatnonzero(selection.kept)
        )
        return [partial(plot.dendrogram, result.tree, names=rows + 1, **cut)]
    if "eps" not in settings:
        return []
    eps = settings["eps"]
    search = {
        "min_samples": settings["min_samples"],
        "metric": space.metric,
        "n_jobs": request.threads,
    }
    return [
        partial(plot.k_distances, space.points, eps=eps, **search),
        partial(plot.sweep, dbscan_sweep(space.points, eps * SWEEP, **search), eps=eps),
    ]
