"""`sweep`: what DBSCAN finds at each `eps`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..density.tuning import Sweep
from ..inputs.estimator import RADIUS
from ..inputs.sklearn_private import validate_params
from .parts.canvas import AXES, MARK, axes_or_new, keep_clear, key_above
from .parts.labels import GREY, PALETTE

#: Values whose largest is more than this many times their smallest get a logarithmic axis.
WIDE_RANGE = 30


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
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        Those of the count. The shares are on a twin at the right.

    See Also
    --------
    fastcluster_nb.dbscan_sweep : Makes the table.
    k_distances : The radius at which each row becomes a core point.

    Notes
    -----
    Nothing is computed but the drawing.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> fc.plot.sweep(fc.dbscan_sweep(X, [0.3, 0.6, 1.2]), eps=0.6, ax=Figure().add_subplot()).get_title()
    'DBSCAN at each eps'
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
