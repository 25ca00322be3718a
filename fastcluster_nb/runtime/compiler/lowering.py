"""Turning typed code into LLVM's, in fewer instructions and with fewer look-ups than Numba's way."""

import functools
from typing import Any

from llvmlite.ir import IRBuilder
from numba.core import callconv, cgutils, imputils, ir, lowering, types
from numba.core.compiler_machinery import register_pass
from numba.core.registry import cpu_target
from numba.core.typed_passes import BaseNativeLowering


@functools.cache
def _resolve_operator(operation: Any, kinds: tuple[Any, ...]) -> tuple[Any, Any]:
    function = cpu_target.typing_context.resolve_value_type(operation)
    return function, function.get_call_type(cpu_target.typing_context, kinds, {})


class _KernelLower(lowering.Lower):
    def lower_binop(self, result: Any, expr: Any, operation: Any) -> Any:
        """Numba would type each operator all over again."""
        if expr.static_rhs is not ir.UNDEFINED:  # a constant power, which becomes products
            return super().lower_binop(result, expr, operation)
        signature = self.fndesc.calltypes[expr]
        operands = tuple(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        emit = self.context.get_function(*_resolve_operator(operation, signature.args))
        value = emit(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)


class _Unpacked:
    """An argument packer that does nothing."""

    def __init__(self, argument_types: list[Any]) -> None:
        self.argument_types = argument_types

    def as_arguments(self, builder: Any, values: Any) -> Any:
        return values

    from_arguments = as_arguments


class _WholeValues(callconv.CPUCallConv):
    """Numba passes every field of every array singly, which an inlined call has no need of."""

    def _get_arg_packer(self, kinds: Any) -> _Unpacked:
        return _Unpacked([self.context.get_value_type(kind) for kind in kinds])

    def declare(self, module: Any, helper: Any) -> Any:
        kind = self.get_function_type(helper.restype, helper.argtypes)
        function = cgutils.get_or_insert_function(module, kind, helper.mangled_name)
        function.attributes.add("alwaysinline")
        return function


class _HelperLower(_KernelLower):
    @property
    def call_conv(self) -> _WholeValues:
        return _WholeValues(self.context)

    def setup_function(self, helper: Any) -> None:
        self.function = self.call_conv.declare(self.module, helper)
        self.entry_block = self.function.append_basic_block("entry")
        self.builder, self.call_helper = IRBuilder(self.entry_block), None


def call_helper(compiled: Any, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit a call of a compiled helper."""
    helper, convention = compiled.fndesc, _WholeValues(context)
    context.add_linking_libs([compiled.library])
    function = convention.declare(builder.module, helper)
    args = [  # a default is in the helper's own code
        context.get_constant_null(kind) if isinstance(kind, types.Omitted) else value
        for kind, value in zip(helper.argtypes, args, strict=True)
    ]
    status, value = convention.call_function(
        builder, function, helper.restype, helper.argtypes, args
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return imputils.fix_returning_optional(context, builder, signature, status, value)


@register_pass(mutates_CFG=False, analysis_only=False)
class KernelLowering(BaseNativeLowering):
    _name, lowering_class = "kernel_lowering", _KernelLower


@register_pass(mutates_CFG=False, analysis_only=False)
class HelperLowering(BaseNativeLowering):
    _name, lowering_class = "helper_lowering", _HelperLower
