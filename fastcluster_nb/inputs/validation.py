"""The one path from what users pass to what kernels take."""

import functools
import os
import sys
from typing import Any

import joblib
import numpy as np
import scipy.sparse
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.validation import validate_data

from ..geometry.data.magnitude import largest_magnitude
from ..geometry.data.rows import COMPACT, Rows, SparseRows, dense_rows
from ..geometry.distance.exact import NARROW
from ..runtime.arrays import ALL_ONES, Array, ceil_div, read_only, row_blocks
from ..runtime.threads import ALONE, Team
from .sklearn_private import check_n_features, check_sample_weight
from .sparse_checks import check_structure

#: Between these magnitudes, weighted sums of squares neither overflow float64 nor vanish from it.
SMALLEST, LARGEST, WEIGHT_RANGE = 1e-120, 1e120, 1e50
#: Kernels number rows in 32 bits. There is no such limit on rows times columns.
MOST_ROWS = 2**31 - 2**16
FLOATS = np.dtype(np.float64), np.dtype(np.float32)
#: The bits of a float16 that are all set in infinity and NaN.
HALF_EXPONENT = 0x7C00
CONVERTED_VALUES = 2**15
#: Integer labels within this range, or within their count, are tallied instead of sorted.
TALLIED = 2**12

_cores_at_start = functools.cache(joblib.cpu_count)  # it reads the container's quota from files


def usable_cores() -> int:
    """Count the cores that affinity, the container and `OMP_NUM_THREADS` leave this process."""
    limits = [_cores_at_start()]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        limits.append(int(asked))
    return int(min(limits))


def team_for(n_jobs: int | None, verbose: int = 0) -> Team:
    """None and -1 mean every usable core, -2 all but one, and so on."""
    n_jobs = -1 if n_jobs is None else int(n_jobs)
    return Team(n_jobs if n_jobs > 0 else max(1, usable_cores() + 1 + n_jobs), bool(verbose))


