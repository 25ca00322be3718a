"""`patch` and `unpatch`: our code behind other libraries' names.

Each `of_*.py` makes the stand-ins for one library, and `stand_in.py` says how they behave.
"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from .workers import workers_start_with

LIBRARIES = ("sklearn", "scipy", "hdbscan", "fastcluster")
_PACKAGE = __name__.partition(".")[0]

_lock = threading.RLock()
#: While the patch is on: each name, with its owner's object and our stand-in.
_swapped: list[tuple[str, Any, Any]] = []
_in_workers = contextlib.ExitStack()


def patch() -> contextlib.AbstractContextManager[None]:
    """Put our implementations behind the clustering names of scikit-learn, SciPy and others.

    The others are the packages `hdbscan` and `fastcluster`, if they are installed. Each name keeps its
    owner's signature and conventions, and what we do not offer goes to the original. The logger
    ``"fastcluster_nb.patch"`` says which ran, at the level INFO.

    Returns
    -------
    context manager
        The patch is on at once. In a ``with`` statement it comes off at the end, unless it was already on.

    See Also
    --------
    unpatch : Take the patch off.

    Notes
    -----
    The patch holds for all threads, and in joblib's worker processes. It reaches modules that have already
    imported a name, unless they renamed it with ``as``. A patched class is a subclass of the original.
    Its models need this package to be unpickled, and run our code in any process.

    Examples
    --------
    >>> import fastcluster_nb as fc
    >>> import sklearn.cluster
    >>> with fc.patch():
    ...     sklearn.cluster.DBSCAN(2, min_samples=2).fit_predict([[0], [1], [9]]).tolist()
    [0, 0, -1]
    """
    with _lock:
        if _swapped:
            return contextlib.nullcontext()
        _swapped.extend(list(_stand_ins()))
        _rebind(_swapped)
        _in_workers.enter_context(workers_start_with(patch))
    undo: Any = contextlib.ExitStack()
    undo.callback(unpatch)
    return undo


def unpatch() -> None:
    """Give the names that `patch` took back to their owners. Without a patch, do nothing.

    See Also
    --------
    patch : Put the patch on.

    Notes
    -----
    Models and subclasses that were made under the patch go on running our code.

    Examples
    --------
    >>> import fastcluster_nb as fc
    >>> import sklearn.cluster
    >>> original = sklearn.cluster.KMeans
    >>> _ = fc.patch()
    >>> fc.unpatch()
    >>> sklearn.cluster.KMeans is original
    True
    """
    with _lock:
        _rebind([(name, ours, theirs) for name, theirs, ours in _swapped])
        _swapped.clear()
        _in_workers.close()


def _stand_ins() -> Iterator[tuple[str, Any, Any]]:
    for library in LIBRARIES:
        try:
            import_module(library)
        except ImportError:
            continue
        for name, ours in vars(import_module(f".of_{library}", __name__)).items():
            if hasattr(ours, "_original") and not name.startswith("_"):
                yield name, ours._original, ours


def _rebind(changes: list[tuple[str, Any, Any]]) -> None:
    """In each loaded module where a name means the old object, make it mean the new one."""
    for title, module in list(sys.modules.items()):
        if not issubclass(type(module), ModuleType) or title.partition(".")[0] == _PACKAGE:
            continue
        names = object.__getattribute__(module, "__dict__")  # any other look wakes a lazy module
        for name, old, new in changes:
            if names.get(name) is old and not _is_private_home(title, old):
                names[name] = new


def _is_private_home(title: str, thing: Any) -> bool:
    """There pickle looks for an original, and the owner's other code finds what it expects."""
    return thing.__module__ == title and any(part != part.strip("_") for part in title.split("."))
