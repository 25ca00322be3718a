"""`k_distances` and `sweep`: the curves behind a choice of `eps`."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..density.tuning import Sweep, suggest_eps
from ..inputs.estimator import RADIUS
from ..inputs.sklearn_private import validate_params
from ..neighbours import functions as neighbours
from ..runtime.arrays import Array
from .canvas import AXES, MARK, axes_or_new, keep_clear, key_above
from .labels import GREY, PALETTE

#: A long curve keeps this many points evenly along each axis.
CURVE_POINTS = 1000
#: The view ends at this multiple of eps, or of the distance within which `MOST` rows are core.
HEADROOM, MOST = 3.0, 0.95
#: Values whose largest is more than this many times their smallest get a logarithmic axis.
WIDE_RANGE = 30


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
    X, min_samples, metric, p, metric_params, n_jobs
        As for `DBSCAN`.
    eps : float, optional
        By default that of `suggest_eps`, which takes much longer than the curve.
    ax : Axes, optional

    Returns
    -------
    Axes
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


@validate_params(
    {"sweep": [Sweep], "eps": [RADIUS, None], "ax": AXES}, prefer_skip_nested_validation=True
)
def sweep(sweep: Sweep, *, eps: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw the number of clusters against `eps`, with the shares of noise and of the largest cluster.

    Parameters
    ----------
    sweep : Sweep
        The result of `dbscan_sweep`.
    eps : float, optional
        A radius to mark.
    ax : Axes, optional

    Returns
    -------
    Axes
        Those of the count. The shares are on a twin at the right.
    """
    order = np.argsort(sweep.eps)
    radii, counts, noise, largest = (np.asarray(column)[order] for column in sweep)
    ax = axes_or_new(ax)
    current = ax.figure.gca()
    shares = ax.twinx()
    ax.figure.sca(current)  # or the caller's next pyplot command would land on the twin
    handles = [
        *ax.plot(radii, counts, "o-", color=PALETTE[0], markersize=4, label="clusters"),
        *shares.plot(radii, noise, ".-", color=GREY, label="noise"),
        *shares.plot(radii, largest, ".-", color=PALETTE[1], label="largest cluster"),
    ]
    if eps is not None:
        handles.append(ax.axvline(eps, label=f"eps = {eps:.4g}", **MARK))
    if radii[-1] > WIDE_RANGE * radii[0]:
        ax.set_xscale("log")
    if counts.max() > WIDE_RANGE:
        ax.set_yscale("symlog", linthresh=1, linscale=0.3)
        ax.yaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="eps", title="DBSCAN at each eps", ylim=(0, 1.05 * max(counts.max(), 1)))
    ax.set_ylabel("clusters", color=PALETTE[0])
    shares.set(ylabel="share of rows", yticks=np.linspace(0, 1, 6), ylim=(0, 1.02))
    shares.yaxis.set_major_formatter(PercentFormatter(1))
    clear = key_above(ax, handles)
    keep_clear(ax, clear)
    keep_clear(shares, clear)
    if eps is not None:
        handles[-1].set_ydata([0, 1 - clear])
    return ax
