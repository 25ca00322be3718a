"""Places as points in space."""

import numpy as np

from ...inputs.metrics import EARTH_RADIUS_KM
from ...runtime.arrays import Array


def in_space(degrees: Array) -> Array:
    """Turn latitudes and longitudes into x, y and z in km, which have no seam at the date line."""
    latitude, longitude = np.radians(degrees, dtype=np.float64).T
    across = np.cos(latitude)
    directions = [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    return EARTH_RADIUS_KM * np.column_stack(directions)
