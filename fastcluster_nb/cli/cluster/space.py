"""From the chosen columns to the points and the metric that are clustered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from ... import Scaler, TableEncoder
from ...inputs.column_names import named_axes, named_places
from ...runtime.arrays import Array
from ..blocks import map_rows, sample_rows
from ..request import AUTO, GOWER, GREAT_CIRCLE, Request
from ..select.columns import Kind, in_use
from ..select.selection import Selection
from ..wording import counted
from .places import Place, in_degrees, unfold

SAMPLED_ROWS = 1000
SCALED = {
    "zscore": "z-scored",
    "minmax": "scaled from 0 to 1",
    GOWER: "scaled by its range",
    "none": "not scaled",
}


@dataclass(frozen=True)
class Prepared:
    """The `points`, with the names of their `features`, and how they came from the selection.

    `places` pairs latitudes and longitudes, `scaler` is what was fitted to the numbers after `arrange`,
    and `treatments` says in words what was done to each column.
    """

    points: Array
    features: list[str]
    metric: str
    scale: str
    treatments: dict[str, str]
    places: list[Place] = field(default_factory=list)
    scaler: Scaler | TableEncoder | None = None


def make_space(
    selection: Selection, request: Request, on_sphere: bool, for_vectors: bool
) -> Prepared:
    """`on_sphere` says whether the method can measure along great circles."""
    X, names = selection.X, selection.names
    pairs = named_places(names)
    is_pair = len(names) == 2 and not selection.categories
    if request.metric == GREAT_CIRCLE:
        pairs = pairs or [(0, 1)]
        if not is_pair or not in_degrees(X, pairs[0]):
            raise ValueError(
                f"--metric {GREAT_CIRCLE} needs two columns, latitude and longitude, in degrees. "
                "Choose them with --columns."
            )
    places = [pair for pair in pairs if in_degrees(X, pair)]
    if (
        is_pair
        and places
        and (request.metric == GREAT_CIRCLE or (on_sphere and request.metric == AUTO))
    ):
        treatments = dict.fromkeys(names, "numeric, coordinate, great-circle km")
        return Prepared(
            *arrange(X, names, places, GREAT_CIRCLE), GREAT_CIRCLE, "none", treatments, places
        )

    # The axes of a group share one scale, or none: scaling each alone would distort the map.
    planes = [list(pair) for pair in pairs if pair not in places]
    if request.scale == AUTO and names and not selection.of_vectors:
        planes.append(named_axes(names, _sampled_spreads(X)))
    coordinates = {names[at] for group in [*places, *planes] for at in group}
    scale = _scale(selection, request, len(coordinates))
    metric = _metric(selection, request, for_vectors)
    points, features = arrange(X, names, places, metric)
    groups = [[features.index(names[at]) for at in plane] for plane in planes if plane]
    groups += [[at, at + 1, at + 2] for at in range(len(names) - 2 * len(places), len(features), 3)]

    scaler: Scaler | TableEncoder | None = None
    if _needs_encoder(selection, request):
        scaler = _encoder(selection, points, features, groups, scale, request)
        points = scaler.fit_transform(as_table(points, features, selection.categories))
        features = scaler.get_feature_names_out().tolist()
    elif scale != "none":
        scaler = Scaler(scale, n_jobs=request.threads).fit(points)
        for group in groups:
            scaler.scale_[group] = scaler.scale_[group].max()
        points = scaler.transform(points)
    treatments = _treatments(selection, coordinates, scale, scaler)
    return Prepared(points, features, metric, scale, treatments, places, scaler)


def arrange(
    X: Array, names: list[str], places: Sequence[Place], metric: str
) -> tuple[Array, list[str]]:
    """Put the places in the form that the metric needs. Return the columns with their names."""
    if metric == GREAT_CIRCLE and places:
        return map_rows(lambda rows: rows[:, places[0]], X), [names[at] for at in places[0]]
    return unfold(X, names, places)


def as_table(X: Array, names: list[str], others: dict[str, Any]) -> pa.Table:
    return pa.table(dict(zip(names, np.ascontiguousarray(X.T), strict=True)) | others)


def _sampled_spreads(X: Array) -> Array:
    sample = np.ma.masked_invalid(X[sample_rows(len(X), SAMPLED_ROWS)])
    return np.asarray(sample.std(axis=0).filled(0))


def _scale(selection: Selection, request: Request, coordinates: int) -> str:
    if request.metric == GOWER:
        if request.scale != AUTO:
            raise ValueError(f"--metric {GOWER} has its own scale. Leave out --scale.")
        return GOWER
    if request.scale != AUTO:
        return request.scale
    only_coordinates = coordinates == len(in_use(selection.columns))
    return "none" if only_coordinates or request.by_shape or selection.of_vectors else "zscore"


def _metric(selection: Selection, request: Request, for_vectors: bool) -> str:
    if request.metric != AUTO:
        return "manhattan" if request.metric == GOWER else request.metric
    return "cosine" if for_vectors and selection.is_embedding else "euclidean"


def _needs_encoder(selection: Selection, request: Request) -> bool:
    """`Scaler` is faster, and takes arrays that are larger than memory."""
    logged = any(column.logged for column in selection.columns)
    asked = selection.categories or logged or request.impute or request.metric == GOWER
    return bool(asked) and not selection.of_vectors


def _encoder(
    selection: Selection,
    X: Array,
    names: list[str],
    groups: list[list[int]],
    scale: str,
    request: Request,
) -> TableEncoder:
    """Weights give the narrower axes of a group the scale of its widest."""
    weights: dict[str, float] = {}
    for group in groups if scale != "none" else []:
        axes = X[:, group]
        spreads = (
            np.nanstd(axes, 0) if scale == "zscore" else np.nanmax(axes, 0) - np.nanmin(axes, 0)
        )
        shares = (spreads / (spreads.max() or 1)) ** (1 if scale == GOWER else 2)
        weights |= {names[at]: float(share) for at, share in zip(group, shares, strict=True)}
    return TableEncoder(
        scale,
        log=[column.name for column in selection.columns if column.logged],
        weights=weights,
        categorical=list(selection.categories),
        n_jobs=request.threads,
    )


def _treatments(
    selection: Selection, coordinates: set[str], scale: str, scaler: Any
) -> dict[str, str]:
    shared = "not scaled" if scale == "none" else "on one scale with its partners"
    treatments = {}
    for column in in_use(selection.columns):
        if column.kind is Kind.WORDS:
            levels = len(scaler.categories_.get(column.name, []))
            treatments[column.name] = f"category, {counted(levels, 'level')}"
        elif column.kind is Kind.VECTORS:
            treatments[column.name] = f"vectors of {selection.X.shape[1]:,}, {SCALED[scale]}"
        elif column.name in coordinates:
            treatments[column.name] = f"numeric, coordinate, {shared}"
        else:
            treatments[column.name] = f"numeric, {'logarithm, ' * column.logged}{SCALED[scale]}"
    return treatments
