"""The two kinds of compiled function, as Numba sees them."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from numba.core import compiler, errors, types, typing
from numba.core.imputils import lower_builtin
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from .cache import KernelCache
from .lowering import call_helper
from .pipeline import Pipeline
from .waiting import compiling


class Kernel(CPUDispatcher):
    """Calls machine code for the types of its arguments, which it first loads or compiles."""

    def __init__(self, function: Callable[..., Any], local_types: Any, options: Any) -> None:
        super().__init__(function, local_types, options, Pipeline)
        self._cache = KernelCache(function)

    def compile(self, signature: Any) -> Any:
        with compiling():
            return super().compile(signature)


def declare_helper(choose: Callable[..., Any], options: dict[str, Any]) -> None:
    """Make a call of `choose` in compiled code run the function that it picks for those types.

    Numba's `overload` does this too, but again for each kind of caller, and down to machine code.
    """
    outcomes: dict[Any, Any] = {}

    class Helper(AbstractTemplate):
        key = choose

        def generic(self, args: Any, kws: dict[str, Any]) -> Any:
            if (function := choose(*args, **kws)) is None:
                return None
            parameters = inspect.signature(function)
            kinds = _bind(parameters, args, kws)
            if kinds not in outcomes:
                try:
                    outcomes[kinds] = _compile_helper(function, kinds, options)
                except errors.TypingError as error:  # Numba will try again with literal types
                    outcomes[kinds] = error
            if isinstance(outcomes[kinds], Exception):
                raise outcomes[kinds]
            return outcomes[kinds].signature.replace(pysig=parameters)

        def get_impl_key(self, signature: Any) -> Any:
            return outcomes[signature.args].fndesc  # under which `_compile_helper` put the call

    infer_global(choose, types.Function(Helper))


def _bind(parameters: inspect.Signature, args: Any, kws: dict[str, Any]) -> tuple[Any, ...]:
    """Return one type for each parameter."""
    try:
        kinds = typing.fold_arguments(
            parameters, args, kws,
            lambda at, parameter, kind: kind,
            lambda at, parameter, default: types.Omitted(default),
            lambda at, parameter, rest: types.StarArgTuple(rest),
        )  # fmt: skip
    except TypeError as error:
        raise errors.TypingError(str(error)) from error
    return tuple(kinds)


def _compile_helper(function: Callable[..., Any], kinds: Any, options: dict[str, Any]) -> Any:
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
    flags.no_compile = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    with compiling():
        result = Pipeline(*contexts, None, kinds, None, flags, {}).compile_extra(function)
    lower_builtin(result.fndesc, *kinds)(partial(call_helper, result))
    return result
