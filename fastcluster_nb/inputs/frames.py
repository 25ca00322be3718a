"""The columns of a pandas, polars or pyarrow table, as numbers or as codes of levels."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from ..runtime.arrays import Array
from ..runtime.threads import Team
from .validation import check_magnitude, is_plain_frame, refuse_dask

#: Columns of these kinds are read as numbers, and the others as levels.
QUANTITIES = ("number", "date", "duration")
#: The code of a gap. As an index it picks a table's last entry, which callers keep for gaps.
GAP = -1
CELL_NS = 20
_TIMES = {"date": "datetime64[us]", "duration": "timedelta64[us]"}


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def is_numeric(frame: Any) -> bool:
    """Whether NumPy can take the frame as it is."""
    return is_plain_frame(frame) or all(
        dtype.is_integer() or dtype.is_float() for dtype in _wrapped(frame).schema.dtypes()
    )


def names_of(X: Any) -> list[str]:
    """Name the columns of a frame or a matrix."""
    if not is_frame(X):
        return [f"x{at}" for at in range(X.shape[1])]
    return list(map(str, X.column_names if hasattr(type(X), "column_names") else X.columns))


def columns_of(X: Any) -> dict[str, "Column"]:
    """Return the columns of a frame, or of a matrix of floats. None is read until it is used."""
    parts = _wrapped(X).iter_columns() if is_frame(X) else X.T
    columns = {name: Column(name, part) for name, part in zip(names_of(X), parts, strict=True)}
    if len(columns) < X.shape[1]:
        raise ValueError(f"X has two columns named {Counter(names_of(X)).most_common(1)[0][0]!r}.")
    return columns


def _wrapped(frame: Any) -> Any:
    refuse_dask(frame, "X")
    table = nw.from_native(frame)
    if isinstance(table, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Collect it first.")
    if not all(table.shape):
        raise ValueError(f"X has {table.shape[0]} rows and {table.shape[1]} columns: it is empty.")
    return table


def map_columns(task: Callable[["Column"], Any], columns: list["Column"], team: Team) -> list[Any]:
    """Map over columns on the team's threads. Of several faults, the first column's is raised."""
    results: list[Any] = [None] * len(columns)

    def work(first: int, last: int) -> None:
        for at in range(first, last):
            try:
                results[at] = task(columns[at])
            except (TypeError, ValueError) as error:
                results[at] = error

    team.run(work, len(columns), CELL_NS * sum(map(len, columns)))
    for result in results:
        if isinstance(result, Exception):
            raise result
    return results


def library_of(frame: Any) -> str:
    return str(nw.get_native_namespace(frame).__name__)


def new_frame(columns: dict[str, Any], library: Any) -> Any:
    """Make a frame. Text and objects go as lists, from which each library picks its own type."""
    plain = {
        name: each.tolist() if each.dtype.kind in "OU" else each for name, each in columns.items()
    }
    return nw.from_dict(plain, backend=library).to_native()


def table_like(X: Any, columns: dict[str, Array]) -> Any:
    """Return a result as a frame of the kind that `X` is, or else as the dict that it is."""
    return new_frame(columns, library_of(X)) if is_frame(X) else columns


def in_own_terms(numbers: Array, kind: str) -> Array:
    """Invert `Column.numbers`."""
    with np.errstate(invalid="ignore"):  # NaN becomes NaT
        return np.rint(numbers).astype(_TIMES[kind]) if kind in _TIMES else numbers


def level_key(level: Any) -> str:
    """One reader's 1 is another's 1.0 or "1", and its True another's "true". They share a key."""
    if isinstance(level, bool) or (isinstance(level, float) and level.is_integer()):
        level = int(level)
    text = str(level)
    return {"true": "1", "false": "0"}.get(text.lower(), text)


def places_among(values: Sequence[Any], levels: Sequence[Any], absent: int) -> list[int]:
    """A code such as "01234" is also found as the 1234 that many readers make of it, and the reverse."""
    keys = [level_key(level) for level in levels]
    places = {key: at for at, key in enumerate(keys)}
    codes = Counter(key.lstrip("0") for key in keys if key.isdecimal())
    unpadded = {key.lstrip("0"): at for key, at in places.items() if codes[key.lstrip("0")] == 1}
    return [
        places[key] if key in places else unpadded.get(key.lstrip("0"), absent)
        for key in map(level_key, values)
    ]


def from_text(level: Any, kind: str) -> float | None:
    """Read a number or an ISO date that its reader left as text, in the terms of `Column.numbers`."""
    text = str(level).strip()
    if not text:
        return np.nan
    with suppress(ValueError):
        if kind == "number" and "_" not in text:  # Python would read 1_2 as 12
            return float(text)
        if kind == "date":
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6
    return None


def plain_level(level: Any) -> Any:
    """A level such as an interval or a date is known by its text."""
    return level if type(level) in (str, int, float, bool) else level_key(level)


class Factor(NamedTuple):
    """Each row's place among the distinct values, or `GAP`."""

    codes: Array
    values: list[Any]

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def levels(self) -> list[Any]:
        """Return the values as plain data, in an order that the rows and the library do not affect."""
        named = {level_key(value): plain_level(value) for value in self.values}
        return [named[key] for key in sorted(named)]

    def places(self, levels: Sequence[Any], absent: int) -> Array:
        """Return a table from codes to places among `levels`, in which gaps stay gaps."""
        return np.array([*places_among(self.values, levels, absent), GAP])


