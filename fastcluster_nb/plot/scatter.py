"""`clusters`: the rows in their clusters' colours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ..inputs.sklearn_private import StrOptions, validate_params
from ..runtime.arrays import Array
from .parts.canvas import (
    AXES,
    INK,
    LITERAL,
    MOST_NAMED,
    axes_or_new,
    check_names,
    counted,
    keep_clear,
    key_above,
    size_in_points,
)  # fmt: skip
from .parts.labels import GREY, PALETTE, Labels, is_model, pale
from .parts.naming import name_clusters
from .parts.plane import Plane, as_table, scrambled
from .parts.raster import View, rasterise, view_of

#: More rows than this become an image instead of markers.
MOST_MARKERS = 20_000
#: The side of a cell of that image, in points.
CELL = 1.0
#: A border point's area beside a core point's.
BORDER_AREA = 0.6
#: The opacity of a cell that holds one row; the fullest cells are opaque.
FAINTEST = 0.5
#: More centres than this are dots, since crosses would hide the clusters.
MOST_CROSSES = 200


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "centres": ["array-like", None],
        "core": ["array-like", None],
        "names": ["array-like", None],
        "projection": [StrOptions({"auto", "map", "top", "plain"})],
        "ax": AXES,
    },
    prefer_skip_nested_validation=True,
)
def clusters(
    X: Any,
    labels: Any,
    *,
    centres: Any = None,
    core: Any = None,
    names: Any = None,
    projection: str = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the rows in their clusters' colours, with noise in grey.

    More than 20,000 rows become an image. Far outliers are drawn on the frame, so that they do not
    squash the rest.

    Parameters
    ----------
    X : frame, array-like or sparse matrix of shape (n_samples, n_features)
        An array is read in blocks and never copied. Rows with NaN or infinity are only counted.
    labels : array-like of shape (n_samples,), or a fitted model
        Whole numbers, of which the negative are noise, or strings. A model also brings its core
        points, and its centres if they have as many features as `X`.
    centres : array-like of shape (n_clusters, n_features), optional
        Points to mark with crosses, in the units of `X`.
    core : array-like, optional
        The core rows, as a mask or as row numbers. Other clustered rows are pale.
    names : array-like of shape (n_features,), optional
        The features' names; by default a frame's own.
    projection : {"auto", "map", "top", "plain"}, default="auto"
        "map" draws places to scale, with longitude across. They are the columns that are named so, or
        else the first two: latitude and longitude. "top" draws a point cloud to scale from above: the
        columns named x and y, or else the first two. "plain" draws two columns as they are, and more on
        their first two principal components. "auto" takes "map" for a model with a haversine metric and
        for such names among two or three columns; "top" for three columns that are named x, y and z, or
        whose third varies far less than the others; and otherwise "plain".
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    silhouette : How well each cluster stands apart, in all the columns.

    Notes
    -----
    Two passes over `X`. Principal components are fitted to at most 50,000 rows.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> fc.plot.clusters(X, fc.KMeans(3, random_state=0).fit(X), ax=Figure().add_subplot()).get_title()
    '3 clusters in 300 rows'
    """
    names = getattr(X, "columns", None) if names is None else names
    X = as_table(X)
    count, width = X.shape
    if names is not None:
        names = [str(name) for name in check_names(names, width, "feature")]
    model = labels if is_model(labels) else None
    found = Labels(labels, count)
    centres = _check_centres(centres, model, width)
    core = _check_core(
        getattr(model, "core_sample_indices_", None) if core is None else core, count
    )
    plane = Plane(X, names, getattr(model, "metric", None), projection)
    view = view_of(plane)

    ax = axes_or_new(ax)
    (left, bottom), (right, top) = view.low[:, 0], view.high[:, 0]
    ax.set(xlim=(left, right), ylim=(bottom, top))
    if plane.ground:
        ax.set_aspect(plane.ground.aspect(bottom, top))
        ax.apply_aspect()  # markers, cells and names are sized to the axes as they will be
        plane.ground.tick(ax)
    draw = _draw_markers if count <= MOST_MARKERS else _draw_image
    far_rows = draw(ax, plane, view, found, core)
    if far_rows.size:
        x, y = view.pull_in(plane.of_rows(far_rows))
        colours = _colours(far_rows, found, core)
        ax.scatter(x, y, 22, colours, marker="D", edgecolors=INK, linewidths=0.5, clip_on=False)
    marked = np.empty((2, 0)) if centres is None else view.pull_in(plane.of(centres))
    if marked.size:
        _draw_centres(ax, marked)
    if found.n_clusters <= MOST_NAMED:
        name_clusters(ax, plane, view, found, marked)
    keep_clear(ax, key_above(ax, _key(found, view, core is not None, centres is not None)))
    ax.set_title(f"{counted(found.n_clusters, 'cluster')} in {counted(count, 'row')}")
    ax.set_xlabel(plane.axis_labels[0], **LITERAL)
    ax.set_ylabel(plane.axis_labels[1], **LITERAL)
    if width == 1:
        ax.set_yticks([])
    return ax


