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


@instruction(lambda *_: types.void)
def atomic_add(code: Code, array: Any, at: Any, amount: Any) -> None:
    amount = code.context.cast(code.builder, amount, code.kinds[2], code.kinds[0].dtype)
    code.builder.atomic_rmw("add", element_pointer(code, array, at), amount, "monotonic")


@instruction(lambda *_: types.boolean)
def compare_and_swap(code: Code, array: Any, at: Any, old: Any, new: Any) -> Any:
    """Write `new` if the element still holds `old`, and say whether it did."""
    pairs = zip((old, new), code.kinds[2:], strict=True)
    old, new = (code.context.cast(code.builder, *pair, code.kinds[0].dtype) for pair in pairs)
    outcome = code.builder.cmpxchg(element_pointer(code, array, at), old, new, "monotonic")
    return code.builder.extract_value(outcome, 1)
