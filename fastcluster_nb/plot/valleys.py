"""`reachability`: the valleys of OPTICS."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import StrMethodFormatter

from ..inputs.estimator import RADIUS
from ..inputs.sklearn_private import validate_params
from ..runtime.arrays import Array
from .parts.canvas import AXES, MARK, MOST_NAMED, axes_or_new, counted, keep_clear, key_above, tag
from .parts.labels import Labels, fitted

#: More rows than this share bars.
MOST_BARS = 2000
#: The view ends at this multiple of the height that `MOST` bars stay under.
HEADROOM, MOST = 3.0, 0.97
#: A cluster is named if it has this share of the rows.
NAMED_SHARE = 0.02


@validate_params(
    {"eps": [RADIUS, None], "log": ["boolean"], "ax": AXES}, prefer_skip_nested_validation=True
)
def reachability(
    model: Any, *, eps: float | None = None, log: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw each row's reachability, in OPTICS's order. Clusters are valleys; the deeper, the denser.

    Parameters
    ----------
    model : OPTICS
        A fitted model, ours or scikit-learn's. Its `labels_` colour the bars, with noise in grey.
    eps : float, optional
        A level to mark. By default the model's own, if it cut the plot at one.
    log : bool, default=False
        Use a logarithmic axis, on which clusters of very different densities all show.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    fastcluster_nb.OPTICS : Makes the ordering.
    k_distances : The core distances, sorted.

    Notes
    -----
    Beyond 2,000 rows, neighbours share a bar. It has the height of the tallest, so no wall between
    clusters is lost, and the colour of the middle one. Infinite bars, and on a linear axis a few
    very tall ones, end at the top of the view.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> model = fc.OPTICS(min_cluster_size=60).fit(X)
    >>> fc.plot.reachability(model, ax=Figure().add_subplot()).get_title()
    'Reachability: 3 clusters'
    """
    ordering = fitted(model, "ordering_")
    labels = Labels(model, len(ordering))
    if eps is None and getattr(model, "cluster_method", None) == "dbscan":
        eps = model.max_eps if model.eps is None else model.eps
    marked = [eps] if eps and eps < np.inf else []
    edges = np.linspace(0, len(ordering), min(len(ordering), MOST_BARS) + 1).astype(np.intp)
    heights = np.maximum.reduceat(fitted(model, "reachability_")[ordering], edges[:-1])
    codes = labels.codes(ordering[(edges[:-1] + edges[1:]) // 2])
    bottom, top = _view(heights, marked, log)

    ax = axes_or_new(ax)
    _draw_bars(ax, edges, heights.clip(bottom, top), bottom, codes, labels)
    title = f"Reachability: {counted(labels.n_clusters, 'cluster')}"
    ax.set(
        yscale="log" if log else "linear", xlim=(0, len(ordering)), ylim=(bottom, top),
        xlabel="rows, in the order of OPTICS", ylabel="reachability", title=title,
    )  # fmt: skip
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=6)  # type: ignore[call-arg]
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    lines = [ax.axhline(level, label=f"eps = {level:.4g}", **MARK) for level in marked]
    keep_clear(ax, key_above(ax, lines))
    return ax


def _view(heights: Array, marked: list[float], log: bool) -> tuple[float, float]:
    shown = np.sort(heights[(heights > 0) & (heights < np.inf)])
    if not shown.size:
        shown = np.array(marked or [1.0])
    if log:
        return min(shown[0], *marked, np.inf) / 2, max(shown[-1], *marked, 0) * 2
    usual = min(shown[-1], HEADROOM * shown[int(MOST * len(shown))])
    return 0, 1.1 * max(usual, *marked, 0)


def _draw_bars(
    ax: Axes, edges: Array, heights: Array, bottom: float, codes: Array, labels: Labels
) -> None:
    """Neighbouring bars of one colour are one shape, so that no seams show between them."""
    breaks = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
    firsts, stops = breaks[:-1], breaks[1:]
    outlines = [
        np.column_stack(
            [edges[first : stop + 1].repeat(2), [bottom, *heights[first:stop].repeat(2), bottom]]
        )
        for first, stop in zip(firsts, stops, strict=True)
    ]
    colours = labels.colours(codes[firsts])
    ax.add_collection(PolyCollection(outlines, color=colours, linewidths=0.6))
    if labels.n_clusters > MOST_NAMED:
        return
    for first, stop, colour in zip(firsts, stops, colours, strict=True):
        if codes[first] >= labels.noise_kinds and stop - first >= NAMED_SHARE * len(codes):
            place = (edges[first] + edges[stop]) / 2, heights[(first + stop) // 2]
            tag(ax, labels.names[codes[first]], colour, place, lift=12)
