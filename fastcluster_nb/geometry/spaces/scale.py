"""Between the distances that users see and the *reduced* ones that kernels compare.

A reduced distance has the same order but lacks the last, costly step, such as a root.
"""

from typing import Any

import numpy as np

from ..distance.norms import Norm, expanded, reduced

#: Unit vectors are rounded, so a chord between two of them may be off by this much, and by this share.
CHORD_ERROR, CHORD_SHARE = 2.0**-50, 2.0**-49


class Scale:
    """Distances that are compared as they are."""

    #: Whether distances are a multiple of squared Euclidean ones.
    is_square = False
    #: The sphere's radius, if distances are arcs.
    radius: float | None = None

    def reduce(self, distances: Any) -> Any:
        return distances

    def expand(self, values: Any) -> Any:
        """Invert `reduce`, to within rounding."""
        return values

    def reach(self, radius: Any) -> Any:
        """Return the greatest reduced distance that counts as within `radius`."""
        return self.reduce(radius)


class Squares(Scale):
    is_square = True


class Roots(Scale):
    def __init__(self, norm: Norm) -> None:
        self._norm = norm

    def reduce(self, distances: Any) -> Any:
        with np.errstate(over="ignore"):
            return reduced(self._norm, np.float64(distances))

    def expand(self, values: Any) -> Any:
        return expanded(self._norm, values)


class _Chords(Scale):
    """Squared distances between unit vectors. A radius gets a margin, so a true tie stays inside."""

    def reach(self, radius: Any) -> Any:
        with np.errstate(over="ignore"):
            return (np.sqrt(self.reduce(radius)) * (1 + CHORD_SHARE) + CHORD_ERROR) ** 2


class Cosines(_Chords):
    is_square = True

    def reduce(self, distances: Any) -> Any:
        return 2 * distances

    def expand(self, values: Any) -> Any:
        return values / 2


class Arcs(_Chords):
    radius: float

    def __init__(self, radius: float) -> None:
        self.radius = radius

    def reduce(self, distances: Any) -> Any:
        return 4 * np.sin(np.minimum(distances / (2 * self.radius), np.pi / 2)) ** 2

    def expand(self, values: Any) -> Any:
        return 2 * self.radius * np.arcsin(np.minimum(np.sqrt(values) / 2, 1))
