"""`dendrogram`: the top of a tree, with its cut."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from ..hierarchy.cut import children_of, cut_tree
from ..hierarchy.tree.branches import highest_below
from ..inputs.estimator import COUNT
from ..inputs.sklearn_private import Interval, validate_params
from ..runtime.arrays import Array
from .parts.canvas import (
    AXES,
    INK,
    LITERAL,
    MARK,
    MOST_NAMED,
    axes_or_new,
    check_names,
    counted,
    keep_clear,
    key_above,
    size_in_points,
    tag,
)  # fmt: skip
from .parts.crown import MIXED, Crown, crown_of, label_of_nodes, tree_of_rows
from .parts.labels import Labels, fitted, is_model

#: By default there are two leaves for each cluster, within these bounds.
FEWEST_LEAVES, MOST_LEAVES = 30, 400
#: The width that a leaf's caption needs at least, and the largest type for it, in points.
CAPTION_WIDTH, CAPTION_SIZE = 5, 8
#: What has no height of its own, such as an infinite merge, is drawn this many times the highest.
ABOVE = 1.1


@validate_params(
    {
        "n_clusters": [COUNT, None],
        "height": [Interval(Real, None, None, closed="neither"), None],
        "leaves": [Interval(Integral, 2, None, closed="left"), None],
        "names": ["array-like", None],
        "ax": AXES,
    },
    prefer_skip_nested_validation=True,
)
def dendrogram(
    Z: Any,
    *,
    n_clusters: int | None = None,
    height: float | None = None,
    labels: Any = None,
    leaves: int | None = None,
    names: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the top of a tree, with its cut and the colours that `clusters` gives the same labels.

    Parameters
    ----------
    Z : array-like of shape (n_samples - 1, 4), or a fitted model with `linkage_matrix_`
        A model brings its own cut and labels. Its noise is left out, unless one of the next three is
        given, or `leaves` asks for every row.
    n_clusters : int, optional
        Cut the tree into this many clusters.
    height : float, optional
        Instead, keep the largest branches in which no merge is higher than this.
    labels : array-like of shape (n_samples,), optional
        What to colour by, instead of the cut. A branch that holds several labels is black.
    leaves : int, optional
        How many branches to end at. By default two for each cluster, from 30 to 400.
    names : array-like of shape (n_samples,), optional
        Captions for leaves that are single rows, instead of their row numbers.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    fastcluster_nb.linkage : Makes the tree.
    fastcluster_nb.cut_tree : The labels of a cut.

    Notes
    -----
    A few passes over the tree, without recursion. Only its top is drawn.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> fc.plot.dendrogram(fc.linkage(X, "ward"), n_clusters=3, ax=Figure().add_subplot()).get_title()
    'Tree of 300 rows'
    """
    if n_clusters is not None and height is not None:
        raise ValueError("Give at most one of n_clusters and height.")
    model = Z if is_model(Z) else None
    Z = np.asarray(Z if model is None else fitted(model, "linkage_matrix_"), np.float64)
    children, heights = children_of(Z)
    rows = len(Z) + 1
    if rows < 2:
        raise ValueError("The linkage matrix has no merges to draw.")
    names = np.arange(rows) if names is None else check_names(names, rows, "row")
    cut = _cut(Z, model, n_clusters, height)
    title = f"Tree of {rows:,} rows"
    if model is not None and n_clusters is None and height is None:
        height = getattr(model, "distance_threshold", None)
        kept = np.arange(rows) if cut is None else np.flatnonzero(cut >= 0)
        # Noise leaves the tree a row at a time, and would fill the top of it.
        if cut is not None and 1 < len(kept) < rows and labels is None and (leaves or 0) < rows:
            title += f"\n({counted(rows - len(kept), 'row')} of noise left out)"
            Z, cut, rows = tree_of_rows(children, heights, kept), cut[kept], len(kept)
            names = np.fromiter(names, object)[kept] if isinstance(names, list) else kept
            children, heights = children_of(Z)
    if labels is None:
        labels = np.zeros(rows, np.intp) if cut is None else cut
    found = Labels(labels, rows)
    codes = label_of_nodes(children, found.codes(slice(None)))
    mixed = codes[rows:] == MIXED
    crown = crown_of(children, mixed, leaves or _default_leaves(heights, mixed, found.n_clusters))
    ceiling = ABOVE * heights[np.isfinite(heights)].max(initial=0) or 1.0
    drawn = np.minimum(heights, ceiling)

    ax = axes_or_new(ax)
    _draw_branches(ax, crown, np.pad(drawn, (rows, 0))[crown.nodes], codes[crown.nodes], found)
    _caption_leaves(ax, crown, Z[:, 3], names)
    ax.set_title(title)
    ax.set_ylabel("height" if np.isfinite(heights).all() else "height (the top is infinite)")
    if cut is not None and cut.max() >= 0:
        if height is None:
            undone = (codes if labels is cut else label_of_nodes(children, cut))[rows:] == MIXED
            height = _height_between(children, drawn, undone, ceiling)
        _draw_cut(ax, height, int(cut.max()) + 1)
    return ax


