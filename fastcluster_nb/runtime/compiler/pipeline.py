"""Numba's share of compiling, cut down to what code that never allocates needs."""

import functools
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

from numba.core import compiler, types, typing
from numba.core.compiler_machinery import PassManager
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate

from .linking import HelperLibrary, KernelLibrary

#: Passes for array expressions, reference counts, `with`, Numba's own inlining, and reports.
_IDLE = {
    "annotate_types", "dump_parfor_diagnostics", "inline_inlinables", "inline_overloads",
    "ir_legalization", "nopython_rewrites", "nopython_supported_feature_validation", "with_lifting",
}  # fmt: skip
_FOR_INNER_FUNCTIONS = {"inline_closure_likes", "make_function_op_code_to_jit_function"}


class Pipeline(compiler.CompilerBase):
    """Compiles a kernel, or under the flag `no_compile` a helper."""

    def define_pipelines(self) -> list[Any]:
        state = self.state
        library = HelperLibrary if state.flags.no_compile else KernelLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _QuickTyping(state.typingctx)
        nests = any(isinstance(constant, CodeType) for constant in state.func_id.code.co_consts)
        idle, passes = _IDLE if nests else _IDLE | _FOR_INNER_FUNCTIONS, PassManager("nopython")
        for step, purpose in compiler.DefaultPassBuilder.define_nopython_pipeline(state).passes:
            if step.name() not in idle:
                passes.add_pass(step, purpose)
        passes.finalize()
        return [passes]


_RESOLVED: dict[Any, Any] = {}


class _QuickTyping:
    """Numba's typing context with two short cuts, which other users of Numba do not see."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, kws: dict[str, Any]) -> Any:
        """Remember answers: for every `+`, Numba first tries all the rules for arrays and dates."""
        call = function, tuple(args), *kws.items()
        if _RESOLVED.get(call) is None:
            _RESOLVED[call] = self._context.resolve_function_type(function, args, kws)
        return _RESOLVED[call]

    def resolve_value_type(self, value: Any) -> Any:
        kind = self._context.resolve_value_type(value)
        if value is min or value is max:
            return types.Function([_extreme(value), *kind.templates])
        return kind


@functools.cache
def _extreme(builtin: Callable[..., Any]) -> type:
    """Emit `min` or `max` of numbers in place; Numba compiles a function for each mix of types."""
    from numba.cpython.builtins import do_minmax  # loading from the cache never needs this module

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        beats = operator.lt if builtin is min else operator.gt
        return do_minmax(context, builder, signature.args, args, beats)

    class Extreme(AbstractTemplate):
        key, metadata = builtin, {"target": "cpu"}  # tried before the generic rules

        def generic(self, args: Any, kws: Any) -> Any:
            if len(args) > 1 and all(isinstance(kind, types.Number) for kind in args):
                return typing.signature(self.context.unify_types(*args), *args)
            return None

        def get_impl_key(self, signature: Any) -> Any:
            return lower

    lower_builtin(lower, types.VarArg(types.Number))(lower)
    return Extreme
