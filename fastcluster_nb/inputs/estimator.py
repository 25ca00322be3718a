"""What every estimator shares."""

import functools
import inspect
import operator
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, TypeVar

from sklearn.base import BaseEstimator, ClusterMixin

from .. import __version__
from .sklearn_private import Interval

Built = TypeVar("Built")

COUNT = Interval(Integral, 1, None, closed="left")
RADIUS = Interval(Real, 0, None, closed="neither")
RECALL = Interval(Real, 0, 1, closed="right")
N_JOBS = [COUNT, Interval(Integral, None, -1, closed="right"), None]

#: The entry of a pickle that names the release that wrote it. Those of 0.2.0 and before have none.
RELEASE = "_fastcluster_nb_version"


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    """Return an object's state for a pickle."""
    return state | {RELEASE: __version__}


def unstamped(state: dict[str, Any]) -> dict[str, Any]:
    """Invert `stamped`."""
    return {name: value for name, value in state.items() if name != RELEASE}


class Kept:
    """Holds what a model builds on first use, so that using a model changes none of its attributes."""

    _entry: tuple[tuple[Any, ...], Any, Any] | None = None

    @staticmethod
    def of(model: Any, name: str) -> "Kept":
        """Return a model's holder. One that comes from a pickle has none yet."""
        return vars(model).get(name) or vars(model).setdefault(name, Kept())

    def get(self, build: Callable[[], Built], *sources: Any, key: Any = None) -> Built:
        """Build again if one of the `sources` was replaced, or `key` differs. Threads may race harmlessly."""
        entry = self._entry
        if entry is None or entry[1] != key or not all(map(operator.is_, entry[0], sources)):
            entry = self._entry = sources, key, build()
        return entry[2]


class Estimator(BaseEstimator):
    #: Attributes that are built again on demand, and so are never pickled.
    _derived: tuple[str, ...] = ()
    #: The training rows' results that labelling new rows does not need. `save` leaves them out.
    _unused_by_predict: tuple[str, ...] = ()

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn inspects the signature on every fit, which a small fit notices."""
        return list(super()._get_param_names())

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return stamped({name: value for name, value in state.items() if name not in self._derived})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle takes its default."""
        newer = [name for name in self._get_param_names() if name not in state]
        parameters = inspect.signature(type(self).__init__).parameters if newer else {}
        super().__setstate__({name: parameters[name].default for name in newer} | unstamped(state))


class Clusterer(ClusterMixin, Estimator):
    pass
