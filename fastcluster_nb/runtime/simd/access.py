"""Moving vectors between registers and C-ordered arrays.

`at` is an index or a tuple of indices, never negative, and lanes run along the last axis. Under
`NUMBA_BOUNDSCHECK=1` an access that leaves the array raises IndexError.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .operations import Code, concatenate, instruction
from .processor import REGISTER_LANES
from .vector import INT32, Vector, broadcast, call_llvm, shuffle

INT64 = ir.IntType(64)


def _offset(code: Code, array: Any, at: Any) -> tuple[Any, Any]:
    """Return the first argument's fields, and the flat position that the second one names."""
    builder, (array_kind, at_kind, *_) = code.builder, code.kinds
    if array_kind.layout != "C":
        raise TypeError("vectors need C-ordered arrays")
    fields = code.context.make_array(array_kind)(code.context, builder, array)
    many = isinstance(at_kind, types.BaseTuple)
    indices = (
        zip(cgutils.unpack_tuple(builder, at), at_kind, strict=True) if many else [(at, at_kind)]
    )
    offset = INT64(0)
    for extent, (index, kind) in zip(
        cgutils.unpack_tuple(builder, fields.shape), indices, strict=True
    ):
        offset = builder.add(
            builder.mul(offset, extent), code.context.cast(builder, index, kind, types.int64)
        )
    return fields, offset


def _pointer(code: Code, fields: Any, offset: Any, vector: Any, count: Any = None) -> Any:
    builder = code.builder
    if code.context.enable_boundscheck:
        count = INT64(vector.count) if count is None else count
        with builder.if_then(builder.icmp_signed(">", count, INT64(0))):
            for index in offset, builder.add(offset, builder.sub(count, INT64(1))):
                cgutils.do_boundscheck(code.context, builder, index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [offset]), vector.as_pointer())


def element_pointer(code: Code, array: Any, at: Any) -> Any:
    element = code.context.get_value_type(code.kinds[0].dtype)
    pointer = _pointer(code, *_offset(code, array, at), ir.VectorType(element, 1))
    return code.builder.bitcast(pointer, element.as_pointer())


def _first_lanes(builder: Any, count: Any, lanes: int) -> tuple[Any, Any]:
    """Return `count` capped at `lanes`, and the mask of that many lanes."""
    count = builder.select(builder.icmp_signed("<", count, INT64(lanes)), count, INT64(lanes))
    limit = broadcast(builder, builder.trunc(count, INT32), lanes)
    return count, builder.icmp_signed("<", limit.type(list(range(lanes))), limit)


def _keep_first(builder: Any, vector: Any, count: Any, kind: Vector) -> Any:
    """Zero the other lanes through a sliding window of bits; a select would become a masked load."""
    word = ir.IntType(kind.dtype.bitwidth)
    window = ir.ArrayType(word, 2 * kind.lanes)([-1] * kind.lanes + [0] * kind.lanes)
    table = cgutils.global_constant(builder, "window", window)
    start = builder.gep(table, [INT64(0), builder.sub(INT64(kind.lanes), count)])
    words = ir.VectorType(word, kind.lanes)
    keep = builder.load(builder.bitcast(start, words.as_pointer()), align=1)
    return builder.bitcast(builder.and_(builder.bitcast(vector, words), keep), vector.type)


def _loaded(array: Any, at: Any, lanes: Any, *_: Any) -> Vector:
    return Vector(array.dtype, lanes.literal_value)


def _nothing(*_: Any) -> Any:
    return types.void


def _stored(array: Any, at: Any, vector: Vector, *_: Any) -> Any:
    if vector.dtype != array.dtype or not array.mutable:
        raise TypeError(f"cannot store {vector} in {array}")
    return types.void