def as_float_matrix(
    X: Any, *, estimator: Any = None, reset: bool = True, name: str = "X", team: Team = ALONE
) -> Any:
    """`check_matrix` without a look at the values."""
    given, plain = X, _is_plain(X)
    if not plain and is_plain_frame(X):
        X = X.to_numpy()
    elif not plain:
        refuse_dask(X, name, estimator)
        if scipy.sparse.issparse(X):
            check_structure(X)
        X = check_array(
            X, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False,
            estimator=estimator, input_name=name,
        )  # fmt: skip
    if estimator is not None and plain and not hasattr(estimator, "feature_names_in_"):
        if reset or X.shape[1] != getattr(estimator, "n_features_in_", None):
            check_n_features(estimator, X, reset)  # there are no names to look for
    elif estimator is not None:
        validate_data(
            estimator, given if hasattr(given, "shape") else X, reset=reset, skip_check_array=True
        )
    if X.shape[0] > MOST_ROWS:
        raise ValueError(f"{name} has {X.shape[0]:,} rows; the most is {MOST_ROWS:,}.")
    if isinstance(X, np.ndarray):
        return _as_float_rows(X, team)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _as_float_rows(X: Array, team: Team) -> Array:
    """Convert a block at a time, so that turning columns into rows stays in the cache."""
    if X.dtype in FLOATS and X.flags.c_contiguous and X.flags.aligned:
        return X
    rows = np.empty(X.shape, np.float32 if X.dtype == np.float32 else np.float64)
    step = max(32, CONVERTED_VALUES // X.shape[1])

    def convert(first: int, last: int) -> None:
        for at in range(first * step, last * step, step):
            rows[at : at + step] = X[at : at + step]

    team.run(convert, ceil_div(len(X), step), X.size)
    return rows


def check_matrix(
    X: Any,
    team: Team,
    *,
    estimator: Any = None,
    reset: bool = True,
    name: str = "X",
    first_row: int = 0,
    any_size: bool = False,
) -> Any:
    """Return finite float32 or float64 data as a C-ordered array or canonical CSR, copied only if need be.

    With an `estimator`, the number and names of the features are recorded in it (`reset`) or checked.
    Errors count rows from `first_row`, where `X` is a chunk. Values may be of `any_size` if no
    distance is taken between them.
    """
    given, X = X, as_float_matrix(X, estimator=estimator, reset=reset, name=name, team=team)
    values = X if isinstance(X, np.ndarray) else np.ascontiguousarray(X.data[: X.nnz])
    largest = largest_magnitude(values, team)
    if largest == np.inf:
        raise _not_finite(X, name, first_row, getattr(given, "columns", None))
    if not any_size:
        check_magnitude(largest, name, too_small=reset)
    return X


def check_compact(
    X: Any, team: Team, *, estimator: Any = None, reset: bool = True, name: str = "X"
) -> Any:
    """Like `check_matrix`, but wide rows of a `COMPACT` type keep it. Only searches can read those."""
    if not (
        isinstance(X, np.ndarray) and X.dtype in COMPACT and X.ndim == 2 and X.shape[1] > NARROW
    ):
        return check_matrix(X, team, estimator=estimator, reset=reset, name=name)
    check_matrix(X[:1], team, estimator=estimator, reset=reset, name=name)
    X = np.require(X.view(np.ndarray), requirements=["C", "A"])
    for rows in row_blocks(len(X) if X.dtype == np.float16 else 0, X.shape[1]):
        if (X[rows].view(np.uint16) & HALF_EXPONENT).max() == HALF_EXPONENT:
            raise _not_finite(X[rows], name, rows.start, None)
    return X


def _not_finite(X: Any, name: str, first_row: int, columns: Any) -> ValueError:
    """Describe the first value that is NaN or infinite, beginning in scikit-learn's words."""
    values = X.reshape(-1) if isinstance(X, np.ndarray) else X.data
    for block in row_blocks(len(values), 1):
        if not (finite := np.isfinite(values[block])).all():
            break
    at = block.start + int(finite.argmin())
    if isinstance(X, np.ndarray):
        row, column = divmod(at, X.shape[1])
    else:
        row, column = X.indptr.searchsorted(at, "right") - 1, X.indices[at]
    what = "NaN" if np.isnan(values[at]) else f"infinity or a value too large for {X.dtype!r}"
    label = "" if columns is None else f" ({list(columns)[column]!r})"
    return ValueError(
        f"Input {name} contains {what}, first in row {first_row + row}, column {column}{label}, "
        "counting from 0. Drop such rows, or fill the values in."
    )


def check_magnitude(largest: float, name: str, too_small: bool) -> None:
    if largest > LARGEST or (too_small and 0 < largest < SMALLEST):
        raise ValueError(
            f"The largest value in {name} has magnitude {largest:.3g}, so squared distances would leave "
            f"the range of float64. Rescale the data to between {SMALLEST:g} and {LARGEST:g}."
        )


def is_dask(X: Any) -> bool:
    """xarray's types have the method too, but give no graph for values that are in memory."""
    return hasattr(type(X), "__dask_graph__") and X.__dask_graph__() is not None


def refuse_dask(X: Any, name: str, estimator: Any = None) -> None:
    if is_dask(X):
        user = "this function" if estimator is None else type(estimator).__name__
        raise TypeError(
            f"{name} is a Dask collection, which {user} cannot take here without gathering it. If it "
            "fits in memory, call .compute() on it. KMeans, GaussianMixture, DBSCAN and Scaler can "
            "fit a Dask array."
        )


def _is_plain(X: Any) -> bool:
    """Whether `check_array` has nothing to find in X; it takes longer than a small fit's pass."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def is_plain_frame(X: Any) -> bool:
    """The same for a pandas frame, where `check_array` spends microseconds on each column."""
    pandas = sys.modules.get("pandas")
    if pandas is None or type(X) is not pandas.DataFrame or X.empty:
        return False
    return all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in set(X.dtypes.array))


def as_rows(X: Any) -> Rows:
    """Wrap the result of `check_matrix` for the kernels."""
    if not scipy.sparse.issparse(X):
        return dense_rows(X)
    parts = X.data[: X.nnz], X.indices[: X.nnz], X.indptr
    values, columns, starts = (read_only(np.ascontiguousarray(part)) for part in parts)
    return SparseRows(values, columns, starts, int(X.shape[1]))


def check_weights(sample_weight: Any, X: Any, signed: bool = False) -> Array:
    """Return float64 weights, not all zero and none negative unless `signed`, or `ALL_ONES`."""
    if sample_weight is None:
        return ALL_ONES
    refuse_dask(sample_weight, "sample_weight")
    weights = check_sample_weight(
        sample_weight, X, dtype=np.float64, ensure_non_negative=not signed
    )
    heaviest = max(weights.max(), -weights.min())
    if heaviest == 0:
        raise ValueError("sample_weight must contain at least one non-zero number.")
    if not np.isfinite(heaviest):
        raise ValueError("sample_weight contains NaN or infinity.")
    if not 1 / WEIGHT_RANGE <= heaviest <= WEIGHT_RANGE:
        raise ValueError(
            f"The largest sample_weight is {heaviest:.3g}, so weighted sums could leave the range of "
            f"float64. Rescale the weights to between {1 / WEIGHT_RANGE:g} and {WEIGHT_RANGE:g}."
        )
    return read_only(np.ascontiguousarray(weights))


def require_dense(X: Any, user: Any) -> None:
    if scipy.sparse.issparse(X):
        name = user if isinstance(user, str) else type(user).__name__
        raise TypeError(f"Sparse data was passed, but {name} requires dense data. Use X.toarray().")


def check_labels(labels: Any, count: int) -> tuple[Array, Array]:
    """Return the distinct labels, sorted, and each row's place among them."""
    refuse_dask(labels, "labels")
    if not (type(labels) is np.ndarray and labels.ndim == 1 and labels.dtype.kind == "i"):
        labels = column_or_1d(labels)
        assert_all_finite(labels, input_name="labels")
    if len(labels) != count:
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{count}, {len(labels)}]"
        )
    if labels.dtype.kind == "i" and int(labels.max()) - int(low := labels.min()) < max(
        count, TALLIED
    ):
        offsets = np.subtract(labels, low, dtype=np.intp)
        present = np.bincount(offsets) > 0
        codes = (present.cumsum(dtype=np.int32) - 1).take(offsets)
        return (np.flatnonzero(present) + low).astype(labels.dtype), codes
    names = np.unique(labels)
    return names, names.searchsorted(labels).astype(np.int32)