class Column:
    """A narwhals series, or an array of floats."""

    def __init__(self, name: str, values: Any) -> None:
        self.name = name
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    @cached_property
    def kind(self) -> str:
        """One of `QUANTITIES`, "boolean", "ordered" or "category"."""
        dtype = self._values.dtype
        if isinstance(dtype, np.dtype) or dtype.is_numeric():
            return "number"
        if dtype in (nw.Date, nw.Datetime, nw.Duration):
            return "duration" if dtype == nw.Duration else "date"
        if dtype.is_nested() or dtype == nw.Binary:
            raise TypeError(f"Column {self.name!r} is of the type {dtype}. Leave it out.")
        if dtype in (nw.Categorical, nw.Enum):
            return "ordered" if self.order else "category"
        for kind, types in ("boolean", bool), ("number", (Real, Decimal)), ("date", date):
            if self.factor.values and all(isinstance(each, types) for each in self.factor.values):
                return kind
        return "category"

    @property
    def is_integer(self) -> bool:
        return isinstance(self._values, nw.Series) and self._values.dtype.is_integer()

    @cached_property
    def order(self) -> list[Any]:
        """The levels that the column's type declares in order, if it does."""
        if self._values.dtype == nw.Enum:  # pandas' ordered categories too
            return [_unboxed(level) for level in self._values.dtype.categories]
        native = self._values.to_native()
        if getattr(getattr(native, "type", None), "ordered", False):
            return [_unboxed(level) for level in native.combine_chunks().dictionary.to_pylist()]
        return []

    @cached_property
    def factor(self) -> Factor:
        """Nulls, NaN and empty strings are gaps."""
        try:
            codes, values = _factorise(self._values)
        except TypeError as error:
            raise TypeError(
                f"Column {self.name!r} cannot be read as categories: {error}."
            ) from None
        values = [each if type(each) is str else _unboxed(each) for each in values]
        real = np.array([each is not None and each == each and each != "" for each in values], bool)
        if real.all():
            return Factor(codes, values)
        renumbered = np.append(np.where(real, real.cumsum() - 1, GAP), GAP)
        return Factor(renumbered[codes], [values[at] for at in np.flatnonzero(real)])

    def numbers(self, kind: str) -> Array:
        """Return float64 values of one of `QUANTITIES`, with NaN for gaps. Times are in microseconds."""
        is_ready = self.kind == kind or (self.kind, kind) == ("boolean", "number")
        values = self._floats() if is_ready else self._from_text(kind)
        largest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
        if largest == np.inf:
            raise ValueError(
                f"Column {self.name!r} has infinity in row {np.isinf(values).argmax()}."
            )
        check_magnitude(largest, f"column {self.name!r}", too_small=False)
        return values

    def _from_text(self, kind: str) -> Array:
        values = [from_text(level, kind) for level in self.factor.values]
        if None in values:
            stray = self.factor.values[values.index(None)]
            raise ValueError(f"Column {self.name!r} should hold {kind}s, but holds {stray!r}.")
        return np.array([*values, np.nan])[self.factor.codes]

    def _floats(self) -> Array:
        series = self._values
        if isinstance(series, np.ndarray):
            return np.ascontiguousarray(series, np.float64)
        if series.dtype.is_numeric():
            if series.implementation.is_pyarrow():  # its own cast refuses to round an integer
                return np.asarray(series.to_native().cast("float64", safe=False))
            return series.cast(nw.Float64).to_numpy()
        if self.kind not in _TIMES:
            return np.array([*self.factor.values, np.nan], np.float64)[self.factor.codes]
        if series.dtype == nw.Object:
            times = np.array([*self.factor.values, None], _TIMES["date"])[self.factor.codes]
        else:
            if getattr(series.dtype, "time_zone", None):
                series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            if series.dtype == nw.Date and series.implementation.is_pandas_like():
                series = series.cast(nw.Datetime)  # or else NumPy is handed objects
            times = series.to_numpy().astype(_TIMES[self.kind])
        return np.where(np.isnat(times), np.nan, times.view(np.int64))


def _unboxed(level: Any) -> Any:
    return level.item() if isinstance(level, np.generic) else level


def _factorise(series: Any) -> tuple[Array, list[Any]]:
    """Each library's own call, which is many times faster than the one that narwhals gives them all."""
    if isinstance(series, np.ndarray):
        values, codes = np.unique(series, return_inverse=True)
        return codes, values.tolist()
    if series.null_count() == len(series):  # such a column often has no type
        return np.full(len(series), GAP), []
    if series.implementation.is_pandas_like():
        codes, values = series.to_native().factorize()
        return codes, values.tolist()
    if series.implementation.is_pyarrow():
        native = series.to_native()
        if any(getattr(part, "dictionary", part[:0]).null_count for part in native.chunks):
            native = native.cast(native.type.value_type)  # levels that hold a null cannot be merged
        coded = native.dictionary_encode().combine_chunks()
        return coded.indices.cast("int32").fill_null(GAP).to_numpy(), coded.dictionary.to_pylist()
    series = series.alias("level")  # polars would read a name such as "*" as a pattern
    values = series.drop_nulls().unique(maintain_order=True).to_list()
    codes = series.replace_strict(values, range(len(values)), return_dtype=nw.Int32)
    return codes.fill_null(GAP).to_numpy(), values
