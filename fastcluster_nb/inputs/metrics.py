"""From a metric's name and a checked matrix to the `Space` that the algorithms work in."""

import math
import warnings
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import PAIRWISE_BOOLEAN_FUNCTIONS, pairwise_distances

from ..geometry.data.magnitude import largest_magnitude
from ..geometry.data.rows import DenseRows, Rows, SparseRows, dense_rows
from ..geometry.distance.formulas import BOOLEAN_METRICS, by_formula, by_sparse_counts
from ..geometry.distance.norms import Minkowski, Norm, norm_of
from ..geometry.distance.pairwise import row_norms
from ..geometry.spaces.dense import DenseSpace, with_zeros
from ..geometry.spaces.given import FormulaSpace, MatrixSpace
from ..geometry.spaces.scale import Arcs, Cosines, Roots, Scale, Squares
from ..geometry.spaces.space import Space
from ..geometry.spaces.sparse import SparseSpace, sparse_space
from ..geometry.spaces.whitened import WhitenedSpace, whitening_for
from ..runtime.arrays import Array, read_only, row_blocks
from ..runtime.sampling import spread_rows
from ..runtime.threads import Team
from .sklearn_private import VALID_METRICS, Interval, StrOptions
from .validation import LARGEST, as_rows, check_compact, check_magnitude, check_matrix

EARTH_RADIUS_KM = 6371.0
#: Sparse data are searched as dense when that takes at most this many times their values, or columns.
DENSE_ENOUGH, FEW_COLUMNS = 8, 16
#: Dense searches are faster even at this many times the values, so small data afford that.
FASTER_DENSE, SMALL_VALUES = 64, 2**25
#: Values that a formula takes at a time, since it may need them dense.
DENSE_VALUES = 2**21
#: Powers of differences stay within this factor of one, which leaves room to add them up.
POWER_RANGE = 1e250
#: The square of a shorter row has lost digits to underflow, and the row counts as zero.
LEAST_NORM = 1e-150
#: An angle at its limit may pass it by a rounding of float32.
ANGLE_MARGIN = 1 + 1e-6
#: A precomputed distance may be this many epsilons of float32 below zero, as `1 - cosine_similarity` is.
ROUNDED_BELOW_ZERO = 16
#: Rows on which a function is tried both ways round, and the share by which its answers may differ.
TRIED_ROWS, SYMMETRY_SHARE = 24, 1e-6

_POWERS = {
    **dict.fromkeys(["euclidean", "l2", "sqeuclidean"], 2.0),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    "chebyshev": math.inf,
}
_ANGLES = {"haversine": 1.0, "haversine_km": EARTH_RADIUS_KM}
_DIRECTIONS = ("cosine", "correlation")

_NAMES = {*VALID_METRICS, "jensenshannon", "haversine_km", "precomputed"}

