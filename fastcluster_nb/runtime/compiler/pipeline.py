"""Numba's share of compiling, cut down to what code that never allocates needs."""

import functools
import operator
from types import CodeType
from typing import Any

from numba.core import compiler, types, typing
from numba.core.compiler_machinery import PassManager
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate

from .linking import HelperLibrary, KernelLibrary
from .lowering import HelperLowering, KernelLowering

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
        library, lowering = (
            (HelperLibrary, HelperLowering)
            if state.flags.no_compile
            else (KernelLibrary, KernelLowering)
        )
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        state.typingctx = _QuickTyping(state.typingctx)
        nests = any(isinstance(constant, CodeType) for constant in state.func_id.code.co_consts)
        idle, passes = _IDLE if nests else _IDLE | _FOR_INNER_FUNCTIONS, PassManager("nopython")
        for step, purpose in compiler.DefaultPassBuilder.define_nopython_pipeline(state).passes:
            if step.name() not in idle:
                passes.add_pass(lowering if step.name() == "native_lowering" else step, purpose)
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
        if value is min or value is max or value is int:
            return types.Function([_in_place(value), *kind.templates])
        return kind


@functools.cache
def _in_place(builtin: Any) -> type:
    """Emit `min`, `max` or `int` of numbers; Numba compiles a function for each mix of types."""
    from numba.cpython.builtins import do_minmax  # loading from the cache never needs this module

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if builtin is int:
            return context.cast(builder, args[0], signature.args[0], signature.return_type)
        beats = operator.lt if builtin is min else operator.gt
        return do_minmax(context, builder, signature.args, args, beats)

    class InPlace(AbstractTemplate):
        key, metadata = builtin, {"target": "cpu"}  # tried before the generic rules

        def generic(self, args: Any, kws: Any) -> Any:
            if not args or not all(isinstance(kind, types.Number | types.Boolean) for kind in args):
                return None
            kind = self.context.unify_types(*args)
            if builtin is int and not isinstance(kind, types.Integer):
                kind = types.intp
            return typing.signature(kind, *args)

        def get_impl_key(self, signature: Any) -> Any:
            return lower

    lower_builtin(lower, types.VarArg(types.Any))(lower)
    return InPlace
