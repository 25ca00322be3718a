"""From the chosen columns to the points and the metric that are clustered."""

from dataclasses import dataclass

import numpy as np

from ...inputs.column_names import named_axes, named_places
from ...runtime.arrays import Array
from ...scaler import Scaler
from ..blocks import blocks, map_rows, sample_rows
from ..request import GREAT_CIRCLE, Request
from ..select.coordinates import in_space

SAMPLED_ROWS = 1000
SCALED = {"zscore": "z-scored", "minmax": "scaled from 0 to 1", "none": "not scaled"}


@dataclass(frozen=True)
class Space:
    """`treatments` says what was done to each column, and `places` pairs latitudes and longitudes."""

    points: Array
    metric: str
    scale: str
    treatments: list[str]
    places: list[tuple[int, int]]


def make_space(X: Array, names: list[str], request: Request, on_sphere: bool) -> Space:
    """`on_sphere` says whether the method can measure along great circles."""
    pairs = named_places(names)
    if request.metric == GREAT_CIRCLE:
        pairs = pairs or [(0, 1)]
        if len(names) != 2 or not _in_degrees(X, pairs[0]):
            raise ValueError(
                f"--metric {GREAT_CIRCLE} needs two columns, latitude and longitude, in degrees. "
                "Choose them with --columns."
            )
    places = [pair for pair in pairs if _in_degrees(X, pair)]
    metric = "euclidean" if request.metric == "auto" else request.metric
    is_one_place = len(names) == 2 and places
    if metric == GREAT_CIRCLE or (is_one_place and on_sphere and request.metric == "auto"):
        points = map_rows(lambda rows: rows[:, places[0]], X)
        return Space(points, GREAT_CIRCLE, "none", ["coordinate, great-circle km"] * 2, places)

    # The axes of a group share one scale, or none: scaling each alone would distort the map.
    planes = [list(pair) for pair in pairs if pair not in places]
    if request.scale == "auto":
        planes.append(named_axes(names, X[sample_rows(len(X), SAMPLED_ROWS)].std(axis=0)))
    coordinates = {at for group in [*places, *planes] for at in group}
    scale = request.scale
    if scale == "auto":
        scale = "none" if len(coordinates) == len(names) else "zscore"
    points, groups = _unfold(X, places, planes)
    if scale != "none":
        scaler = Scaler(scale, n_jobs=request.threads).fit(points)
        for group in filter(None, groups):
            scaler.scale_[group] = scaler.scale_[group].max()
        points = scaler.transform(points)
    shared = "not scaled" if scale == "none" else "on one scale with its partners"
    treatments = [
        f"coordinate, {shared}" if at in coordinates else SCALED[scale] for at in range(len(names))
    ]
    return Space(points, metric, scale, treatments, places)


def _in_degrees(X: Array, pair: tuple[int, int]) -> bool:
    return all((np.abs(X[rows][:, pair]) <= (90, 360)).all() for rows in blocks(*X.shape))


def _unfold(
    X: Array, places: list[tuple[int, int]], planes: list[list[int]]
) -> tuple[Array, list[list[int]]]:
    """Replace each place by three axes in km. Return the points and their groups of axes."""
    if not places:
        return X, planes
    others = [at for at in range(X.shape[1]) if not any(at in place for place in places)]

    def unfold(rows: Array) -> Array:
        return np.hstack([rows[:, others], *(in_space(rows[:, place]) for place in places)])

    points = map_rows(unfold, X)
    spheres = [[at, at + 1, at + 2] for at in range(len(others), points.shape[1], 3)]
    return points, spheres + [[others.index(at) for at in plane] for plane in planes]
