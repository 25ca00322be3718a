"""A stand-in looks like its original, tries our code first, and leaves what that refuses to the original.

So input that neither takes gets the original's own error.
"""

import copy
import functools
import inspect
import logging
from abc import ABCMeta
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..inputs.validation import is_dask

LOGGER = logging.getLogger("fastcluster_nb.patch")

#: The methods that answer from a fitted model.
ANSWERING = (
    "predict",
    "predict_proba",
    "transform",
    "inverse_transform",
    "sample",
    "dbscan_clustering",
    "get_feature_names_out",
)


class NotOffered(ValueError):
    """The original does something here that we do not."""


def dispatch(
    title: str, ours: Callable[[], Any], theirs: Callable[[], Any], arguments: Iterable[Any]
) -> Any:
    """Return the result of `ours`, or if that refuses the call, of `theirs`."""
    try:
        if any(map(_is_foreign, arguments)):
            raise NotOffered("the array is another library's")
        result = ours()
    except (ValueError, TypeError) as error:
        LOGGER.info("%s: the original runs (%s)", title, str(error))
    else:
        LOGGER.info("%s: fastcluster_nb ran", title)
        return result
    return theirs()


def _is_foreign(value: Any) -> bool:
    """The original may answer such an array in kind, or gather one that we would leave in chunks."""
    return is_dask(value) or (hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray))


def _title(original: Any) -> str:
    return f"{original.__module__.partition('.')[0]}.{original.__name__}"


def function_for(original: Any, ours: Callable[..., Any], home: str) -> Any:
    """Return a function's stand-in. Pickle finds it under its name in the module `home`."""
    signature = inspect.signature(original)

    @functools.wraps(original)
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            signature.bind(*args, **kwargs)
            return ours(*args, **kwargs)

        theirs = functools.partial(original, *args, **kwargs)
        return dispatch(_title(original), run, theirs, [*args, *kwargs.values()])

    stand_in.__module__ = home
    vars(stand_in)["_original"] = original
    return stand_in


def replaces(original: Any) -> Callable[[Callable[..., Any]], Any]:
    """Decorate a function that has the signature and conventions of `original`."""
    return lambda ours: function_for(original, ours, ours.__module__)


class StandIn(metaclass=ABCMeta):
    """Goes before the `_original` class among the bases. `_engine` is our model, if ours did the fit."""

    _original: Any
    _engine: Any = None

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        """What was an instance of the name before the patch still is."""
        return ("_original" in vars(cls) and cls._original in other.__mro__) or NotImplemented

    def _fit_either(self, method: str, ours: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            self._check_overrides()
            return ours(self, *args, **kwargs)

        def theirs() -> Any:
            vars(self).pop("_engine", None)
            return getattr(super(StandIn, self), method)(*args, **kwargs)

        title = f"{_title(self._original)}.{method}"
        return dispatch(title, run, theirs, [*args, *kwargs.values()])

    def _check_overrides(self) -> None:
        """A subclass that changes a private step of the original's fit expects that step to run."""
        for kind in type(self).__mro__:
            if kind not in self._original.__mro__:
                for name, value in vars(kind).items():
                    is_private = name.startswith("_") and not name.startswith("__")
                    if is_private and callable(value) and hasattr(self._original, name):
                        raise NotOffered(f"{kind.__name__} overrides {name}")


def class_for(original: Any, ours: Any, home: str) -> Any:
    """Return the stand-in of a scikit-learn estimator, for which `ours` is a drop-in."""
    # A method that only calls another stays the original's, since a subclass may wrap that other.
    # In a mixture `fit` calls `fit_predict`, and `score` calls `score_samples`.
    is_mixture = hasattr(original, "score_samples")
    fitting = ["fit_predict"] if is_mixture else ["fit", "partial_fit"]
    answering = [*ANSWERING, "score_samples" if is_mixture else "score"]
    members = {
        "_original": original,
        "_ours": ours,
        "__module__": home,
        "__doc__": original.__doc__,
    }
    for make, names in (_fitting, fitting), (_answering, answering):
        for name in names:
            if hasattr(original, name) and hasattr(ours, name):
                members[name] = functools.wraps(getattr(original, name))(make(name))
    return ABCMeta(original.__name__, (_Estimator, original), members)


class _Estimator(StandIn):
    """The fitted attributes are the stand-in's own, so that a user may read, edit and delete them."""

    _ours: Any

    def __getattr__(self, name: str) -> Any:
        """Reach the fitted attributes that our model computes on first use."""
        if _is_fitted_name(name) and self._engine is not None and name not in vars(self._engine):
            return getattr(self._engine, name)
        return object.__getattribute__(self, name)

    def _parameters(self) -> dict[str, Any]:
        offered, found = self._ours._get_param_names(), {}
        for name, parameter in _signature(self._original).parameters.items():
            if name in offered:
                found[name] = getattr(self, name)
            elif getattr(self, name) != parameter.default:
                raise NotOffered(f"we have no parameter {name}")
        return found

    def _hand_to(self, engine: Any) -> Any:
        vars(engine).update(self._parameters(), **_fitted_attributes(self))
        return engine


_signature = functools.cache(inspect.signature)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _fitted_attributes(model: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(model).items() if _is_fitted_name(name)}


def _fitting(method: str) -> Callable[..., Any]:
    def ours(self: Any, *args: Any, **kwargs: Any) -> Any:
        self._validate_params()
        before = _fitted_attributes(self)
        if not (before and (method == "partial_fit" or getattr(self, "warm_start", False))):
            engine = self._ours(**self._parameters())
        elif self._engine is None:
            raise NotOffered("it began the fit")
        else:
            engine = self._hand_to(copy.copy(self._engine))
        result = getattr(engine, method)(*args, **kwargs)
        for name in before:
            delattr(self, name)
        vars(self).update(_fitted_attributes(engine), _engine=engine)
        return self if result is engine else result

    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        if method == "partial_fit" and self._engine is not None:  # the original cannot take over
            return ours(self, *args, **kwargs)
        return self._fit_either(method, ours, *args, **kwargs)

    return fit


def _answering(method: str) -> Callable[..., Any]:
    def answer(self: Any, *args: Any, **kwargs: Any) -> Any:
        if self._engine is None:
            return getattr(super(StandIn, self), method)(*args, **kwargs)
        gathered = [np.asarray(each) if _is_foreign(each) else each for each in args]
        return getattr(self._hand_to(self._engine), method)(*gathered, **kwargs)

    return answer