@instruction(lambda array: types.int64)
def element_bytes(code: Code, array: Any) -> Any:
    """`array.itemsize`, but as a constant that loops can be unrolled by."""
    return INT64(code.kinds[0].dtype.bitwidth // 8)


@instruction(_loaded)
def load(code: Code, array: Any, at: Any, lanes: Any) -> Any:
    return code.builder.load(_pointer(code, *_offset(code, array, at), code.result), align=1)


@instruction(_loaded)
def load_first(code: Code, array: Any, at: Any, lanes: Any, count: Any) -> Any:
    """Read at most `count` lanes, which is not negative; the others are zero."""
    builder, (fields, offset), zeros = code.builder, _offset(code, array, at), code.result(None)
    count, mask = _first_lanes(builder, count, code.kind.lanes)
    pointer = _pointer(code, fields, offset, code.result, count)
    result = cgutils.alloca_once(builder, code.result)
    # Masked loads do not wake Zen's prefetcher, so they are kept for the array's very end.
    fits = builder.icmp_signed("<=", offset, builder.sub(fields.nitems, INT64(code.kind.lanes)))
    with builder.if_else(fits, likely=True) as (inside, at_end):
        with inside:
            builder.store(
                _keep_first(builder, builder.load(pointer, align=1), count, code.kind), result
            )
        with at_end:
            builder.store(
                code.call("llvm.masked.load.{}.p0", pointer, INT32(1), mask, zeros), result
            )
    return builder.load(result)


@instruction(_stored)
def store(code: Code, array: Any, at: Any, vector: Any) -> None:
    code.builder.store(vector, _pointer(code, *_offset(code, array, at), vector.type), align=1)


@instruction(_stored)
def store_first(code: Code, array: Any, at: Any, vector: Any, count: Any) -> None:
    """Write at most `count` lanes."""
    builder, lanes = code.builder, vector.type.count
    count, mask = _first_lanes(builder, count, lanes)
    pointer = _pointer(code, *_offset(code, array, at), vector.type, count)
    with builder.if_else(builder.icmp_signed("==", count, INT64(lanes))) as (whole, part):
        with whole:
            builder.store(vector, pointer, align=1)
        with part:
            args = [vector, pointer, INT32(1), mask]
            call_llvm(builder, "llvm.masked.store.{}.p0", ir.VoidType(), args)


@instruction(lambda *kinds: _stored(*kinds) and types.int64)
def append(code: Code, array: Any, at: Any, vector: Any, mask: Any) -> Any:
    """Write the masked lanes side by side and return their number.

    Up to a whole vector is overwritten, with zeros or with other lanes.
    """
    builder, lanes, count = code.builder, vector.type.count, INT64(0)
    start = _pointer(code, *_offset(code, array, at), vector.type)
    start = builder.bitcast(start, vector.type.element.as_pointer())
    in_register = 32 * REGISTER_LANES // code.kinds[2].dtype.bitwidth
    step = {16: min(lanes, in_register), 8: in_register}.get(REGISTER_LANES, 1)
    for first in range(0, lanes, step):
        part, wanted = (shuffle(builder, v, v, range(first, first + step)) for v in (vector, mask))
        marks = builder.zext(builder.bitcast(wanted, ir.IntType(step)), INT64)
        if REGISTER_LANES == 16:
            part = call_llvm(
                builder,
                "llvm.experimental.vector.compress.{}",
                part.type,
                [part, wanted, part.type(None)],
            )
        elif REGISTER_LANES == 8:
            part = _compress_by_table(builder, part, marks)
        builder.store(
            part, builder.bitcast(builder.gep(start, [count]), part.type.as_pointer()), align=1
        )
        count = builder.add(count, builder.ctpop(marks))
    return count


def _compress_by_table(builder: Any, register: Any, marks: Any) -> Any:
    """AVX2 cannot compress, but it can permute 32-bit words by an order that is looked up."""
    lanes, words, octets = (
        register.type.count,
        ir.VectorType(INT32, 8),
        ir.VectorType(ir.IntType(8), 8),
    )
    orders = [
        sorted(range(8), key=lambda word: not mask >> word * lanes // 8 & 1)
        for mask in range(2**lanes)
    ]
    flat = ir.ArrayType(ir.IntType(8), 8 * len(orders))(
        bytearray(word for order in orders for word in order)
    )
    entry = builder.gep(
        cgutils.global_constant(builder, "orders", flat), [INT64(0), builder.mul(marks, INT64(8))]
    )
    order = builder.zext(builder.load(builder.bitcast(entry, octets.as_pointer()), align=1), words)
    permuted = call_llvm(
        builder, "llvm.x86.avx2.permd", words, [builder.bitcast(register, words), order]
    )
    return builder.bitcast(permuted, register.type)


@instruction(lambda array, at, steps: Vector(array.dtype, steps.lanes))
def gather(code: Code, array: Any, at: Any, steps: Any) -> Any:
    """For each lane, the element `steps` places after `at`."""
    builder, (fields, offset) = code.builder, _offset(code, array, at)
    vector, single = code.result(ir.Undefined), ir.VectorType(code.result.element, 1)
    for lane in map(INT32, range(code.kind.lanes)):
        step = builder.zext(builder.extract_element(steps, lane), INT64)
        value = builder.load(_pointer(code, fields, builder.add(offset, step), single), align=1)
        vector = builder.insert_element(vector, builder.extract_element(value, INT32(0)), lane)
    return vector


@instruction(_nothing)
def prefetch(code: Code, array: Any, at: Any, skip: Any) -> None:
    """Start fetching the cache line `skip` bytes after `at`. Any address is safe."""
    fields, offset = _offset(code, array, at)
    pointer = code.builder.bitcast(code.builder.gep(fields.data, [offset]), cgutils.voidptr_t)
    pointer = code.builder.gep(pointer, [skip])
    call_llvm(
        code.builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, INT32(0), INT32(3), INT32(1)]
    )


@instruction(lambda *_: types.UniTuple(types.int64, REGISTER_LANES))
def load_starts(code: Code, rows: Any, at: Any, width: Any) -> Any:
    """Where `rows[at:]` start in a table of `width` columns, as scalars, for `load_transposed`."""
    builder, (fields, offset) = code.builder, _offset(code, rows, at)
    names = builder.bitcast(
        _pointer(code, fields, offset, ir.VectorType(INT32, REGISTER_LANES)), INT32.as_pointer()
    )
    loaded = (builder.load(builder.gep(names, [INT64(lane)])) for lane in range(REGISTER_LANES))
    return cgutils.pack_array(
        builder, [builder.mul(builder.zext(row, INT64), width) for row in loaded]
    )


@instruction(lambda table, *_: types.UniTuple(Vector(table.dtype, REGISTER_LANES), 4))
def load_transposed(code: Code, table: Any, at: Any, starts: Any) -> Any:
    """Read four 32-bit words at each of `starts` after `at`; vector j holds every word j."""
    builder, (fields, offset) = code.builder, _offset(code, table, at)
    quad = ir.VectorType(code.result.element.element, 4)
    quads = [
        builder.load(_pointer(code, fields, builder.add(offset, start), quad), align=1)
        for start in cgutils.unpack_tuple(builder, starts)
    ]

    def mix(first: Any, second: Any, picks: tuple[int, ...]) -> Any:
        """Apply one shuffle of two quads to every 128 bits, where shuffles are cheapest."""
        spread = [pick % 4 + pick // 4 * REGISTER_LANES for pick in picks]
        return shuffle(
            builder, first, second, [p + q for q in range(0, REGISTER_LANES, 4) for p in spread]
        )

    a, b, c, d = (concatenate(builder, quads[row::4]) for row in range(4))
    pairs = [(mix(a, b, picks), mix(c, d, picks)) for picks in ((0, 4, 1, 5), (2, 6, 3, 7))]
    words = [mix(*pair, picks) for pair in pairs for picks in ((0, 1, 4, 5), (2, 3, 6, 7))]
    return cgutils.pack_array(builder, words)
