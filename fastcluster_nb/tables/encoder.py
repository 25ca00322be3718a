"""`TableEncoder`: from a table of numbers, categories, dates and gaps to rows, and back."""

import math
import warnings
from collections.abc import Sequence
from itertools import accumulate, pairwise
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..inputs.estimator import COUNT, N_JOBS, Estimator
from ..inputs.frames import (
    CELL_NS,
    QUANTITIES,
    Column,
    columns_of,
    is_frame,
    level_key,
    library_of,
    map_columns,
    new_frame,
)
from ..inputs.sklearn_private import StrOptions, check_feature_names_in, fit_context
from ..inputs.validation import as_float_matrix, check_matrix, require_dense, team_for
from ..runtime.arrays import Array, ceil_div
from ..runtime.memory import available_bytes, fits
from .encodings import Encoding, Indicators, Quantity, Ranks, encoding_from, is_skewed, log_unit
from .identifiers import doubt_about_text, refuse_free_text, refuse_numbering

MOST_CATEGORIES = 64
#: Every column writes to a block of rows in turn, so a block should stay in the cache.
BLOCK_ROWS = 8192


class TableEncoder(TransformerMixin, Estimator):
    """Turn a table of mixed columns into rows of numbers in which every column counts alike.

    Numbers, dates and durations are scaled. Booleans and ordered categories become their scaled ranks.
    Other categories and text get a feature for each level. Gaps are filled. Free text and identifiers
    are refused by name.

    Parameters
    ----------
    scale : {"zscore", "gower", "minmax", "none"}, default="zscore"
        With "zscore", the features of each column have a total variance of 1, however many they are.
        With "gower", the Manhattan distance between two encoded rows is Gower's distance. With "minmax",
        each column's extremes, and any two of its categories, lie at a Euclidean distance of 1. "none"
        does that for categories, and leaves numbers and ranks as they are.
    log : "auto" or list of str, optional
        Columns of amounts whose logarithm is scaled. "auto" picks those with a long right tail. The
        function is `log(1 + x / u)`, mirrored below zero, with a small value of the column for `u`.
    weights : dict, optional
        From the names of columns to weights, which are otherwise 1. A column of weight 2 counts as if
        it stood in the table twice. One of weight 0 is left out.
    categorical : list of str, optional
        Columns to take as categories whatever their type, such as numeric codes.
    ordered : dict, optional
        From the names of columns to their levels, lowest first. An ordered `Categorical` of pandas or an
        `Enum` of polars needs no entry.
    exclude : list of str, optional
        Columns to leave out. They need not be there in `transform`.
    max_categories : int or "auto", default="auto"
        Only so many of a column's most common levels get a feature. "auto" is 64, or all for "gower".
    dtype : {"float64", "float32"}, default="float64"
        The type of the encoded rows.
    n_jobs : int, optional
        The number of threads. None and -1 mean every usable core. The result does not depend on it.

    Attributes
    ----------
    kinds_ : dict
        From each encoded column to "number", "date", "duration", "boolean", "ordered" or "category".
    categories_ : dict
        From each column of the last three kinds to its levels.
    logged_ : list of str
        The columns whose logarithm is taken.
    output_indices_ : dict
        From each encoded column to the slice of the features that it becomes.
    n_features_in_ : int
        The number of columns in the fitted table.
    feature_names_in_ : ndarray of str
        Their names, if it was a frame. Those of an array are known as "x0", "x1" and so on.

    See Also
    --------
    Scaler : For numbers alone, also in files and Dask arrays.
    describe_clusters : What sets each cluster apart, in the table's own terms.
    save : Keep the encoder with its model.

    Notes
    -----
    Time is linear in the cells, and the memory is that of the result.

    A gap is a null, NaN or empty string. Among numbers it becomes the median. Among levels it becomes
    their average, so that it favours none. Gower's own formula skips gaps instead, so rows with gaps are
    at his distance only after this filling.

    A level that is too rare for a feature, or that `fit` never saw, is equally far from all the others;
    in an ordered column it is a gap. Under "zscore", a column of levels in which more than 95% of the rows
    agree keeps a variance below 1, so that the few others do not become outliers.

    References
    ----------
    J. C. Gower, "A general coefficient of similarity and some of its properties", Biometrics 27, 1971.

    Examples
    --------
    >>> import pandas as pd
    >>> from fastcluster_nb import KMeans, TableEncoder
    >>> table = pd.DataFrame({"age": [20, 24, None, 60, 64], "plan": ["free"] * 2 + ["pro"] * 3})
    >>> encoder = TableEncoder()
    >>> X = encoder.fit_transform(table)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'plan=free', 'plan=pro']
    >>> model = KMeans(2, init=X[[0, 4]]).fit(X)
    >>> encoder.inverse_transform(model.cluster_centers_).round()
        age  plan
    0  22.0  free
    1  55.0   pro
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "scale": [StrOptions({"zscore", "gower", "minmax", "none"})],
        "log": [StrOptions({"auto"}), "array-like", None],
        "weights": [dict, None],
        "categorical": ["array-like", None],
        "ordered": [dict, None],
        "exclude": ["array-like", None],
        "max_categories": [StrOptions({"auto"}), COUNT],
        "dtype": [StrOptions({"float64", "float32"})],
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        scale: str = "zscore",
        *,
        log: str | Sequence[str] | None = None,
        weights: dict[str, float] | None = None,
        categorical: Sequence[str] | None = None,
        ordered: dict[str, Sequence[Any]] | None = None,
        exclude: Sequence[str] | None = None,
        max_categories: int | str = "auto",
        dtype: str = "float64",
        n_jobs: int | None = None,
    ) -> None:
        self.scale = scale
        self.log = log
        self.weights = weights
        self.categorical = categorical
        self.ordered = ordered
        self.exclude = exclude
        self.max_categories = max_categories
        self.dtype = dtype
        self.n_jobs = n_jobs

    @fit_context(prefer_skip_nested_validation=True)
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns of a pandas, polars or pyarrow table, or of an array. `y` is ignored."""
        self._fit(X)
        return self

    @fit_context(prefer_skip_nested_validation=True)
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Learn the columns of `X` and encode its rows, reading it once. `y` is ignored."""
        return self._encode(self._fit(X))

    def transform(self, X: Any) -> Array:
        """Encode the rows of `X`. A frame's columns are found by name, and any others are ignored."""
        check_is_fitted(self, "n_features_in_")
        columns = self._columns(X)
        if not (is_frame(X) and self._library):
            columns = self._by_position(list(columns.values()))
        if missing := [name for name in self._encodings if name not in columns]:
            raise ValueError(f"X lacks these fitted columns: {', '.join(map(repr, missing))}.")
        return self._encode(columns)

    def inverse_transform(self, X: Any) -> Any:
        """Return encoded rows, such as `cluster_centers_`, as a table of the kind that was fitted.

        A centre gets its most common category, and the nearest of ordered levels. For a logged column it
        is a typical amount, like the geometric mean. A level without a feature comes back as a gap.
        """
        X = check_matrix(X, team_for(self.n_jobs), reset=False)
        require_dense(X, self)
        if X.shape[1] != (width := len(self.get_feature_names_out())):
            raise ValueError(f"X has {X.shape[1]} features, but TableEncoder makes {width}.")
        table = {
            name: self._encoding(name).decode(X[:, features].astype(np.float64))
            for name, features in self.output_indices_.items()
        }
        if self._library:
            return new_frame(table, self._library)
        return np.column_stack(list(table.values())).astype(np.float64)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the features: "age" for a column that stays one, and "plan=pro" for a level."""
        check_is_fitted(self, "n_features_in_")
        given = dict(zip(self._names, check_feature_names_in(self, input_features), strict=True))
        names = (self._encoding(name).names(given[name]) for name in self._encodings)
        return np.array([name for group in names for name in group], object)

    @property
    def kinds_(self) -> dict[str, str]:
        return {name: each["kind"] for name, each in self._encodings.items()}

    @property
    def categories_(self) -> dict[str, list[Any]]:
        return {
            name: [level for level in each["levels"] if level is not None]
            for name, each in self._encodings.items()
            if "levels" in each
        }

    @property
    def logged_(self) -> list[str]:
        return [name for name, each in self._encodings.items() if each.get("unit")]

    @property
    def output_indices_(self) -> dict[str, slice]:
        widths = (
            len(each["shares"]) if "shares" in each else 1 for each in self._encodings.values()
        )
        edges = pairwise(accumulate(widths, initial=0))
        return {name: slice(*ends) for name, ends in zip(self._encodings, edges, strict=True)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _encoding(self, name: str) -> Encoding:
        return encoding_from(self._encodings[name])

    def _columns(self, X: Any) -> dict[str, Column]:
        if not is_frame(X):
            require_dense(X := as_float_matrix(X), self)
        return columns_of(X)

    def _by_position(self, columns: list[Column]) -> dict[str, Column]:
        if len(columns) != self.n_features_in_:
            raise ValueError(
                f"X has {len(columns)} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input."
            )
        for column, name in zip(columns, self._names, strict=True):
            column.name = name
        return {column.name: column for column in columns}

    def _fit(self, X: Any) -> dict[str, Column]:
        columns = self._columns(X)
        self._check_names(columns)
        weights = self._weights(columns)
        used = [columns[name] for name in weights]
        found = dict(
            zip(weights, map_columns(self._learn, used, team_for(self.n_jobs)), strict=True)
        )
        encodings = {name: each for name, each in found.items() if each is not None}
        if not encodings:
            raise ValueError("No column is left to encode: all are excluded, or hold only gaps.")
        if empty := [name for name in found if name not in encodings]:
            warnings.warn(f"These columns hold only gaps, and are left out: {empty}.", stacklevel=4)
        for name, each in encodings.items():
            is_guessed = each.kind == "category" and name not in self._named_by("categorical")
            if is_guessed and (doubt := doubt_about_text(columns[name])):
                warnings.warn(doubt, stacklevel=4)
        total = sum(weights[name] for name in encodings)
        for name, each in encodings.items():
            each.factor *= weights[name] / total if self.scale == "gower" else weights[name] ** 0.5
        self._encodings = {name: vars(each) for name, each in encodings.items()}
        self._names, self.n_features_in_ = list(columns), len(columns)
        self._library = library_of(X) if is_frame(X) else None
        self.__dict__.pop("feature_names_in_", None)
        if self._library:
            self.feature_names_in_ = np.array(self._names, object)
        return columns

    def _named_by(self, parameter: str) -> dict[str, Any]:
        """Return the columns that a parameter names, each with its value if it gives one."""
        given = getattr(self, parameter)
        if isinstance(given, dict):
            return {str(name): value for name, value in given.items()}
        return {} if given is None or isinstance(given, str) else dict.fromkeys(map(str, given))

    def _check_names(self, columns: dict[str, Column]) -> None:
        for parameter in "log", "weights", "categorical", "ordered", "exclude":
            if unknown := [name for name in self._named_by(parameter) if name not in columns]:
                raise ValueError(f"`{parameter}` names {unknown[0]!r}, which is not a column of X.")
        for name, levels in self._named_by("ordered").items():
            if isinstance(levels, str) or len(set(map(level_key, levels))) != len(levels):
                raise ValueError(f"The ordered levels of {name!r} must be a list without repeats.")

    def _weights(self, columns: dict[str, Column]) -> dict[str, float]:
        """Return the weight of each column that has one above zero."""
        given = self._named_by("weights") | dict.fromkeys(self._named_by("exclude"), 0)
        for name, weight in given.items():
            if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
                raise ValueError(f"The weight of {name!r} must be zero or more, not {weight!r}.")
        return {name: float(weight) for name in columns if (weight := given.get(name, 1))}

    def _learn(self, column: Column) -> Encoding | None:
        """Return None for a column that holds only gaps."""
        name, order = column.name, self._named_by("ordered").get(column.name)
        declared, logged = name in self._named_by("categorical"), name in self._named_by("log")
        kind = "ordered" if order is not None else "category" if declared else column.kind
        if kind in QUANTITIES:
            values = column.numbers(kind)
            if not (values := values[~np.isnan(values)]).size:
                return None
        elif not column.factor.counts().any():
            return None
        if logged and kind != "number":
            raise ValueError(f"`log` names {name!r}, which does not hold numbers.")
        if kind in QUANTITIES:
            refuse_numbering(column, values)
            logged |= kind == "number" and isinstance(self.log, str) and is_skewed(values)
            return Quantity.fitted(kind, values, log_unit(values) if logged else 0.0, self.scale)
        if kind == "category":
            if not declared:
                refuse_free_text(column)
            usual = None if self.scale == "gower" else MOST_CATEGORIES
            most = usual if self.max_categories == "auto" else int(self.max_categories)
            return Indicators.fitted(column.factor, most, self.scale)
        if order is None:
            order = [False, True] if kind == "boolean" else column.order
        return Ranks.fitted(kind, column, np.array(order, object).tolist(), self.scale)

    def _encode(self, columns: dict[str, Column]) -> Array:
        team, features = team_for(self.n_jobs), self.output_indices_
        used = [columns[name] for name in features]
        out = self._zeros(len(used[0]), features)
        writers = map_columns(lambda column: self._encoding(column.name).writer(column), used, team)

        def write_blocks(first: int, last: int) -> None:
            for start in range(first * BLOCK_ROWS, last * BLOCK_ROWS, BLOCK_ROWS):
                rows = slice(start, start + BLOCK_ROWS)
                for write, part in zip(writers, features.values(), strict=True):
                    write(rows, out[rows, part])

        team.run(write_blocks, ceil_div(len(out), BLOCK_ROWS), CELL_NS * len(out) * len(used))
        return out

    def _zeros(self, count: int, features: dict[str, slice]) -> Array:
        widths = {name: part.stop - part.start for name, part in features.items()}
        size = count * sum(widths.values()) * np.dtype(self.dtype).itemsize
        if not fits(size):
            widest = max(widths, key=widths.__getitem__)
            raise MemoryError(
                f"The encoded rows need {size / 1e9:,.1f} GB, and {available_bytes() / 1e9:,.1f} GB is "
                f"available. Column {widest!r} has the most features, {widths[widest]:,}. Lower "
                "max_categories, pass dtype='float32', or transform a part of the rows at a time."
            )
        return np.zeros((count, sum(widths.values())), self.dtype)
