"""`silhouette`: a band for each cluster."""

from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from numpy.random import RandomState
from sklearn.utils import check_random_state

from ..evaluation.choose import EXACT_ROWS
from ..evaluation.silhouette import Estimate, check_labelled, estimate_from, silhouettes
from ..inputs.estimator import N_JOBS
from ..inputs.metrics import METRIC, Metric
from ..inputs.sklearn_private import Interval, validate_params
from ..inputs.validation import team_for
from ..runtime.arrays import ALL_ONES, Array
from ..runtime.sampling import random_rows
from .parts.canvas import (
    AXES,
    LITERAL,
    MARK,
    axes_or_new,
    counted,
    keep_clear,
    key_above,
    size_in_points,
)
from .parts.labels import Labels

#: Rows scored by default, where there are too many to score all.
SAMPLED_ROWS = 2000
#: The steps in a band's outline, at most.
MOST_STEPS = 500
#: The gaps between bands take this share of the rows' height in all.
GAPS = 0.1
#: The height that a cluster's name needs, in points.
NAME_HEIGHT = 9


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "metric": METRIC,
        "sample_size": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state"],
        "n_jobs": N_JOBS,
        "ax": AXES,
    },
    prefer_skip_nested_validation=True,
)
def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    ax: Axes | None = None,
    **kwds: Any,
) -> Axes:
    """Draw each cluster's sorted silhouettes as a band, as thick as the cluster is large.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The rows, or with `metric="precomputed"`, the distances between them.
    labels : array-like of shape (n_samples,), or a fitted model
        Negative labels are noise. Unlike in `silhouette_samples`, such rows are left out.
    metric : str or callable, default="euclidean"
        Any metric of `DBSCAN`.
    sample_size : int, optional
        About how many rows to score, each against all rows. By default all of up to 20,000, and
        2,000 of more. Each cluster gives its share, and at least two rows.
    random_state : int, RandomState or None, default=0
        Seeds that sample.
    n_jobs : int, optional
        Threads. None and -1 mean every core that the process may use.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.
    **kwds
        The metric's parameters.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    fastcluster_nb.silhouette_samples : The values themselves.

    Notes
    -----
    Each row that is scored is measured against all rows, in linear memory.

    References
    ----------
    .. [1] P. J. Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of
       cluster analysis", Journal of Computational and Applied Mathematics 20, 1987.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> fc.plot.silhouette(X, np.arange(300) // 100, ax=Figure().add_subplot()).get_title()
    'Silhouettes of 3 clusters'
    """
    team = team_for(n_jobs)
    measure = Metric(metric, None, kwds)
    found = Labels(labels)
    if found.n_clusters < 2:
        raise ValueError(f"Silhouettes need 2 clusters besides noise, not {found.n_clusters}.")
    X, codes = check_labelled(X, found.values, metric, team)
    if found.noise_size:
        kept = np.flatnonzero(codes >= found.noise_kinds)
        X = X[kept][:, kept] if metric == "precomputed" else X[kept]
        codes = codes[kept] - found.noise_kinds
    sizes = found.sizes[found.noise_kinds :]
    if sample_size is None:
        sample_size = len(codes) if len(codes) <= EXACT_ROWS else SAMPLED_ROWS
    rows = _sample_each_cluster(codes, sizes, sample_size, check_random_state(random_state))
    values = silhouettes(X, [codes], measure, rows, team)[0]
    bands = _by_cluster(values, codes[rows])
    mean = _overall_mean(bands, sizes)

    ax = axes_or_new(ax)
    _draw_bands(ax, bands, found)
    title = f"Silhouettes of {counted(len(sizes), 'cluster')}"
    label = f"mean {mean.score:.3f}"
    if len(rows) < len(codes):
        label += (
            f" ± {mean.standard_error:.3f}, from a sample of {len(rows):,} of {len(codes):,} rows"
        )
    if found.noise_size:
        title += f"\n({counted(found.noise_size, 'row')} of noise left out)"
    line = ax.axvline(mean.score, label=label, **MARK)
    ax.set(
        xlim=(min(values.min(), 0) - 0.05, 1), xlabel="silhouette", ylabel="cluster", title=title
    )
    clear = key_above(ax, [line])
    keep_clear(ax, clear)
    line.set_ydata([0, 1 - clear])
    return ax


def _by_cluster(values: Array, codes: Array) -> list[Array]:
    return np.split(values[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()[:-1])


def _sample_each_cluster(codes: Array, sizes: Array, wanted: int, random: RandomState) -> Array:
    """A plain sample would miss small clusters; two rows give each a band and a variance."""
    rows = np.arange(len(codes))
    if wanted >= len(codes):
        return rows
    quotas = np.clip(np.round(sizes * (wanted / len(codes))).astype(np.intp), 2, sizes)
    drawn = [
        members[random_rows(len(members), ALL_ONES, quota, random)]
        for members, quota in zip(_by_cluster(rows, codes), quotas, strict=True)
    ]
    return np.sort(np.concatenate(drawn))


def _overall_mean(bands: list[Array], sizes: Array) -> Estimate:
    means, errors = np.transpose(
        [
            estimate_from(band, size) if len(band) < size else (band.mean(), 0.0)
            for band, size in zip(bands, sizes, strict=True)
        ]
    )
    shares = sizes / sizes.sum()
    return Estimate(float(shares @ means), float(np.linalg.norm(shares * errors)))


def _draw_bands(ax: Axes, bands: list[Array], labels: Labels) -> None:
    """Stack the bands downwards. A unit of height is a row."""
    codes = np.arange(labels.noise_kinds, len(labels.names))
    sizes = labels.sizes[codes]
    gap = GAPS * sizes.sum() / len(sizes)
    ends = np.cumsum(sizes + gap)
    outlines = list(map(_outline, bands, ends - sizes, ends))
    colours = labels.colours(codes)
    # A hairline keeps a band of less than a pixel in sight.
    ax.add_collection(PolyCollection(outlines, color=colours, linewidths=0.3))
    ax.set_ylim(ends[-1] + gap, 0)
    middles = ends - sizes / 2
    named = _spaced(middles, sizes, ends[-1] * NAME_HEIGHT / size_in_points(ax)[1])
    names = [str(name) for name in labels.names[codes[named]]]
    ax.set_yticks(middles[named], names, fontsize="small", **LITERAL)


def _outline(values: Array, start: float, end: float) -> Array:
    steps = min(len(values), MOST_STEPS)
    widths = np.sort(values)[::-1][np.linspace(0, len(values) - 1, steps).round().astype(np.intp)]
    edges = np.linspace(start, end, steps + 1)
    return np.column_stack([np.pad(widths.repeat(2), 1), edges.repeat(2)])


def _spaced(places: Array, sizes: Array, room: float) -> list[int]:
    """Pick places that are `room` apart, those of the largest clusters first."""
    picked: list[int] = []
    for at in np.argsort(-sizes, kind="stable").tolist():
        if (np.abs(places[picked] - places[at]) >= room).all():
            picked.append(at)
    return sorted(picked)
