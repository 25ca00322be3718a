"""joblib's worker processes start afresh, and import names for themselves."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import joblib
from joblib.parallel import BACKENDS, LokyBackend


@contextlib.contextmanager
def workers_start_with(first: Callable[[], Any]) -> Iterator[None]:
    """Have each of joblib's default workers call `first`, before any initializer of the user's.

    joblib reuses workers only for an equal initializer, so these serve no caller before or after.
    """

    class Backend(LokyBackend):
        def configure(self, *args: Any, **options: Any) -> Any:
            given = getattr(self, "backend_kwargs", {}) | options
            steps = first, given.get("initializer"), given.get("initargs", ())
            return super().configure(*args, **options | {"initializer": _start, "initargs": steps})

    if (
        BACKENDS.get("loky") is not LokyBackend
    ):  # there are no processes here, or the user has a way
        yield
        return
    joblib.register_parallel_backend("loky", Backend)
    try:
        yield
    finally:
        joblib.register_parallel_backend("loky", LokyBackend)


def _start(
    first: Callable[[], Any], initializer: Callable[..., Any] | None, arguments: tuple[Any, ...]
) -> None:
    first()
    if initializer is not None:
        initializer(*arguments)
