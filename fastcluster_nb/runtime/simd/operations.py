"""Functions on vectors in registers."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .processor import REGISTER_LANES
from .vector import Vector, as_vector, call_llvm, emit_add, emit_max, emit_min, shuffle


def instruction(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(code, *values)` into a function for kernels; `result` maps types to its type."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit(Code(context, builder, signature), *args)

        def infer(_: Any, *kinds: Any) -> Any:
            return result(*kinds)(*kinds), lower

        infer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        infer.__name__, infer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(infer)

    return define


class Code:
    """Where an instruction is being emitted, and with which types."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder = context, builder
        self.kinds, self.kind = signature.args, signature.return_type
        self.result = context.get_value_type(self.kind)

    def vector(self, value: Any, position: int) -> Any:
        """Return the argument at `position` as a vector of the result's type."""
        return as_vector(self.context, self.builder, value, self.kinds[position], self.kind)

    def call(self, name: str, *args: Any) -> Any:
        return call_llvm(self.builder, name, self.result, args)


def _same(first: Any, *_: Any) -> Any:
    return first


@instruction(lambda value, dtype, lanes: Vector(dtype.dtype, lanes.literal_value))
def splat(code: Code, value: Any, dtype: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    return code.vector(value, 0)


@instruction(lambda lanes: Vector(types.int32, lanes.literal_value))
def lane_numbers(code: Code, lanes: Any) -> Any:
    """0, 1, 2, ..."""
    return code.result(list(range(code.kind.lanes)))


@instruction(lambda vector, dtype: Vector(dtype.dtype, vector.lanes))
def convert(code: Code, vector: Any, dtype: Any) -> Any:
    """Each lane as a value of another type. Numba lacks float16, so uint16 stands for it."""
    old, new = code.kinds[0].dtype, code.kind.dtype
    if old == new:
        return vector
    if old == types.uint16 and isinstance(new, types.Float):
        return _from_halves(code.builder, vector, code.result)
    if old == types.uint8 and isinstance(new, types.Float):
        return code.builder.uitofp(vector, code.result)
    floats = isinstance(old, types.Float), isinstance(new, types.Float)
    shrink, grow = {
        (True, True): ("fptrunc", "fpext"),
        (True, False): ("fptosi", "fptosi"),
        (False, True): ("sitofp", "sitofp"),
        (False, False): ("trunc", "sext"),
    }[floats]
    return getattr(code.builder, grow if new.bitwidth > old.bitwidth else shrink)(
        vector, code.result
    )


def _from_halves(builder: Any, halves: Any, result: Any) -> Any:
    """Move finite float16 bits to their places in a float32, and correct the exponent.

    Not every processor has an instruction for this.
    """
    count = result.count
    words, singles = (ir.VectorType(kind, count) for kind in (ir.IntType(32), ir.FloatType()))
    moved = builder.shl(builder.sext(halves, words), words([13] * count))
    small = builder.bitcast(builder.and_(moved, words([~0x70000000] * count)), singles)
    small = small if result == singles else builder.fpext(small, result)
    return builder.fmul(small, result([2.0**112] * count))


def _retyped(value: Any, dtype: Any) -> Any:
    return Vector(dtype.dtype, value.lanes) if isinstance(value, Vector) else dtype.dtype


@instruction(_retyped)
def reinterpret(code: Code, value: Any, dtype: Any) -> Any:
    """The bits of a vector or scalar, read as another type of the same width."""
    return code.builder.bitcast(value, code.result)


@instruction(lambda mask, then, otherwise: then if isinstance(then, Vector) else otherwise)
def where(code: Code, mask: Any, then: Any, otherwise: Any) -> Any:
    return code.builder.select(mask, code.vector(then, 1), code.vector(otherwise, 2))


@instruction(_same)
def fma(code: Code, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once or twice as the processor prefers."""
    return code.call("llvm.fmuladd.{}", a, code.vector(b, 1), code.vector(c, 2))


@instruction(_same)
def fused(code: Code, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once on every processor, however slowly."""
    return code.call("llvm.fma.{}", a, code.vector(b, 1), code.vector(c, 2))


@instruction(_same)
def power(code: Code, vector: Any, exponent: Any) -> Any:
    return code.call("llvm.pow.{}", vector, code.vector(exponent, 1))


@instruction(_same)
def arcsine(code: Code, vector: Any) -> Any:
    return code.call("llvm.asin.{}", vector)


@instruction(_same)
def sqrt(code: Code, vector: Any) -> Any:
    return code.call("llvm.sqrt.{}", vector)


@instruction(_same)
def quick_sqrt(code: Code, vector: Any) -> Any:
    """The root of float64 lanes to 1e-12 of itself, in a third of the time where AVX-512 estimates it."""
    if REGISTER_LANES != 16:
        return code.call("llvm.sqrt.{}", vector)
    builder, lanes = code.builder, code.kind.lanes
    one, half, three_eighths, tiny = (
        code.result([value] * lanes) for value in (1.0, 0.5, 0.375, 1e-300)
    )
    positive = emit_max(builder, vector, tiny)
    parts = [shuffle(builder, positive, positive, range(at, at + 8)) for at in range(0, lanes, 8)]
    name, everywhere = "llvm.x86.avx512.rsqrt14.pd.512", ir.IntType(8)(-1)
    inverse = concatenate(
        builder, [call_llvm(builder, name, part.type, [part, part, everywhere]) for part in parts]
    )
    # With 14 bits right, two terms of the series for 1 / sqrt(1 - miss) give 40.
    root, add_product = builder.fmul(vector, inverse), partial(code.call, "llvm.fma.{}")
    miss = add_product(builder.fneg(root), inverse, one)
    return add_product(builder.fmul(root, miss), add_product(miss, three_eighths, half), root)


@instruction(_same)
def magnitude(code: Code, vector: Any) -> Any:
    return code.call("llvm.fabs.{}", vector)


@instruction(_same)
def rint(code: Code, vector: Any) -> Any:
    return code.call("llvm.rint.{}", vector)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """Halve the vector until one lane is left: the order is the same on every processor."""
    while (half := vector.type.count // 2) > 0:
        halves = (shuffle(builder, vector, vector, range(at, at + half)) for at in (0, half))
        vector = combine(builder, *halves)
    return builder.extract_element(vector, ir.IntType(32)(0))


@instruction(lambda vector: vector.dtype)
def lane_sum(code: Code, vector: Any) -> Any:
    return _fold(code.builder, vector, emit_add)


@instruction(lambda vector: vector.dtype)
def lane_min(code: Code, vector: Any) -> Any:
    return _fold(code.builder, vector, emit_min)


@instruction(lambda vector: vector.dtype)
def lane_max(code: Code, vector: Any) -> Any:
    return _fold(code.builder, vector, emit_max)


@instruction(lambda mask: types.int64)
def bits(code: Code, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""
    packed = code.builder.bitcast(mask, ir.IntType(mask.type.count))
    return code.builder.zext(packed, code.result)


@instruction(lambda number, lanes: Vector(types.boolean, lanes.literal_value))
def mask_of(code: Code, number: Any, lanes: Any) -> Any:
    """The inverse of `bits`."""
    packed = code.builder.trunc(number, ir.IntType(code.kind.lanes))
    return code.builder.bitcast(packed, code.result)


@instruction(_same)
def count_bits(code: Code, number: Any) -> Any:
    return code.builder.ctpop(number)


@instruction(_same)
def lowest_bit(code: Code, number: Any) -> Any:
    """The position of the lowest bit that is set."""
    return code.builder.cttz(number, ir.IntType(1)(0))


@instruction(_same)
def highest_bit(code: Code, number: Any) -> Any:
    return code.builder.sub(number.type(63), code.builder.ctlz(number, ir.IntType(1)(0)))


@instruction(lambda vector: types.literal(vector.lanes))
def lanes_in(code: Code, vector: Any) -> Any:
    """The number of lanes, as a constant that `load` accepts."""
    return code.result(code.kind.literal_value)


@instruction(_same)
def shifted_in(code: Code, before: Any, vector: Any) -> Any:
    """Move every lane up by one, and fill the first with the last of `before`."""
    return shuffle(
        code.builder, before, vector, range(code.kind.lanes - 1, 2 * code.kind.lanes - 1)
    )


@instruction(_same)
def transposed(code: Code, vectors: Any) -> Any:
    """Transpose a tuple of as many vectors as each has lanes."""
    rows = cgutils.unpack_tuple(code.builder, vectors)
    lanes, block = len(rows), 1
    while block < lanes:  # swap the off-diagonal blocks of each size
        upper = [lane if not lane & block else lanes + lane - block for lane in range(lanes)]
        for top in (row for row in range(lanes) if not row & block):
            one, other = rows[top], rows[top + block]
            rows[top] = shuffle(code.builder, one, other, upper)
            rows[top + block] = shuffle(code.builder, one, other, [pick + block for pick in upper])
        block *= 2
    return cgutils.pack_array(code.builder, rows)


def concatenate(builder: Any, parts: list[Any]) -> Any:
    """Emit a power of two of equal vectors, end to end."""
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]
