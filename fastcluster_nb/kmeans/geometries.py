"""What each `metric` means to k-means, whose kernels know only squared Euclidean distance."""

from typing import Any

import numpy as np

from ..geometry.data.rows import DenseRows, Rows, dense_rows
from ..geometry.distance.pairwise import ROOT, all_distances, row_norms
from ..geometry.spaces.scale import Arcs
from ..inputs.chunking import read_rows
from ..inputs.metrics import EARTH_RADIUS_KM, directions, off_sphere, on_sphere
from ..inputs.validation import as_rows, require_dense
from ..runtime.arrays import Array, row_blocks
from ..runtime.threads import Team
from .backends.backend import Backend
from .backends.clustering import Clustering


class Geometry:
    """Euclidean space, in which nothing needs translating."""

    #: Whether centres have length one.
    spherical = False
    #: Whether a row can be zero, and so as far from one centre as from any other.
    has_zero_rows = False
    #: Whether rows can be taken a chunk at a time.
    streams = True

    def rows(self, X: Any, team: Team) -> Rows:
        """Return a checked matrix as the points that are clustered."""
        return as_rows(X)

    def read(self, block: Any, team: Team, first: int) -> Any:
        """The same, for one unchecked chunk."""
        return self.rows(read_rows(block, team, first).values, team)

    def centres(self, reported: Array) -> Array:
        """Return `cluster_centers_` as points among the rows."""
        return reported

    def report(self, found: Clustering, backend: Backend, dtype: Any) -> tuple[Array, Clustering]:
        """Return `cluster_centers_`, and the clustering around exactly those."""
        return found.centres.astype(dtype), found

    def distances(self, X: Rows, centres: Array, dtype: np.dtype, team: Team) -> Array:
        return all_distances(X, centres, team, ROOT, dtype)

    def inertia(self, found: Clustering, weights: Array) -> float:
        return found.sse


class Directions(Geometry):
    """Between unit vectors, the cosine distance is half the squared distance.

    A zero row is at cosine distance one from every centre, which is twice what that rule gives.
    """

    spherical = has_zero_rows = True

    def rows(self, X: Any, team: Team) -> Rows:
        return directions(as_rows(X), team)

    def distances(self, X: Rows, centres: Array, dtype: np.dtype, team: Team) -> Array:
        distances = all_distances(X, centres, team, 0.5, dtype)
        distances[~has_direction(X, team)] = 1
        return distances

    def inertia(self, found: Clustering, weights: Array) -> float:
        return found.sse / 2


class Places(Geometry):
    """Latitudes and longitudes, as points on the unit sphere. The shorter chord has the shorter arc."""

    spherical, streams = True, False
    _ARCS = Arcs(EARTH_RADIUS_KM)

    def rows(self, X: Any, team: Team) -> Rows:
        require_dense(X, "metric='haversine_km'")
        return dense_rows(self.centres(X))

    def centres(self, reported: Array) -> Array:
        return on_sphere(reported, "haversine_km")

    def report(self, found: Clustering, backend: Backend, dtype: Any) -> tuple[Array, Clustering]:
        reported = off_sphere(found.centres, "haversine_km").astype(dtype)
        return reported, backend.around(self.centres(reported), found.iterations)

    def distances(self, X: Rows, centres: Array, dtype: np.dtype, team: Team) -> Array:
        assert isinstance(X, DenseRows)
        distances = np.empty((X.shape[0], len(centres)), dtype)
        for some in row_blocks(*distances.shape):
            squares = all_distances(X.between(some.start, some.stop), centres, team, 1.0)
            distances[some] = self._ARCS.expand(squares)
        return distances

    def inertia(self, found: Clustering, weights: Array) -> float:
        squares = self._ARCS.expand(found.squares) ** 2
        return float((squares * weights if weights.size else squares).sum())


def has_direction(X: Rows, team: Team) -> Array:
    """Tell the unit rows from the zero ones."""
    return np.asarray((X.scales if isinstance(X, DenseRows) else row_norms(X, team)) > 0)


EUCLIDEAN = Geometry()
GEOMETRIES = {"euclidean": EUCLIDEAN, "cosine": Directions(), "haversine_km": Places()}
