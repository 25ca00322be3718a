"""From a metric's name to what kernels search: rows under a norm, or else blocks of distances."""

import math
import warnings
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS, pairwise_distances

from ..geometry.data.magnitude import largest_magnitude
from ..geometry.data.rows import DenseRows, SparseRows, dense_rows
from ..geometry.distance.formulas import by_formula
from ..geometry.distance.norms import Minkowski, expanded, norm_of, reduced
from ..geometry.distance.pairwise import Blocks, all_distances
from ..runtime.arrays import Array
from ..runtime.threads import Team
from .sklearn_private import VALID_METRICS, Interval, StrOptions
from .validation import LARGEST, as_rows, unit_rows

EARTH_RADIUS_KM = 6371.0
#: Distances in one block of the fallback, and the fewest rows that repay a call.
BLOCK_VALUES, LEAST_BLOCK_ROWS = 2**21, 8
#: Sparse data are searched as dense when that takes at most this many times their values, or columns.
DENSE_ENOUGH, FEW_COLUMNS = 8, 16
#: Dense searches are faster even at this many times the values, so small data afford that.
FASTER_DENSE, SMALL_VALUES = 64, 2**25
#: Unit vectors are rounded, so a radius among them gets this margin: a true tie stays inside.
ON_THE_EDGE = 1 + 2.0**-48
#: Powers of differences stay within this factor of one, which leaves room to add them up.
POWER_RANGE = 1e250
#: An angle at its limit may pass it by a rounding of float32.
ANGLE_MARGIN = 1 + 1e-6