def _cut(Z: Array, model: Any, n_clusters: int | None, height: float | None) -> Array | None:
    """Return the cut's labels, in the model's numbering if the model has the same clusters."""
    own = getattr(model, "labels_", None)
    if n_clusters is None and height is None:
        return own
    cut = cut_tree(Z, n_clusters, height)
    if own is None or own.max() != cut.max():
        return cut
    renumbered = np.empty(cut.max() + 1, own.dtype)
    renumbered[cut] = own
    return own if np.array_equal(renumbered[cut], own) else cut


def _default_leaves(heights: Array, mixed: Array, n_clusters: int) -> int:
    leaves = min(max(2 * n_clusters, FEWEST_LEAVES), MOST_LEAVES)
    if len(heights) < leaves:
        return leaves
    # Merges at height zero show nothing, and a divisive tree that stopped early is full of them.
    return min(leaves, max(2, 1 + int(np.count_nonzero(mixed | (heights != 0)))))


def _height_between(children: Array, heights: Array, undone: Array, ceiling: float) -> float | None:
    """Return a height over the merges that are made and under the rest, or None if they overlap."""
    under = heights[~undone].max(initial=0)
    over = highest_below(children, heights)[undone].min(initial=ceiling)
    return float(under + over) / 2 if under <= over else None


def _draw_cut(ax: Axes, height: float | None, count: int) -> None:
    clusters = counted(count, "cluster")
    if height is None:
        (line,) = ax.plot([], [], " ", label=f"{clusters}, which no one height gives")
    else:
        line = ax.axhline(height, label=f"cut at {height:.4g}: {clusters}", **MARK)
        ax.set_ylim(top=max(ax.get_ylim()[1], 1.02 * height))
    keep_clear(ax, key_above(ax, [line]))


def _draw_branches(ax: Axes, crown: Crown, y: Array, codes: Array, labels: Labels) -> None:
    """A stem has the colour of the node under it, so that a cluster of one leaf shows too."""
    y = np.where(np.arange(len(y)) < crown.leaves, 0, y)
    colours = labels.colours(codes)
    colours[codes == MIXED] = to_rgb(INK)
    merges = np.arange(crown.leaves, len(y))
    below, above = crown.children.reshape(-1), merges.repeat(2)
    stems = np.column_stack([crown.x[below], y[below], crown.x[below], y[above]])
    bars = np.column_stack([crown.x[below], y[above]]).reshape(-1, 4)
    width = np.clip(0.3 * size_in_points(ax)[0] / crown.leaves, 0.6, 1.5)
    for lines, nodes in (stems, below), (bars, merges):
        segments = list(lines.reshape(-1, 2, 2))
        ax.add_collection(
            LineCollection(segments, colors=colours[nodes], linewidths=width, capstyle="round")
        )
    ax.set(xlim=(-1, crown.leaves), ylim=(y.min(), 1.03 * y.max() or 1))
    tops = (codes[below] >= labels.noise_kinds) & (codes[above] == MIXED)
    if np.count_nonzero(tops) <= min(MOST_NAMED, labels.n_clusters):
        for node in below[tops]:
            tag(ax, labels.names[codes[node]], colours[node], (crown.x[node], y[node]), lift=7)


def _caption_leaves(ax: Axes, crown: Crown, sizes: Array, names: Any) -> None:
    rows = len(sizes) + 1
    room = size_in_points(ax)[0] / crown.leaves
    if room < CAPTION_WIDTH:
        ax.set(xticks=[], xlabel=f"{crown.leaves:,} branches")
        return
    captions = [
        str(names[node]) if node < rows else f"({sizes[node - rows]:,.0f})"
        for node in crown.nodes[: crown.leaves].tolist()
    ]
    size = min(room, CAPTION_SIZE)
    ax.set_xticks(range(crown.leaves), captions, rotation=90, fontsize=size, **LITERAL)
    ax.set_xlabel("row" if crown.leaves == rows else "row, or (rows in the branch)")
