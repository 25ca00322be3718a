"""Mahalanobis and standardised distances, which are Euclidean after a linear map of the rows."""

from typing import Any, NamedTuple

import numpy as np

from ...runtime.arrays import Array
from ...runtime.sorting import take_rows
from ...runtime.threads import Team
from ..data.rows import dense_rows
from ..distance.norms import Euclidean
from ..distance.pairwise import all_distances
from ..distance.tiles import Product
from .dense import DenseSpace
from .scale import Roots


class Whitening(NamedTuple):
    """Row x becomes `factor @ (x - origin)`, where a factor of one dimension stands for a diagonal."""

    origin: Array
    factor: Array

    def __call__(self, X: Array, team: Team) -> Array:
        """Our own products give equal rows equal bits, which BLAS does not promise."""
        if self.factor.ndim == 1:
            return np.asarray((X - self.origin) * self.factor)
        return all_distances(dense_rows(X - self.origin), self.factor, team, 1.0, term=Product())


class WhitenedSpace(DenseSpace):
    def __init__(self, rows: Array, whitening: Whitening) -> None:
        super().__init__(dense_rows(rows), Euclidean(), Roots(Euclidean()))
        self.whitening = whitening

    def subset(self, rows: Array, team: Team) -> "WhitenedSpace":
        return WhitenedSpace(take_rows(self.rows.values, rows, team), self.whitening)


def whitening_for(name: Any, params: dict[str, Any], X: Array) -> Whitening | None:
    """Return None for any other metric, and for parameters that are not positive definite."""
    key = {"seuclidean": "V", "mahalanobis": "VI"}.get(name) if isinstance(name, str) else None
    if params.keys() != {key}:
        return None
    given = np.asarray(params[str(key)], np.float64)
    if not np.isfinite(given).all():
        return None
    if key == "V":
        if given.shape != X.shape[1:] or (given <= 0).any():
            return None
        factor: Array = given**-0.5
    else:
        try:
            factor = np.linalg.cholesky(given / 2 + given.T / 2).T.copy()
        except np.linalg.LinAlgError:
            return None
    return Whitening(np.array(np.median(X, axis=0), np.float64), factor)
