"""Spelling a model's state in JSON, with its arrays set aside.

What JSON has stands for itself. Anything else is an object of one entry, whose key names its kind. The
kinds below are the only things that a file can make, and the package's exports the only classes.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.pipeline import Pipeline

from ..inputs.estimator import Estimator
from ..runtime.arrays import Array

_PACKAGE = sys.modules[__name__.partition(".")[0]]
_NOT_IN_JSON = (np.datetime64, np.timedelta64, np.longdouble)
#: What `FeatureAgglomeration` usually pools with.
_FUNCTIONS = {name: getattr(np, name) for name in ("max", "mean", "median", "min", "sum")}
_SPARSE = {"csr_array": scipy.sparse.csr_array, "csr_matrix": scipy.sparse.csr_matrix}


class NewerRelease(Exception):
    """The file holds what this release does not know."""


def _exported(name: str) -> type[Estimator] | None:
    """Classes go by their public names, so their modules are free to move."""
    found = getattr(_PACKAGE, name) if name in _PACKAGE.__all__ else None
    return found if isinstance(found, type) and issubclass(found, Estimator) else None


def is_model(value: Any) -> bool:
    return type(value) in (Pipeline, _exported(type(value).__name__))


def encode(value: Any, arrays: list[Array], where: str) -> Any:
    """Return `value` as JSON, and append its arrays to `arrays`. Errors call it `where`."""

    def part(inner: Any, name: Any = None) -> Any:
        return encode(inner, arrays, where if name is None else f"{where}.{name}")

    if isinstance(value, np.generic):
        return (
            {"scalar": part(np.asarray(value))}
            if isinstance(value, _NOT_IN_JSON)
            else part(value.item())
        )
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [part(each) for each in value]
    if type(value) in (tuple, range):
        return {"tuple": part(list(value))}
    if isinstance(value, dict):
        return {"dict": [[part(key), part(each, key)] for key, each in value.items()]}
    if isinstance(value, np.random.RandomState):
        return {"random": part(value.get_state())}
    if callable(value) and value in _FUNCTIONS.values():
        return {"function": value.__name__}
    if type(value) is Pipeline:
        return {"pipeline": [[name, part(step, name)] for name, step in value.steps]}
    if is_model(value):
        state = {
            name: part(each, name)
            for name, each in value.__getstate__().items()
            if name not in value._unused_by_predict
        }
        return {"estimator": [type(value).__name__, state]}
    if scipy.sparse.issparse(value):
        kind = "csr_matrix" if scipy.sparse.isspmatrix(value) else "csr_array"
        rows = value.tocsr()
        return {"sparse": [kind, part([rows.data, rows.indices, rows.indptr]), part(rows.shape)]}
    if hasattr(type(value), "__array__"):
        array = np.asarray(value)
        if array.dtype.hasobject:
            return {"objects": [part(array.ravel().tolist()), part(array.shape)]}
        arrays.append(array)
        return {"array": len(arrays) - 1}
    raise TypeError(
        f"Cannot save {where}, which is a {type(value).__module__}.{type(value).__name__}: a model's "
        "file holds only data and estimators of fastcluster_nb. Use pickle for any other object."
    )


def decode(value: Any, array: Callable[[int], Array]) -> Any:
    """Invert `encode`. `array` fetches an array by its number."""

    def part(inner: Any) -> Any:
        return decode(inner, array)

    if isinstance(value, list):
        return [part(each) for each in value]
    if not isinstance(value, dict):
        return value
    match list(value.items()):
        case [("float", str(text))]:
            return float(text)
        case [("scalar", inner)]:
            return part(inner)[()]
        case [("tuple", list(items))]:
            return tuple(part(items))
        case [("dict", list(pairs))]:
            return dict(part(pairs))
        case [("array", int(number))]:
            return array(number)
        case [("objects", [list(items), shape])]:
            return np.fromiter(part(items), object).reshape(part(shape))
        case [("sparse", [kind, parts, shape])]:
            matrix = _SPARSE[kind](tuple(part(parts)), shape=part(shape))
            matrix.check_format(full_check=True)
            return matrix
        case [("random", state)]:
            random = np.random.RandomState(0)
            random.set_state(part(state))
            return random
        case [("function", str(name))]:
            return _FUNCTIONS[name]
        case [("pipeline", list(steps))]:
            return Pipeline([(name, step) for name, step in part(steps)])
        case [("estimator", [str(name), dict(state)])]:
            return _estimator(name, {key: part(each) for key, each in state.items()})
    raise ValueError(f"it holds an unknown entry, {str(value)[:40]}")


def _estimator(name: str, state: dict[str, Any]) -> Estimator:
    if not (kind := _exported(name)):
        raise NewerRelease(f"it holds a {name}")
    if hidden := [key for key in state if callable(getattr(kind, key, None))]:
        raise ValueError(f"it replaces {name}.{hidden[0]}")
    model = kind()  # a parameter that is younger than the file gets its default
    known = model.get_params(deep=False)
    if new := [key for key in state if key == key.strip("_") and key not in known]:
        raise NewerRelease(f"its {name} has the parameter {new[0]!r}")
    model.__setstate__(state)
    return model
