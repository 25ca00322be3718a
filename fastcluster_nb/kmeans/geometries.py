"""What each `metric` means to k-means, whose kernels know only squared Euclidean distance."""

from typing import Any

import numpy as np

from ..geometry.data.rows import Rows
from ..geometry.distance.pairwise import ROOT, all_distances
from ..inputs.chunking import read_rows
from ..inputs.validation import as_rows, unit_rows
from ..runtime.arrays import Array
from ..runtime.threads import Team


class Geometry:
    """Euclidean space, in which nothing needs translating. In a `spherical` one, centres have length one."""

    spherical = False

    def rows(self, X: Any, team: Team, name: str = "X") -> Rows:
        """Return a checked matrix as the points that are clustered."""
        return as_rows(X)

    def read(self, block: Any, team: Team, first: int) -> Any:
        """The same, for one unchecked chunk."""
        return self.rows(read_rows(block, team, first).values, team, f"X[{first}:]")

    def distances(self, X: Rows, centres: Array, dtype: np.dtype, team: Team) -> Array:
        return all_distances(X, centres, team, ROOT, dtype)

    def inertia(self, sse: float) -> float:
        return sse


class Directions(Geometry):
    """Between unit vectors, the cosine distance is half the squared distance."""

    spherical = True

    def rows(self, X: Any, team: Team, name: str = "X") -> Rows:
        return unit_rows(as_rows(X), team, name)

    def distances(self, X: Rows, centres: Array, dtype: np.dtype, team: Team) -> Array:
        return all_distances(X, centres, team, 0.5, dtype)

    def inertia(self, sse: float) -> float:
        return sse / 2


EUCLIDEAN = Geometry()
GEOMETRIES = {"euclidean": EUCLIDEAN, "cosine": Directions()}
