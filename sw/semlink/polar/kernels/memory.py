"""Vectors in memory. Nothing here checks a bound."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from semlink.polar.kernels.simd import BYTES, INT32, LANES, shuffle

Vectors = Any  # a pointer to consecutive vectors of bytes
Masks = Any  # a pointer to consecutive masks

_POINTER = types.CPointer(BYTES)


@intrinsic
def interleave(typing: Any, source: Any, start: Any, target: Any, first: Any, step: Any) -> Any:
    """Zip the bytes of the 8 vectors from `source[start]` into `target[first::step]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, start, target, first, step = args
        source = builder.gep(source, [start])
        rows = [builder.load(builder.gep(source, [INT32(i)])) for i in range(8)]
        zipped = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
        for _ in range(3):
            rows = [
                shuffle(builder, rows[i], rows[i + 4], lanes)
                for i in range(4)
                for lanes in (zipped[:LANES], zipped[LANES:])
            ]
        for row in rows:
            builder.store(row, builder.gep(target, [first]))
            first = builder.add(first, step)

    return types.void(_POINTER, types.intp, _POINTER, types.intp, types.intp), emit


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Where the element `args[1]` of the flattened array `args[0]` lies."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), BYTES.llvm.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The 64 bytes of a contiguous array from its flat `index` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=1)

    return BYTES(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=1)

    return types.void(array, types.intp, BYTES), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the second-level cache. It may lie beyond the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INT32(0), INT32(2), INT32(1)])

    return types.void(array, types.intp), emit


@intrinsic
def as_vectors(typing: Any, array: Any) -> Any:
    """An array's memory from its first 64-byte boundary. The caller keeps the array alive."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        start = builder.ptrtoint(data, cgutils.intp_t)
        aligned = builder.and_(builder.add(start, start.type(LANES - 1)), start.type(-LANES))
        return builder.inttoptr(aligned, BYTES.llvm.as_pointer())

    return _POINTER(array), emit


@intrinsic(prefer_literal=True)
def local_vectors(typing: Any, count: Any) -> Any:
    """Room on the stack for a constant number of vectors."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once(builder, BYTES.llvm, size=count.literal_value)

    return _POINTER(count), emit


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """An array's elements, indexed without the test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit
