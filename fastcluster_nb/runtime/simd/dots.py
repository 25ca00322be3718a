"""Dot products of the small integers that are packed into 32-bit lanes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from ..jit import helper
from .operations import Code, concatenate, instruction
from .processor import HAS_BYTE_DOT, HAS_SDOT, HAS_VNNI, REGISTER_LANES, SHORT_SUMS
from .vector import INT32, Lanes, broadcast, call_llvm, shuffle

#: x86 multiplies unsigned bytes by signed ones, so `byte_dot` adds this to one side.
BYTE_BIAS = 0 if HAS_SDOT else 128
#: The largest byte that `byte_dot` takes. A pair of products saturates past 2 * (128 + 79) * 79.
LARGEST_BYTE = 79 if SHORT_SUMS else 127

_VNNI = f"llvm.x86.avx512.vpdp{{}}.{32 * REGISTER_LANES}"
_BYTE_PAIRS = {16: "llvm.x86.avx512.pmaddubs.w.512", 8: "llvm.x86.avx2.pmadd.ub.sw"}
_SHORT_PAIRS = {16: "llvm.x86.avx512.pmaddw.d.512", 8: "llvm.x86.avx2.pmadd.wd"}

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
def byte_dot(code: Code, sums: Any, lanes: Any, word: Any) -> Any:
    """Add to each lane the product of its four bytes, each plus `BYTE_BIAS`, with those of one word.

    Under `SHORT_SUMS` a lane holds two int16 sums, for its lower and its upper two bytes. They wrap
    around, so each need only fit at the end, when `add_halves` joins them.
    """
    assert HAS_BYTE_DOT
    builder = code.builder

    def add(total: Any, part: Any, words: Any) -> Any:
        if HAS_SDOT:
            return call_llvm(
                builder, "llvm.aarch64.neon.sdot.{}.v16i8", _WORDS, [total, part, words]
            )
        unsigned = builder.xor(part, _BYTES([-BYTE_BIAS] * _BYTES.count))
        if HAS_VNNI:
            return call_llvm(builder, _VNNI.format("busd"), _WORDS, [total, unsigned, words])
        pairs = call_llvm(builder, _BYTE_PAIRS[REGISTER_LANES], _SHORTS, [unsigned, words])
        return builder.bitcast(builder.add(builder.bitcast(total, _SHORTS), pairs), _WORDS)

    return _by_register(builder, sums, lanes, word, _BYTES, add)


@instruction(lambda sums, *_: sums)
def short_dot(code: Code, sums: Any, lanes: Any, word: Any) -> Any:
    """Add to each lane the product of its two int16 halves with those of one word."""
    builder = code.builder

    def add(total: Any, *pairs: Any) -> Any:
        if HAS_VNNI:
            return call_llvm(builder, _VNNI.format("wssd"), _WORDS, [total, *pairs])
        if REGISTER_LANES in _SHORT_PAIRS:
            return builder.add(
                total, call_llvm(builder, _SHORT_PAIRS[REGISTER_LANES], _WORDS, pairs)
            )
        for half in range(2):
            halves = (shuffle(builder, v, v, range(half, _SHORTS.count, 2)) for v in pairs)
            total = builder.add(total, builder.mul(*(builder.sext(v, _WORDS) for v in halves)))
        return total

    return _by_register(builder, sums, lanes, word, _SHORTS, add)


@helper
def add_halves(sums: Lanes, halves: Lanes) -> Lanes:
    """Add to each lane the two int16 that the same lane of `halves` holds."""
    return short_dot(sums, halves, np.int32(0x0001_0001))
