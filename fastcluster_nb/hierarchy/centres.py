"""The weighted centroids and medoids of HDBSCAN's clusters, each given as an array of row numbers."""

from typing import Any

import numpy as np

from ..geometry.spaces.space import Space
from ..inputs.metrics import Metric, off_sphere, on_sphere
from ..inputs.validation import (
    as_rows,
)
from ..runtime.arrays import Array
from ..runtime.threads import Team


def centroids(X: Any, groups: list[Array], weights: Array, metric: Metric) -> Array:
    """Return each group's mean."""
    means = [_centroid(X[rows], weights[rows], metric) for rows in groups]
    return np.reshape(means, (-1, X.shape[1]))


def medoids(space: Space, groups: list[Array], weights: Array, team: Team) -> Array:
    """Return each group's row with the least sum of distances to the others."""
    costs = (
        np.concatenate([block @ weights[rows] for _, block in space.blocks(rows, rows, team)])
        for rows in groups
    )
    return np.array(
        [rows[cost.argmin()] for rows, cost in zip(groups, costs, strict=True)], np.intp
    )


def _centroid(X: Any, weights: Array, metric: Metric) -> Array:
    """Places are averaged in space, since the mean of 179 and -179 degrees is not 0."""
    if not metric.scale.radius:
        return X.T @ weights / weights.sum()
    places = as_rows(X).take(np.arange(X.shape[0]))
    (centre,) = off_sphere(weights[None] @ on_sphere(places, metric.name), metric.name)
    turn = 360 if metric.name == "haversine_km" else 2 * np.pi
    if places[:, 1].max() > turn / 2:  # these longitudes run from zero to a full turn
        centre[1] %= turn
    return centre
