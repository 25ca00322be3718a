"""`condensed_tree`: HDBSCAN's clusters as icicles that narrow as their rows fall out."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch

from ..hierarchy.hdbscan import HDBSCAN
from ..hierarchy.tree.condensed import ROOT, Condensed
from ..hierarchy.tree.scores import members
from ..inputs.sklearn_private import validate_params
from ..runtime.arrays import Array
from .parts.canvas import (
    AXES,
    INK,
    MARK,
    MOST_NAMED,
    axes_or_new,
    counted,
    keep_clear,
    key_above,
    tag,
)
from .parts.labels import GREY, PALETTE, Labels, pale

#: The largest clusters that are drawn, and the steps in the outline of each.
MOST_DRAWN, STEPS = 1000, 100
#: The view reaches this many times above the highest split, and below the lowest end.
HEADROOM = 1.5
#: The gaps beside all the clusters add up to this share of the rows.
GAPS = 0.8


@validate_params({"model": [HDBSCAN], "ax": AXES}, prefer_skip_nested_validation=True)
def condensed_tree(model: HDBSCAN, *, ax: Axes | None = None) -> Axes:
    """Draw the clusters among which HDBSCAN chose, with the chosen ones in their colours.

    Each is as wide as the rows that it holds at each distance. It starts where its parent splits, and
    narrows as its rows fall out. The clusters inside a chosen one are pale, and the others grey.

    Parameters
    ----------
    model : HDBSCAN
        A fitted model.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    dendrogram : The tree before it is condensed.

    Notes
    -----
    The rows are sorted once, and the 1,000 largest clusters are drawn. The distances are on a logarithmic
    axis, in the unit of `cluster_selection_epsilon` and `dbscan_clustering`.

    References
    ----------
    .. [1] L. McInnes and J. Healy, "Accelerated hierarchical density based clustering", ICDMW 2017.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> fc.plot.condensed_tree(fc.HDBSCAN(30).fit(X), ax=Figure().add_subplot()).get_title()
    '3 clusters chosen from 5'
    """
    found = model._hierarchy
    tree, chosen, labels = found.tree, found.chosen, Labels(found.chosen.labels)
    # A parent is larger than its children, so it is drawn whenever one of them is.
    drawn = np.sort(np.argsort(-tree.sizes, kind="stable")[:MOST_DRAWN])
    heights = np.append(tree.births[drawn], tree.peaks[drawn])
    heights = heights[np.isfinite(heights)] if np.isfinite(heights).any() else np.ones(1)
    bottom, top = heights.min() / HEADROOM, heights.max() * HEADROOM
    starts = tree.births.clip(bottom, top)
    ends = tree.deaths.clip(bottom, top)  # equal rows never part, so they run off the bottom
    middles, width = _lay_out(tree, drawn)
    rows = members(tree.homes, len(tree.parents))
    outlines = [_outline(tree, at, rows[at], starts[at], ends[at], middles[at]) for at in drawn]
    colours = labels.colours(labels.codes(drawn))
    is_chosen = np.isin(drawn, chosen.clusters)
    inside = ~is_chosen & (chosen.labels[drawn] >= 0)
    colours[inside] = pale(colours[inside])
    below = drawn[1:]
    forks = np.column_stack(
        [middles[tree.parents[below]], starts[below], middles[below], starts[below]]
    )

    ax = axes_or_new(ax)
    ax.add_collection(PolyCollection(outlines, color=colours, linewidths=0.4))
    ax.add_collection(LineCollection(list(forks.reshape(-1, 2, 2)), colors=INK, linewidths=0.6))
    if len(chosen.clusters) <= MOST_NAMED:
        for at, colour in zip(drawn[is_chosen], colours[is_chosen], strict=True):
            tag(ax, chosen.labels[at], colour, (middles[at], starts[at]), lift=-8)
    ax.set(
        yscale="log", xlim=(0, width), ylim=(bottom, top), xlabel="rows",
        ylabel="distance",
        title=f"{counted(len(chosen.clusters), 'cluster')} chosen from {len(tree.parents):,}",
    )  # fmt: skip
    shades = {"chosen": PALETTE[0], "inside one": pale(PALETTE[0]), "passed over": GREY}
    handles: list[Artist] = [Patch(color=colour, label=words) for words, colour in shades.items()]
    if bottom < (epsilon := found.rule.epsilon) < top:
        handles.append(ax.axhline(epsilon, label=f"epsilon = {epsilon:.4g}", **MARK))
    keep_clear(ax, key_above(ax, handles, entry_width=70))
    return ax


def _lay_out(tree: Condensed, drawn: Array) -> tuple[Array, float]:
    """Return the middle of each cluster, with its children side by side beneath, and the whole width."""
    count, parents = len(tree.parents), tree.parents
    widths, held = tree.sizes + GAPS * tree.sizes[ROOT] / len(drawn), np.zeros(count)
    for child in drawn[:0:-1]:
        held[parents[child]] += widths[child]
        widths[parents[child]] = max(widths[parents[child]], held[parents[child]])
    middles, used = np.full(count, widths[ROOT] / 2), np.zeros(count)
    for child, parent in zip(drawn[1:], parents[drawn[1:]], strict=True):
        middles[child] = middles[parent] - held[parent] / 2 + used[parent] + widths[child] / 2
        used[parent] += widths[child]
    return middles, float(widths[ROOT])


def _outline(
    tree: Condensed, cluster: int, rows: Array, start: float, end: float, middle: float
) -> Array:
    levels, rows = np.geomspace(start, end, STEPS), rows[np.argsort(-tree.exits[rows])]
    gone = np.append(0, tree.weights[rows].cumsum())[np.searchsorted(-tree.exits[rows], -levels)]
    half = (tree.sizes[cluster] - gone) / 2
    return np.column_stack([middle + np.append(half, -half[::-1]), np.append(levels, levels[::-1])])
