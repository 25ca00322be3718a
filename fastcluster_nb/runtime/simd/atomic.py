"""Atomic access to one element of an integer array, for the few things that threads share."""

from typing import Any

from numba import types

from .access import element_pointer
from .operations import Code, instruction


@instruction(lambda array, at: array.dtype)
def atomic_load(code: Code, array: Any, at: Any) -> Any:
    return code.builder.load_atomic(
        element_pointer(code, array, at), "monotonic", code.kind.bitwidth // 8
    )


@instruction(lambda *_: types.boolean)
def compare_and_swap(code: Code, array: Any, at: Any, old: Any, new: Any) -> Any:
    """Write `new` if the element still holds `old`, and say whether it did."""
    pairs = zip((old, new), code.kinds[2:], strict=True)
    old, new = (code.context.cast(code.builder, *pair, code.kinds[0].dtype) for pair in pairs)
    outcome = code.builder.cmpxchg(element_pointer(code, array, at), old, new, "monotonic")
    return code.builder.extract_value(outcome, 1)


@instruction(lambda *_: types.void)
def acquire(code: Code, array: Any, at: Any) -> None:
    """Wait until the element is 0, and make it 1. For a lock that is held for a few instructions."""
    builder, pointer = code.builder, element_pointer(code, array, at)
    free, held = (code.context.get_constant(code.kinds[0].dtype, value) for value in (0, 1))
    trying, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(trying)
    builder.position_at_end(trying)
    outcome = builder.cmpxchg(pointer, free, held, "acquire", "monotonic")
    builder.cbranch(builder.extract_value(outcome, 1), done, trying)
    builder.position_at_end(done)


@instruction(lambda *_: types.void)
def release(code: Code, array: Any, at: Any) -> None:
    """Undo `acquire`, after all that was written under it."""
    kind = code.kinds[0].dtype
    free, pointer = code.context.get_constant(kind, 0), element_pointer(code, array, at)
    code.builder.store_atomic(free, pointer, "release", kind.bitwidth // 8)