_POWERS = {
    **dict.fromkeys(["euclidean", "l2", "sqeuclidean"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    "chebyshev": math.inf,
}
_ANGLES = {"haversine": 1.0, "haversine_km": EARTH_RADIUS_KM}
_DIRECTIONS = ("cosine", "correlation")

_NAMES = {*VALID_METRICS, "jensenshannon", "haversine_km", "precomputed"} - {"nan_euclidean"}

METRIC = [StrOptions(_NAMES), callable]
POWER = [Interval(Real, 0, None, closed="right"), None]


class Metric:
    """A metric by name or a callable, with its parameters.

    Cosine, correlation and the haversines have the order of Euclidean distance on unit vectors.
    """

    def __init__(
        self, name: Any, p: float | None = None, params: dict[str, Any] | None = None
    ) -> None:
        self.name = name
        self.params = {key: value for key, value in (params or {}).items() if value is not None}
        if isinstance(name, str) and name not in _NAMES:
            raise ValueError(
                f"Unknown Distance Metric: {name}. Choose from {', '.join(sorted(_NAMES))}."
            )
        if p is not None and self.params.get("p", p) != p:
            warnings.warn(
                "Parameter p is found in metric_params. The corresponding parameter from __init__ is "
                "ignored.",
                SyntaxWarning,
                stacklevel=4,
            )
        power = None
        if name == "minkowski":
            power = self.params.setdefault("p", 2 if p is None else p)
            if not power > 0:
                raise ValueError(f"p must be greater than 0 for the Minkowski metric, not {power}.")
        elif isinstance(name, str):
            power = 2.0 if name in _ANGLES or name in _DIRECTIONS else _POWERS.get(name)
        #: The sphere's radius for the haversines, and whether distances are multiples of squares.
        self.radius = _ANGLES.get(name) if isinstance(name, str) else None
        self.is_square = name in ("sqeuclidean", *_DIRECTIONS)
        #: What kernels measure, or None where only the fallback can.
        self.norm = norm_of(power) if power and self.params.keys() <= {"p"} else None

    def embed(self, X: Any, team: Team, name: str = "X", like: Any = None) -> Any:
        """Return a checked matrix as `Rows` under `norm`, or as a matrix for the fallback.

        The result is sparse if `like` is, which is another result that it will be measured against.
        """
        sparse = scipy.sparse.issparse(X)
        if self.name == "precomputed":
            return X
        if like is not None:
            sparse = isinstance(like, SparseRows) or scipy.sparse.issparse(like)
        elif sparse:
            sparse = not self._wants_dense(X)
        if sparse != scipy.sparse.issparse(X):
            X = scipy.sparse.csr_array(X) if sparse else X.toarray()
        if self.norm is None or (sparse and self.norm.p != 2):
            return X
        if self.radius:
            return dense_rows(_on_sphere(X, self.name))
        if self.name == "correlation":
            X = X - X[:, :1].astype(np.float64)  # a constant row becomes exactly zero
            X = X - X.mean(axis=1, keepdims=True)
            return unit_rows(dense_rows(X), team, f"{name}, less its mean,")
        if self.name == "cosine":
            return unit_rows(as_rows(X), team, name)
        if math.log(max(X.shape[1], 2)) > self.norm.p * math.log(LARGEST):
            raise ValueError(
                f"p={self.norm.p:g} is so small that distances could leave the range of float64."
            )
        if isinstance(self.norm, Minkowski) and self.norm.p > 2:
            self._check_power(largest_magnitude(X, team))
        return as_rows(X)

    def _wants_dense(self, X: Any) -> bool:
        size = math.prod(X.shape)
        growth = DENSE_ENOUGH if size > SMALL_VALUES else FASTER_DENSE
        small = X.shape[1] <= FEW_COLUMNS or size <= growth * X.nnz
        return small or bool(self.radius) or self.name == "correlation"

    def _check_power(self, size: float) -> None:
        assert self.norm is not None
        if size and abs(math.log(2 * size)) * self.norm.p > math.log(POWER_RANGE):
            raise ValueError(
                f"{size:.3g} to the power p={self.norm.p:g} leaves the range of float64. "
                "Rescale the data, or use metric='chebyshev'."
            )

    def reduce(self, distances: Any) -> Any:
        """Turn distances into the values that kernels compare."""
        assert self.norm is not None
        if self.radius:
            half = np.minimum(distances / (2 * self.radius), np.pi / 2)
            return 4 * ON_THE_EDGE * np.sin(half) ** 2
        if self.name in _DIRECTIONS:
            return 2 * ON_THE_EDGE * distances
        if self.name == "sqeuclidean":
            return distances
        with np.errstate(over="ignore"):
            return reduced(self.norm, np.float64(distances))

    def expand(self, values: Array) -> Array:
        """Invert `reduce`, to within rounding."""
        assert self.norm is not None
        if self.radius:
            return 2 * self.radius * np.arcsin(np.minimum(np.sqrt(values) / 2, 1))
        if self.name in _DIRECTIONS:
            return values / 2
        return values if self.name == "sqeuclidean" else expanded(self.norm, values)

    def learn_scales(self, X: Any) -> None:
        """Fill in the parameters that come from the data, once: no later subset may change them."""
        if self.name == "seuclidean" and "V" not in self.params:
            self.params["V"] = np.var(_plain(X, self.name), axis=0, ddof=1)
        if self.name == "mahalanobis" and "VI" not in self.params:
            self.params["VI"] = np.linalg.inv(np.atleast_2d(np.cov(_plain(X, self.name).T))).T
        if self.name == "mahalanobis" and np.shape(self.params["VI"]) != (X.shape[1],) * 2:
            raise ValueError(  # SciPy would read past its end
                f"VI must have shape {(X.shape[1],) * 2}, not {np.shape(self.params['VI'])}."
            )

    def paired(self, X: Any, pairs: Array, team: Team) -> Array:
        """Return the distance within each pair of rows of a checked matrix."""
        if self.name == "precomputed":
            return np.asarray(X[pairs[:, 0], pairs[:, 1]], np.float64)
        data, distances = self.embed(X, team), np.empty(len(pairs))
        if isinstance(data, DenseRows) and self.norm:
            step = 1 + BLOCK_VALUES // data.shape[1]
            for at in range(0, len(pairs), step):
                gaps = data.take(pairs[at : at + step, 0]) - data.take(pairs[at : at + step, 1])
                lengths = np.linalg.norm(gaps, self.norm.p, axis=1)
                distances[at : at + step] = self.expand(reduced(self.norm, lengths))
            return distances
        blocks, order = self.blocks(data, data, team), pairs[:, 0].argsort()
        for group in np.split(order, 1 + np.flatnonzero(np.diff(pairs[order, 0]))):
            distances[group] = next(blocks(pairs[group[:1], 0], pairs[group, 1]))[1][0]
        return distances

    def blocks(
        self,
        queries: Any,
        data: Any,
        team: Team,
        missing: float = math.inf,
        reduce_sparse: bool = False,
    ) -> Blocks:
        """Return the one fallback: true distances between embedded rows, a block at a time.

        With `reduce_sparse`, `SparseRows` give reduced ones, so that ties fall as for dense rows.
        """
        self.learn_scales(data)
        params, name = self.params, self.name

        def pairwise(X: Any, Y: Any) -> Any:
            found = by_formula(name, params, X, Y, team)
            fallback = cdist if name == "jensenshannon" else pairwise_distances
            return fallback(X, Y, metric=name, **params) if found is None else found

        def measure(rows: Array, columns: Array) -> Array:
            if name == "precomputed":
                own = rows if queries is data else None
                return _filled(queries[rows], own, missing)[:, columns]
            if isinstance(data, DenseRows):
                some = dense_rows(queries.take(rows))
                values = all_distances(some, data.take(columns), team, 1.0, term=self.norm)
                return self.expand(values)
            if isinstance(data, SparseRows):
                squares = all_distances(data, queries.take(rows), team, times=1.0)[columns].T
                return squares if reduce_sparse else self.expand(squares)
            step = max(1, BLOCK_VALUES // data.shape[1])
            parts = (data[columns[at : at + step]] for at in range(0, len(columns), step))
            asking = _plain(queries[rows], name)
            pieces = [pairwise(asking, _plain(part, name)) for part in parts]
            return np.asarray(pieces[0] if len(pieces) == 1 else np.hstack(pieces))

        def blocks(rows: Array, columns: Array) -> Iterator[tuple[Array, Array]]:
            size = max(LEAST_BLOCK_ROWS, BLOCK_VALUES // max(data.shape[0], queries.shape[1]))
            places = np.full(data.shape[0], -1)
            places[columns] = np.arange(len(columns))
            for start in range(0, len(rows) if len(columns) else 0, size):
                some = rows[start : start + size]
                block = measure(some, columns)
                if (
                    queries is data and name != "precomputed"
                ):  # some metrics make 0 / 0 of a zero row
                    own = places[some]
                    block[own >= 0, own[own >= 0]] = 0
                if np.isnan(block.min()):
                    raise ValueError(f"The metric {name!r} gave NaN for some pair of rows.")
                yield some, block

        return blocks


def _plain(X: Any, name: Any) -> Any:
    """Return rows in a form in which scikit-learn computes this metric."""
    if scipy.sparse.issparse(X):
        if callable(name) or _POWERS.get(name) == 1:
            return X
        X = X.toarray()
    return np.asarray(X, bool if name in PAIRWISE_BOOLEAN_FUNCTIONS else np.float64)


def _filled(block: Any, own: Array | None, missing: float) -> Array:
    """Densify precomputed distances: those not stored are `missing`, but a row's `own` is zero."""
    if not scipy.sparse.issparse(block):
        return np.asarray(block)
    dense, stored = np.full(block.shape, missing), block.tocoo()
    if own is not None:
        dense[np.arange(len(own)), own] = 0
    dense[stored.row, stored.col] = stored.data
    return dense


def _on_sphere(X: Array, name: str) -> Array:
    if X.shape[1] != 2:
        raise ValueError(
            f"Haversine distance only valid in 2 dimensions, latitude and longitude; got {X.shape[1]}."
        )
    to_radians = np.pi / 180 if name == "haversine_km" else 1
    latitude, longitude = np.array(X.T, np.float64, order="C") * to_radians
    if max(4 * np.abs(latitude).max(), np.abs(longitude).max()) > 2 * np.pi * ANGLE_MARGIN:
        raise ValueError(
            "metric='haversine_km' takes latitude within ±90 and then longitude within ±360 degrees."
            if name == "haversine_km"
            else "metric='haversine' takes latitude and then longitude in radians, and these are out of "
            "range. For degrees, use np.radians(X) or metric='haversine_km'."
        )
    across = np.cos(latitude)
    return np.column_stack(
        [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
    )


def check_precomputed(X: Any, square: bool) -> None:
    if square and X.shape[0] != X.shape[1]:
        raise ValueError(
            f"Precomputed matrix must be square. Input is a {X.shape[0]}x{X.shape[1]} matrix."
        )
    values = X.data if scipy.sparse.issparse(X) else X
    if values.size and values.min() < 0:
        raise ValueError("Negative values in data passed to precomputed distance matrix.")
