"""The one compilation policy.

Compiled code holds no GIL, counts no references and cannot allocate: Python hands it every array
that it fills. No fast-math flag is set, so arithmetic rounds exactly as it is written.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .compiler.functions import Kernel, declare_helper

Function = TypeVar("Function", bound=Callable[..., Any])

_POLICY = {"nopython": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls."""
    return cast(Function, Kernel(function, {}, _POLICY | {"nogil": True}))


def helper(function: Function) -> Callable[..., Any]:
    """Compile a function into the kernels that call it. Python must not call it."""

    @functools.wraps(function)
    def choose(*args: Any, **kwargs: Any) -> Function:
        return function

    return by_type(choose)


def by_type(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Make a helper from a function that maps Numba's argument types to an implementation."""
    declare_helper(choose, _POLICY | {"forceinline": True, "no_cpython_wrapper": True})
    return choose
