"""What every picture shares: the axes, the key, and the wording of text."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ...runtime.arrays import Array

AXES = [Axes, None]
INK, ACCENT = "#333333", "#c1272d"
#: The line that marks a decision: a cut, a radius or a mean.
MARK: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1.2}
#: For users' text, in which `$` and `_` are just characters.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
#: More clusters than this are not named on a picture.
MOST_NAMED = 32
#: The height of a row of the key, and the width that an entry usually needs, in points.
KEY_ROW, KEY_ENTRY = 16, 78


def axes_or_new(ax: Axes | None) -> Axes:
    """Call this after every check, so that bad input leaves no empty figure behind."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()


def size_in_points(ax: Axes) -> tuple[float, float]:
    scale = 72 / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale


def key_above(ax: Axes, handles: Sequence[Artist], entry_width: float = KEY_ENTRY) -> float:
    """Put a legend along the top, and return the share of the height to keep clear for it.

    Inside the axes, it needs no room from the figure's layout, which is the caller's.
    """
    if not handles:
        return 0.0
    width, height = size_in_points(ax)
    columns = max(1, int(width // entry_width))
    ax.legend(
        handles=handles, loc="upper center", ncols=columns, fontsize="small", frameon=False,
        handlelength=1.6, handletextpad=0.4, columnspacing=1.0, borderaxespad=0.2,
    )  # fmt: skip
    return min(0.5, KEY_ROW * -(-len(handles) // columns) / height)


def keep_clear(ax: Axes, share: float) -> None:
    """Raise the top of the y axis until `share` of its height is new, on whatever scale it has."""
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform(ax.get_ylim())
    ax.set_ylim(*scale.inverted().transform([bottom, bottom + (top - bottom) / (1 - share)]))


def tag(
    ax: Axes, name: Any, colour: Array, place: Sequence[float] | Array, lift: float = 0
) -> None:
    """Write a cluster's name on a badge that is ringed in its colour, `lift` points over a place."""
    badge = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour, "alpha": 0.9}
    ax.annotate(
        str(name), (place[0], place[1]), xytext=(0, lift), textcoords="offset points", ha="center",
        va="center", color=INK, fontsize="x-small", bbox=badge, zorder=5, in_layout=False, **LITERAL,
    )  # fmt: skip


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_names(names: Any, count: int, thing: str) -> Any:
    """Return names that can be indexed by position, whatever index they came with."""
    if isinstance(names, str) or len(names) != count:
        raise ValueError(f"names must be a list of {counted(count, 'name')}, one for each {thing}.")
    return list(names)