METRIC = [StrOptions(_NAMES), callable, DistanceMetric]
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
        if not isinstance(self.params.get("p", 2), Real):
            raise TypeError(f"p in metric_params must be a number, not {type(self.params['p'])}.")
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
        #: What kernels measure, or None where only a formula can.
        self.norm = norm_of(power) if power and self.params.keys() <= {"p"} else None
        self.scale = _scale_of(name, self.norm)

    def check(self, X: Any, team: Team, recall: float, **context: Any) -> Any:
        """Check a matrix that is only to be searched. For an approximate search it may stay compact."""
        is_euclidean = self.norm and self.norm.p == 2 and self.name != "correlation"
        return (check_compact if is_euclidean and recall < 1 else check_matrix)(X, team, **context)

    def embed(
        self,
        X: Any,
        team: Team,
        name: str = "X",
        like: Space | None = None,
        missing: float = np.inf,
    ) -> Space:
        """Return the space of a checked matrix, which is to be measured against `like`, if given.

        `missing` is the distance of the pairs that a sparse precomputed matrix does not store.
        """
        if self.name == "precomputed":
            return MatrixSpace(as_rows(X), missing=missing)
        given_sparse = not isinstance(X, np.ndarray)
        if like is None:
            sparse = given_sparse and not self._wants_dense(X)
        elif isinstance(like, FormulaSpace):
            sparse = not isinstance(like.X, np.ndarray)
        else:
            sparse = isinstance(like, SparseSpace)
        if sparse != given_sparse:
            X = scipy.sparse.csr_array(X) if sparse else X.toarray()
        if self.norm is None:
            return self._without_norm(X, team, name, like)
        rows, is_cosine = self._rows_under_norm(X, self.norm, team, name), self.name == "cosine"
        if isinstance(rows, SparseRows):
            assert like is None or isinstance(like, SparseSpace)
            return sparse_space(rows, self.norm, self.scale, is_cosine, like)
        dense = DenseSpace(rows, self.norm, self.scale)
        return with_zeros(dense) if is_cosine else dense

    def fitted_to(self, X: Any) -> "Metric":
        """Return the metric with the parameters that come from the data, so that no subset changes them."""
        params = dict(self.params)
        if self.name == "seuclidean" and "V" not in params:
            params["V"] = np.var(_plain(X, self.name), axis=0, ddof=1)
        if self.name == "mahalanobis" and "VI" not in params:
            params["VI"] = np.linalg.inv(np.atleast_2d(np.cov(_plain(X, self.name).T))).T
        if self.name == "mahalanobis" and np.shape(params["VI"]) != (X.shape[1],) * 2:
            raise ValueError(  # SciPy would read past its end
                f"VI must have shape {(X.shape[1],) * 2}, not {np.shape(params['VI'])}."
            )
        return self if len(params) == len(self.params) else Metric(self.name, None, params)

    def _without_norm(self, X: Any, team: Team, name: str, like: Space | None) -> Space:
        if isinstance(like, FormulaSpace):
            return FormulaSpace(X, like.formula, self.name, callable(self.name))
        fitted, whitening = self, like.whitening if isinstance(like, WhitenedSpace) else None
        if like is None:
            fitted = self.fitted_to(X)
            whitening = (
                whitening_for(self.name, fitted.params, X) if isinstance(X, np.ndarray) else None
            )
        if whitening:
            with np.errstate(over="ignore"):
                rows = whitening(X, team)
            check_magnitude(
                largest_magnitude(rows, team), f"{name}, once standardised,", like is None
            )
            return WhitenedSpace(rows, whitening)
        space = FormulaSpace(X, fitted._formula, self.name, callable(self.name))
        if callable(self.name):
            _check_symmetric(space, team)
        return space

    def _wants_dense(self, X: Any) -> bool:
        size = math.prod(X.shape)
        growth = DENSE_ENOUGH if size > SMALL_VALUES else FASTER_DENSE
        small = X.shape[1] <= FEW_COLUMNS or size <= growth * X.nnz
        return (small and not callable(self.name)) or self.name in (*_ANGLES, "correlation")

    def _rows_under_norm(self, X: Any, norm: Norm, team: Team, name: str) -> Rows:
        if self.name in _ANGLES:
            return dense_rows(on_sphere(X, self.name))
        if self.name == "correlation":
            return _centred_directions(X, team, name)
        if self.name == "cosine":
            if scipy.sparse.issparse(X) and not X.data.all():  # a zero row must be an empty one
                X = X.copy()
                X.eliminate_zeros()
            return directions(as_rows(X), team)
        if math.log(max(X.shape[1], 2)) > norm.p * math.log(LARGEST):
            raise ValueError(
                f"p={norm.p:g} is so small that distances could leave the range of float64."
            )
        rows = as_rows(X)
        if isinstance(norm, Minkowski) and norm.p > 2:
            size = largest_magnitude(rows.values, team)
            if size and abs(math.log(2 * size)) * norm.p > math.log(POWER_RANGE):
                raise ValueError(
                    f"{size:.3g} to the power p={norm.p:g} leaves the range of float64. "
                    "Rescale the data, or use metric='chebyshev'."
                )
        return rows

    def _formula(self, X: Any, Y: Any, team: Team) -> Array:
        if scipy.sparse.issparse(X) and self.name in BOOLEAN_METRICS and not self.params:
            return by_sparse_counts(self.name, X, Y)
        block = np.empty((X.shape[0], Y.shape[0]))
        for down in row_blocks(X.shape[0], X.shape[1], DENSE_VALUES):
            asking = _plain(X[down], self.name)
            for across in row_blocks(Y.shape[0], Y.shape[1], DENSE_VALUES):
                block[down, across] = self._between(asking, _plain(Y[across], self.name), team)
        return block

    def _between(self, X: Any, Y: Any, team: Team) -> Array:
        if isinstance(self.name, DistanceMetric):
            return np.asarray(self.name.pairwise(X, Y))
        found = by_formula(self.name, self.params, X, Y, team)
        fallback = cdist if self.name == "jensenshannon" else pairwise_distances
        return np.asarray(
            fallback(X, Y, metric=self.name, **self.params) if found is None else found
        )


