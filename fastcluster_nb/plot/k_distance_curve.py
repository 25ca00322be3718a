"""`k_distances`: the curve behind a choice of `eps`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ..density.tuning import suggest_eps
from ..inputs.estimator import RADIUS
from ..inputs.sklearn_private import validate_params
from ..neighbours import functions as neighbours
from ..runtime.arrays import Array
from .parts.canvas import AXES, MARK, axes_or_new
from .parts.labels import PALETTE

#: A long curve keeps this many points evenly along each axis.
CURVE_POINTS = 1000
#: The view ends at this multiple of eps, or of the distance within which `MOST` rows are core.
HEADROOM, MOST = 3.0, 0.95


@validate_params({"eps": [RADIUS, None], "ax": AXES}, prefer_skip_nested_validation=False)
def k_distances(
    X: Any,
    min_samples: int = 5,
    *,
    eps: float | None = None,
    metric: Any = "euclidean",
    p: float | None = None,
    metric_params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the sorted k-distances. Rows under the line at `eps` are core points.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or with `metric="precomputed"`, the distances between them.
    min_samples : int, default=5
        The k: which neighbour's distance is drawn, the row itself being the first.
    eps : float, optional
        The radius to mark. By default that of `suggest_eps`, which takes much longer than the curve.
    metric : str or callable, default="euclidean"
        Any metric of `DBSCAN`.
    p : float, optional
        The power of the Minkowski metric.
    metric_params : dict, optional
        The metric's other parameters.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    fastcluster_nb.k_distances : The values themselves.
    sweep : What DBSCAN finds at each radius.

    Notes
    -----
    One search for neighbours. A long curve is thinned to a few thousand points.

    References
    ----------
    .. [1] M. Ester, H.-P. Kriegel, J. Sander and X. Xu, "A density-based algorithm for discovering
       clusters in large spatial databases with noise", KDD 1996.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> fc.plot.k_distances(X, 10, eps=0.8, ax=Figure().add_subplot()).get_title()
    'k-distances, min_samples = 10'
    """
    search = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    curve = neighbours.k_distances(X, min_samples, **search)
    name = "suggested eps" if eps is None else "eps"
    eps = suggest_eps(X, min_samples, **search) if eps is None else eps
    core_share = curve.searchsorted(eps, "right") / len(curve)
    finite = curve[: curve.searchsorted(np.inf)]  # a sparse matrix may store too few neighbours
    top = eps
    if finite.size:
        top = max(eps, min(finite[-1], HEADROOM * max(eps, finite[int(MOST * len(finite))])))
    ranks = _telling_ranks(finite, top)

    ax = axes_or_new(ax)
    ax.plot((ranks + 1) / len(curve), finite[ranks], color=PALETTE[0])
    handles = [ax.axhline(eps, label=f"{name} = {eps:.4g}: {core_share:.1%} are core", **MARK)]
    if curve[-1] > top:
        handles += ax.plot([], [], "^", color=PALETTE[0], label=f"rises to {curve[-1]:.4g}")
    ax.legend(handles=handles, loc="upper left", fontsize="small", frameon=False)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlim=(0, 1.02), ylim=(0, 1.2 * top), xlabel="rows, by k-distance",
        ylabel="smallest eps at which a row is core", title=f"k-distances, min_samples = {min_samples}",
    )  # fmt: skip
    return ax


def _telling_ranks(curve: Array, top: float) -> Array:
    """Thin a rising curve without losing either its flat parts or its steep ones."""
    if len(curve) <= 2 * CURVE_POINTS:
        return np.arange(len(curve))
    across = np.linspace(0, len(curve) - 1, CURVE_POINTS).astype(np.intp)
    up = curve.searchsorted(np.linspace(0, top, CURVE_POINTS))
    return np.unique(np.concatenate([across, up - 1, up]).clip(0, len(curve) - 1))
