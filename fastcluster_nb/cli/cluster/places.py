"""Turning latitudes and longitudes into x, y and z, for the methods that need straight distances."""

from collections.abc import Sequence

import numpy as np

from ...inputs.metrics import EARTH_RADIUS_KM, unit_vectors
from ...runtime.arrays import Array, row_blocks
from ..blocks import map_rows

#: The columns of a latitude and its longitude.
Place = tuple[int, int]


def in_space(degrees: Array) -> Array:
    """Turn latitudes and longitudes into x, y and z in km, which have no seam at the date line."""
    return EARTH_RADIUS_KM * unit_vectors(*np.radians(degrees, dtype=np.float64).T)


def in_degrees(X: Array, pair: Place) -> bool:
    return all((np.abs(X[rows][:, pair]) <= (90, 360)).all() for rows in row_blocks(*X.shape))


def unfold(X: Array, names: list[str], places: Sequence[Place]) -> tuple[Array, list[str]]:
    """Replace each place by three axes in km, after the other columns. Return them with their names."""
    if not places:
        return X, names
    others = [at for at in range(len(names)) if not any(at in place for place in places)]

    def unfolded(rows: Array) -> Array:
        return np.hstack([rows[:, others], *(in_space(rows[:, place]) for place in places)])

    axes = [f"{axis} km of {names[lat]} and {names[lon]}" for lat, lon in places for axis in "xyz"]
    return map_rows(unfolded, X), [names[at] for at in others] + axes