def _scale_of(name: Any, norm: Norm | None) -> Scale:
    if norm is None:
        return Scale()
    if name in _ANGLES:
        return Arcs(_ANGLES[name])
    if name in _DIRECTIONS:
        return Cosines()
    return Squares() if name == "sqeuclidean" else Roots(norm)


def directions(X: Rows, team: Team) -> Rows:
    """Scale each row to length one. A zero row stays zero."""
    norms = row_norms(X, team)
    scales = np.divide(1, norms, out=np.zeros_like(norms), where=norms >= LEAST_NORM)
    if isinstance(X, SparseRows):
        return X._replace(values=read_only(X.values * scales.repeat(np.diff(X.starts))))
    return DenseRows(X.values, read_only(scales))


def _centred_directions(X: Array, team: Team, name: str) -> Rows:
    X = X - X[:, :1].astype(np.float64)  # a constant row becomes exactly zero
    rows = directions(dense_rows(X - X.mean(axis=1, keepdims=True)), team)
    assert isinstance(rows, DenseRows)
    if not rows.scales.all():
        raise ValueError(
            f"Row {rows.scales.argmin()} of {name} is constant: less its mean it has zero norm, and so "
            "no correlation with any other. Remove such rows."
        )
    return rows


def _check_symmetric(space: FormulaSpace, team: Team) -> None:
    rows = spread_rows(space.count, TRIED_ROWS)
    tried = space.measure(rows, space, rows, team)
    rounding = SYMMETRY_SHARE * np.abs(tried).max(where=np.isfinite(tried), initial=0)
    if (differ := ~np.isclose(tried, tried.T, SYMMETRY_SHARE, rounding)).any():
        i, j = np.argwhere(differ)[0]
        raise ValueError(
            f"The metric must be symmetric, but it gives {tried[i, j]:g} from row {rows[i]} to row "
            f"{rows[j]}, and {tried[j, i]:g} the other way. Average the two directions, or pass the "
            "matrix of distances with metric='precomputed'."
        )


def _plain(X: Any, name: Any) -> Any:
    """Return rows in a form in which scikit-learn computes this metric."""
    if scipy.sparse.issparse(X):
        if callable(name):
            return X
        X = X.toarray()
    return np.asarray(X, bool if name in PAIRWISE_BOOLEAN_FUNCTIONS else np.float64)


def off_sphere(points: Array, name: str) -> Array:
    """Invert `on_sphere`, for points at any distance from the centre."""
    x, y, z = points.T
    angles = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
    return np.degrees(angles) if name == "haversine_km" else angles


def on_sphere(X: Array, name: str) -> Array:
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
    return unit_vectors(latitude, longitude)


def unit_vectors(latitude: Array, longitude: Array) -> Array:
    """Turn radians into points on the unit sphere."""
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
    if values.size and (least := values.min()) < 0:
        # Similarities are often taken in float32 and then widened.
        size = min(values.max(where=values < np.inf, initial=0), 1)
        if -least > ROUNDED_BELOW_ZERO * np.finfo(np.float32).eps * size:
            raise ValueError(
                f"Negative values in data passed to precomputed distance matrix, down to {least:g}."
            )
