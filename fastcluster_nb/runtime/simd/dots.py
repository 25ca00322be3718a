"""Dot products of the small integers that are packed into 32-bit lanes."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from .operations import Code, concatenate, instruction
from .processor import HAS_BYTE_DOT, REGISTER_LANES, SHORT_DOT
from .vector import INT32, broadcast, call_llvm, shuffle

_BYTES = ir.VectorType(ir.IntType(8), 4 * REGISTER_LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * REGISTER_LANES)
_WORDS = ir.VectorType(INT32, REGISTER_LANES)


def _by_register(
    builder: Any, sums: Any, lanes: Any, word: Any, view: Any, add: Callable[..., Any]
) -> Any:
    words, parts = builder.bitcast(broadcast(builder, word, REGISTER_LANES), view), []
    for at in range(0, sums.type.count, REGISTER_LANES):
        total, part = (
            shuffle(builder, v, v, range(at, at + REGISTER_LANES)) for v in (sums, lanes)
        )
        parts.append(add(total, builder.bitcast(part, view), words))
    return concatenate(builder, parts)


@instruction(lambda sums, *_: sums)
def byte_dot(code: Code, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Add to each lane the product of its four `unsigned` bytes with one word's `signed` four."""
    assert HAS_BYTE_DOT

    def add(*args: Any) -> Any:
        return call_llvm(
            code.builder, f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}", _WORDS, args
        )

    return _by_register(code.builder, sums, unsigned, signed, _BYTES, add)


@instruction(lambda sums, *_: sums)
def short_dot(code: Code, sums: Any, lanes: Any, word: Any) -> Any:
    """Add to each lane the product of its two int16 halves with those of one word."""
    builder = code.builder

    def add(total: Any, *pairs: Any) -> Any:
        if HAS_BYTE_DOT:
            return call_llvm(
                builder, f"llvm.x86.avx512.vpdpwssd.{32 * REGISTER_LANES}", _WORDS, [total, *pairs]
            )
        if SHORT_DOT:
            return builder.add(total, call_llvm(builder, SHORT_DOT, _WORDS, pairs))
        for half in range(2):
            halves = (shuffle(builder, v, v, range(half, _SHORTS.count, 2)) for v in pairs)
            total = builder.add(total, builder.mul(*(builder.sext(v, _WORDS) for v in halves)))
        return total

    return _by_register(builder, sums, lanes, word, _SHORTS, add)
