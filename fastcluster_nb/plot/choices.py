"""`elbow` and `choice`: the curves behind `choose_k`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..evaluation.choose import RULES, Choice
from ..inputs.sklearn_private import StrOptions, validate_params
from ..runtime.arrays import Array
from .parts.canvas import ACCENT, AXES, MARK, axes_or_new, keep_clear, key_above
from .parts.labels import PALETTE

#: Each rule's column in the table, its name in words, and what its curve measures.
CURVES = {
    "silhouette": ("silhouette", "silhouette", "mean silhouette"),
    "calinski_harabasz": ("calinski_harabasz", "Calinski-Harabasz", "variance ratio"),
    "elbow": ("sse", "elbow", "sum of squared errors"),
}
#: Up to this many values of k each get a tick.
MOST_TICKS = 12


@validate_params({"choice": [Choice], "ax": AXES}, prefer_skip_nested_validation=True)
def elbow(choice: Choice, *, ax: Axes | None = None) -> Axes:
    """Draw the sum of squared errors against k, on the logarithmic axes where the rule seeks a bend.

    Parameters
    ----------
    choice : Choice
        The result of `choose_k`.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    choice : The curve of any rule; this is the one of `rule="elbow"`.

    Notes
    -----
    Nothing is computed but the drawing.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> choice = fc.choose_k(X, range(2, 7), random_state=0)
    >>> fc.plot.elbow(choice, ax=Figure().add_subplot()).get_ylabel()
    'sum of squared errors'
    """
    return _draw_rule(choice, "elbow", axes_or_new(ax))


@validate_params(
    {"choice": [Choice], "rule": [StrOptions(set(RULES)), None], "ax": AXES},
    prefer_skip_nested_validation=True,
)
def choice(choice: Choice, rule: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one rule's score against k, with a ring on the rule's pick and a line at the final one.

    Parameters
    ----------
    choice : Choice
        The result of `choose_k`.
    rule : {"silhouette", "calinski_harabasz", "elbow"}, optional
        By default the rule that decided, or after a vote the first of these that agrees with it.
        An estimated silhouette has bars of one standard error.
    ax : Axes, optional
        Where to draw. By default a new pyplot figure.

    Returns
    -------
    Axes
        The axes that were drawn on.

    See Also
    --------
    fastcluster_nb.choose_k : Makes the choice.
    elbow : The curve of the sum of squared errors.

    Notes
    -----
    Nothing is computed but the drawing.

    Examples
    --------
    >>> import numpy as np
    >>> import fastcluster_nb as fc
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).normal(size=(300, 2)) + 9 * np.eye(3, 2).repeat(100, axis=0)
    >>> choice = fc.choose_k(X, range(2, 7), random_state=0)
    >>> fc.plot.choice(choice, "silhouette", ax=Figure().add_subplot()).get_ylabel()
    'mean silhouette'
    """
    if rule is None:
        rule = next(name for name in (choice.rule, *RULES) if choice.picks.get(name) == choice.k)
    return _draw_rule(choice, rule, axes_or_new(ax))


def _draw_rule(choice: Choice, rule: str, ax: Axes) -> Axes:
    column, words, measure = CURVES[rule]
    table, pick = choice.table, choice.picks[rule]
    ks = table["k"]
    estimated = column not in table
    scores = table["silhouette_estimate" if estimated else column]
    ax.plot(ks, scores, "o-", color=PALETTE[0], markersize=4)
    if estimated:
        ax.errorbar(ks, scores, table["silhouette_error"], fmt="none", color=PALETTE[0], capsize=3)
        measure += " ± standard error"
    (ring,) = ax.plot(
        [pick], scores[ks == pick], "o", color=ACCENT, markersize=11, markerfacecolor="none",
        markeredgewidth=1.8, label=f"{words}: k = {pick}",
    )  # fmt: skip
    line = ax.axvline(choice.k, label=f"chosen: k = {choice.k}", zorder=1, **MARK)
    if rule == "elbow":
        ax.set_xscale("log")
        if (scores > 0).all():
            _logarithmic_errors(ax, scores)
    _tick_whole_numbers(ax, ks)
    doubts = ["at the edge of the range"] * choice.at_edge
    if not choice.clustered:
        doubts.append("no clear clusters")
    decider = "vote" if choice.rule == "vote" else CURVES[choice.rule][1]
    title = f"k = {choice.k}, by {decider}" + (f"\n({'; '.join(doubts)})" if doubts else "")
    ax.set(xlabel="number of clusters, k", ylabel=measure, title=title)
    clear = key_above(ax, [ring, line], entry_width=100)
    keep_clear(ax, clear)
    line.set_ydata([0, 1 - clear])
    return ax


def _logarithmic_errors(ax: Axes, errors: Array) -> None:
    ax.set_yscale("log")
    decades = np.log10(errors.max() / errors.min())
    if decades < 2:  # powers of ten alone would leave the axis nearly bare
        ax.yaxis.set_major_locator(MaxNLocator(6) if decades < 1 else LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_locator(NullLocator())


def _tick_whole_numbers(ax: Axes, ks: Array) -> None:
    if len(ks) <= MOST_TICKS:
        ax.set_xticks(ks)
    elif ax.get_xscale() == "log":
        ax.set_xticks(np.unique(np.geomspace(ks[0], ks[-1], MOST_TICKS // 2).round()))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.xaxis.set_major_formatter("{x:.0f}")
    ax.xaxis.set_minor_locator(NullLocator())
