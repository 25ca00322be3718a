"""The vector type and its lane-wise operators.

A vector may be wider than a register; LLVM then splits it. A scalar beside a vector takes the
vector's type and fills every lane. Comparisons give masks, which are vectors of booleans.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

#: A vector, as compiled code sees it.
Lanes: TypeAlias = Any

INT32 = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `lanes` values of `dtype`."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def shuffle(builder: Any, first: Any, second: Any, picks: Sequence[int]) -> Any:
    """Emit the chosen lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(picks))(list(picks)))


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """Emit `value` in every lane."""
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, INT32(0))
    return shuffle(builder, single, single, [0] * lanes)


def as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    """Emit `value` as a `wanted`, if it is a scalar."""
    if isinstance(given, Vector):
        return value
    return broadcast(builder, context.cast(builder, value, given, wanted.dtype), wanted.lanes)


def call_llvm(builder: Any, name: str, result: Any, args: Sequence[Any]) -> Any:
    """Emit a call of an LLVM intrinsic. `{}` in its name stands for the vector type."""
    vector = next((t for t in (result, *(a.type for a in args)) if hasattr(t, "count")), None)
    if vector is not None:
        name = name.format(f"v{vector.count}{vector.element.intrinsic_name}")
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _is_float(value: Any) -> bool:
    return not isinstance(value.type.element, ir.IntType)


def compare(builder: Any, symbol: str, left: Any, right: Any) -> Any:
    """Emit a mask. Every comparison with NaN is false."""
    return (builder.fcmp_ordered if _is_float(left) else builder.icmp_signed)(symbol, left, right)


def _define(function: Any, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    def vector_among(left: Any, right: Any) -> Vector | None:
        if isinstance(left, Vector) and (left == right or isinstance(right, types.Number)):
            return left
        return right if isinstance(right, Vector) and isinstance(left, types.Number) else None

    def infer(left: Any, right: Any) -> Vector | None:
        vector = vector_among(left, right)
        return Vector(types.boolean, vector.lanes) if vector and gives_mask else vector

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector: Any = vector_among(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair, vector) for pair in pairs))

    type_callable(function)(lambda context: infer)
    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(function, *operands)(lower)


def _arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, on_floats if _is_float(a) else on_integers)(a, b)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: compare(builder, symbol, a, b)


def _extreme(symbol: str) -> Callable[..., Any]:
    """As in Python, the first operand stays unless the second beats it, which NaN never does."""
    return lambda builder, a, b: builder.select(compare(builder, symbol, b, a), b, a)


emit_add, emit_min, emit_max = _arithmetic("fadd", "add"), _extreme("<"), _extreme(">")

for _functions, _emit in [
    ((operator.add, operator.iadd), emit_add),
    ((operator.sub, operator.isub), _arithmetic("fsub", "sub")),
    ((operator.mul, operator.imul), _arithmetic("fmul", "mul")),
    ((operator.truediv,), _arithmetic("fdiv", "sdiv")),
    ((operator.and_, operator.iand), ir.IRBuilder.and_),
    ((operator.or_, operator.ior), ir.IRBuilder.or_),
    ((operator.xor,), ir.IRBuilder.xor),
    ((min,), emit_min),
    ((max,), emit_max),
]:
    for _function in _functions:
        _define(_function, _emit)

for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "eq": "==",
    "ne": "!=",
}.items():
    _define(getattr(operator, _name), _comparison(_symbol), gives_mask=True)