def _check_centres(centres: Any, model: Any, width: int) -> Array | None:
    if centres is None:  # a model may have been fitted to other columns than those on show
        own = getattr(model, "cluster_centers_", getattr(model, "centroids_", None))
        return own if own is not None and own.shape[1] == width and len(own) else None
    centres = as_table(centres)
    if centres.shape[1] != width:
        raise ValueError(f"centres has {centres.shape[1]} features, but X has {width}.")
    return np.asarray(centres)


def _check_core(core: Any, count: int) -> Array | None:
    if core is None:
        return None
    core = np.asarray(core)
    if core.dtype == bool and core.shape == (count,):
        return np.asarray(core)
    numbers = core.ndim == 1 and core.dtype.kind in "iu"
    if core.size and not (numbers and core.min() >= 0 and core.max() < count):
        raise ValueError(f"core must be a mask of {count:,} booleans, or row numbers below that.")
    mask = np.zeros(count, bool)
    mask[core.astype(np.intp, copy=False)] = True
    return mask


def _colours(rows: Array, labels: Labels, core: Array | None) -> Array:
    codes = labels.codes(rows)
    colours = labels.colours(codes)
    if core is not None:
        border = ~core[rows] & (codes >= labels.noise_kinds)
        colours[border] = pale(colours[border])
    return colours


def _draw_markers(ax: Axes, plane: Plane, view: View, labels: Labels, core: Array | None) -> Array:
    """Draw the rows in view, and return those beyond it."""
    noise = labels.is_noise(labels.values)
    shuffle = scrambled(np.arange(len(noise)))
    rows = np.lexsort([shuffle, ~noise])  # noise lies beneath, and no cluster on top
    points = plane.of_rows(rows)
    finite = np.isfinite(points).all(axis=0)
    far = view.excludes(points)
    shown = rows[finite & ~far]
    area = np.clip(np.prod(size_in_points(ax)) / (4 * len(rows)), 3, 30)
    lesser = noise[shown] if core is None else ~core[shown]
    areas = area * np.where(lesser, BORDER_AREA, 1)
    x, y = points[:, finite & ~far]
    ax.scatter(x, y, areas, _colours(shown, labels, core), linewidths=0)
    return rows[finite & far]


def _draw_image(ax: Axes, plane: Plane, view: View, labels: Labels, core: Array | None) -> Array:
    """Draw the rows in view, and return one for each place on the frame that others lie beyond."""
    width, height = (max(1, round(side / CELL)) for side in size_in_points(ax))
    counts, rows = rasterise(plane, view, labels, (height, width))
    filled = counts > 0
    image = np.zeros((*counts.shape, 4), np.float32)
    image[filled, :3] = _colours(rows[filled], labels, core)
    image[filled, 3] = 1
    # Shading by density would pass for border points, or blur the edges of many small clusters.
    if core is None and labels.n_clusters <= MOST_NAMED:
        depth = np.log(counts[filled]) / np.log(max(np.quantile(counts[filled], 0.99), 2))
        image[filled, 3] = FAINTEST + (1 - FAINTEST) * depth.clip(max=1)
    (left, bottom), (right, top) = view.low[:, 0], view.high[:, 0]
    ax.imshow(
        image[1:-1, 1:-1], extent=(left, right, bottom, top), origin="lower", aspect=ax.get_aspect(),
        interpolation="nearest",
    )  # fmt: skip
    filled[1:-1, 1:-1] = False
    return np.asarray(rows[filled])


def _draw_centres(ax: Axes, points: Array) -> None:
    x, y = points
    if len(x) <= MOST_CROSSES:
        area = np.clip(1500 / len(x), 18, 60)
        ax.scatter(x, y, area, "black", marker="X", edgecolors="white", linewidths=0.7, zorder=4)
    else:
        ax.scatter(x, y, np.clip(3000 / len(x), 0.3, 5), "black", linewidths=0, zorder=4)


def _key(labels: Labels, view: View, has_core: bool, has_centres: bool) -> list[Line2D]:
    entries: list[tuple[int, str, str, Any]] = [
        (has_core, "core", "o", PALETTE[0]),
        (has_core, "border", "o", pale(PALETTE[0])),
        (labels.noise_size, f"{labels.noise_size:,} noise", "o", GREY),
        (has_centres, "centre", "X", "black"),
        (view.beyond, f"{view.beyond:,} further out", "D", INK),
        (view.not_finite, f"{view.not_finite:,} not finite", "none", INK),
    ]
    return [
        Line2D([], [], linestyle="none", marker=marker, markersize=5, color=colour, label=label)
        for present, label, marker, colour in entries
        if present
    ]
