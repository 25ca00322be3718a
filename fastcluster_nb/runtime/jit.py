"""The one compilation policy.

Compiled code holds no GIL, counts no references and cannot allocate: Python hands it every array
that it fills. No fast-math flag is set, so arithmetic rounds exactly as it is written.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import overload

from .cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])

_POLICY: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INLINED: dict[str, Any] = {**_POLICY, "forceinline": True, "no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    compiled = njit(nogil=True, **_POLICY)(function)
    compiled._cache = cache_for(function)
    return cast(Function, compiled)


def helper(function: Function) -> Callable[..., Any]:
    """Compile a function into the kernels that call it. Python must not call it."""

    @by_type
    def choose(*args: Any) -> Function:
        return function

    return choose


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Make a helper from a function that maps Numba's argument types to an implementation."""
    overload(choose, jit_options=_INLINED, strict=False)(choose)
    return choose
