"""Rows that lie on the ground: places on a map, and point clouds seen from above."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import Formatter

from ...inputs.column_names import named_axes, named_places, words
from ...runtime.arrays import Array
from .canvas import size_in_points

#: A full turn, in the unit of each metric of places.
TURNS = {"haversine_km": 360.0, "haversine": 2 * np.pi}
#: A third column is a height if its spread is less than this share of the narrowest along the ground.
FLAT = 0.5
#: Near a pole, a degree of latitude is drawn at most this many times as long as one of longitude.
MOST_STRETCH = 10
#: The seam of a map moves from the date line to Greenwich if that leaves at most this share of the width.
NARROWER = 0.8
#: In points.
TICK_WIDTH = 45


class Ground(NamedTuple):
    """The columns that run east and north. A map also has a full `turn`, and a longitude at its left edge."""

    columns: list[int]
    labels: list[str]
    turn: float = 0.0
    west: float = 0.0

    def points(self, pairs: Array) -> Array:
        """Return points of shape (2, n) for the rows of the two columns."""
        points = np.array(pairs.T, np.float64)
        if self.turn:
            with np.errstate(invalid="ignore"):
                turns = np.floor((points[0] - self.west) / self.turn)
            # The right edge itself stays, and so does a value that is no longitude at all.
            moves = (abs(turns) == 1) & (points[0] != self.west + self.turn)
            points[0, moves] -= self.turn * turns[moves]
        return points

    def aspect(self, south: float, north: float) -> float:
        """Return how much longer a unit is drawn northwards than eastwards."""
        if not self.turn:
            return 1.0
        return float(1 / max(np.cos(np.pi * (south + north) / self.turn), 1 / MOST_STRETCH))

    def tick(self, ax: Axes) -> None:
        """Leave room for long coordinates, and write longitudes past the date line as an atlas does."""
        ax.locator_params(axis="x", nbins=max(2, int(size_in_points(ax)[0] / TICK_WIDTH)))
        if self.turn and not self.west:
            ax.xaxis.set_major_formatter(
                lambda x, _: Formatter.fix_minus(f"{x - self.turn * (2 * x > self.turn):.9g}")
            )


def ground_of(sample: Any, names: list[str] | None, metric: Any, projection: str) -> Ground | None:
    """Return the ground that `projection` asks for, or for "auto", the one that the rows suggest."""
    width = sample.shape[1]
    if projection in ("map", "top") and width < 2:
        raise ValueError(f"projection={projection!r} needs two columns, but X has one.")
    if projection == "plain" or (projection == "auto" and width not in (2, 3)):
        return None
    turn = TURNS.get(metric) if isinstance(metric, str) else None
    named = named_places(names or [])
    if projection == "map" or (projection == "auto" and (named or (turn and width == 2))):
        north, east = named[0] if named else (0, 1)
        labels = [names[east], names[north]] if names else ["longitude", "latitude"]
        found = _map(_finite(sample, [east, north]), Ground([east, north], labels, turn or 360.0))
        if found is None and projection == "map":
            raise ValueError(
                "projection='map' takes latitude within ±90 and then longitude within ±360 degrees."
            )
        return found
    names = names or [f"x{at}" for at in range(width)]
    axes = sorted(named_axes(names, np.ones(width)), key=lambda at: _rank(names[at]))
    if projection == "auto" and not (width == 3 and (len(axes) == 3 or _is_flat(sample))):
        return None
    columns = axes[:2] or [0, 1]
    return Ground(columns, [names[at] for at in columns])


def _rank(name: str) -> int:
    spelt = set(words(name).split())
    return 0 if spelt & {"x", "easting"} else 1 if spelt & {"y", "northing"} else 2


def _finite(sample: Any, columns: list[int]) -> Array:
    values = sample[:, columns]
    values = np.asarray(values if isinstance(values, np.ndarray) else values.toarray(), np.float64)
    return values[np.isfinite(values).all(axis=1)]


def _map(pairs: Array, ground: Ground) -> Ground | None:
    """Choose the seam, or return None if most values are not places; a few may be sentinels."""
    places = pairs[(abs(pairs) <= [ground.turn, ground.turn / 4]).all(axis=1)]
    if 2 * len(places) <= len(pairs):
        return None
    usual = ground._replace(west=-ground.turn / 2)
    narrower = np.ptp(ground.points(places)[0]) < NARROWER * np.ptp(usual.points(places)[0])
    return ground if narrower else usual


def _is_flat(sample: Any) -> bool:
    values = _finite(sample, [0, 1, 2])
    if len(values) < 3:
        return False
    values = values.clip(*np.quantile(values, [0.01, 0.99], axis=0, method="nearest"))
    with np.errstate(over="ignore", invalid="ignore"):
        covariance = np.nan_to_num(np.cov(values.T))
    return bool(covariance[2, 2] < FLAT**2 * np.linalg.eigvalsh(covariance[:2, :2])[0])
