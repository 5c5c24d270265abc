"""Vectors of 64 integers for numba, whose own vectoriser cannot shuffle or pack bits.

LLVM fits them to the processor: a vector of bytes is one AVX-512 register, two of AVX2 or four
of NEON. Operators work lane by lane and broadcast an integer on their right, `+` and `-`
saturate, and a comparison gives a *mask*: a uint64 with one bit for each lane.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 64

# What exists only inside compiled code, named for the reader.
Vector = Any
Mask = Any


class VectorType(types.Type):
    def __init__(self, lane: Any) -> None:
        self.lane = lane
        self.llvm = ir.VectorType(ir.IntType(lane.bitwidth), LANES)
        super().__init__(f"Vector({lane})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


BYTES = VectorType(types.int8)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)
INT32 = ir.IntType(32)


def shuffle(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))


def _broadcast(context: Any, builder: Any, value: Any, source: Any, vector: VectorType) -> Any:
    if source == vector:
        return value
    lane = context.cast(builder, value, source, vector.lane)
    single = builder.insert_element(vector.llvm(None), lane, INT32(0))
    return shuffle(builder, single, single, [0] * LANES)


def _call(builder: Any, name: str, a: Any, b: Any) -> Any:
    kind = ir.FunctionType(a.type, [a.type, b.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b])


def _llvm(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: _call(builder, f"llvm.{name}.v{LANES}{a.type.element}", a, b)


def _compare(relation: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.bitcast(
        builder.icmp_signed(relation, a, b), ir.IntType(LANES)
    )


def _define(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    """Teach numba `function(vector, vector or integer)`."""

    def result_type(a: Any, b: Any) -> Any:
        if isinstance(a, VectorType) and (a == b or isinstance(b, types.Integer)):
            return result or a
        return None

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, other = signature.args
        return emit(builder, args[0], _broadcast(context, builder, args[1], other, vector))

    type_callable(function)(lambda context: result_type)
    for other in (VectorType, types.Integer):
        lower_builtin(function, VectorType, other)(lower)


def minimum(a: Vector, b: Vector | int) -> Vector:
    """The smaller of each pair of lanes."""


def maximum(a: Vector, b: Vector | int) -> Vector:
    """The larger of each pair of lanes."""


_define(minimum, _llvm("smin"))
_define(maximum, _llvm("smax"))
_define(operator.add, _llvm("sadd.sat"))
_define(operator.sub, _llvm("ssub.sat"))
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.rshift, ir.IRBuilder.ashr)
_define(operator.lt, _compare("<"), types.uint64)
_define(operator.eq, _compare("=="), types.uint64)


def _reduction(name: str) -> Any:
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(vector.llvm.element, [vector.llvm])
            full_name = f"llvm.vector.reduce.{name}.v{LANES}{vector.llvm.element}"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, full_name), args
            )

        return vector.lane(vector), emit

    return intrinsic(reduce)


total = _reduction("add")  # of all lanes; it wraps
least = _reduction("smin")


@intrinsic
def full(typing: Any, value: Any, dtype: Any) -> Any:
    """A vector with `value` in every lane."""
    vector = VectorType(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _broadcast(context, builder, args[0], value, vector)

    return vector(value, dtype), emit


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """The bytes 0 to 63."""
    return BYTES(), lambda *_: BYTES.llvm(list(range(LANES)))


@intrinsic
def astype(typing: Any, vector: Any, dtype: Any) -> Any:
    """Each lane sign-extended or truncated."""
    result = VectorType(dtype.instance_type)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        widens = result.lane.bitwidth > vector.lane.bitwidth
        return (builder.sext if widens else builder.trunc)(args[0], result.llvm)

    return result(vector, dtype), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen`, a vector or an integer, in the lanes of `mask`, and `other` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _broadcast(context, builder, args[1], chosen, other)
        return builder.select(builder.bitcast(args[0], _FLAGS), first, args[2])

    return other(types.uint64, chosen, other), emit


@intrinsic(prefer_literal=True)
def exchange(typing: Any, vector: Any, distance: Any) -> Any:
    """Lane i takes lane i ^ `distance`, which is a constant."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = (lane ^ distance.literal_value for lane in range(LANES))
        return shuffle(builder, args[0], args[0], lanes)

    return vector(vector, distance), emit


@intrinsic
def permute(typing: Any, vector: Any, sources: Any) -> Any:
    """Byte i takes byte `sources[i]`, which must lie in the same half of the vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # LLVM has no shuffle by a variable, so name the instruction where there is one.
        features = context.codegen().magic_tuple()[2].split(",")
        if "+avx512vbmi" in features:
            return _call(builder, "llvm.x86.avx512.permvar.qi.512", *args)
        permute_half = _permute_avx2 if "+avx2" in features else _permute_bytewise
        low, high = (
            permute_half(builder, *(shuffle(builder, arg, arg, lanes) for arg in args))
            for lanes in (range(32), range(32, 64))
        )
        return shuffle(builder, low, high, range(LANES))

    return BYTES(BYTES, BYTES), emit


def _permute_avx2(builder: Any, values: Any, sources: Any) -> Any:
    # The instruction reaches 16 bytes, so look in both tables and choose.
    tables = (shuffle(builder, values, values, [*range(i, i + 16)] * 2) for i in (0, 16))
    low, high = (_call(builder, "llvm.x86.avx2.pshuf.b", table, sources) for table in tables)
    in_high = builder.icmp_signed("<", builder.shl(sources, sources.type(3)), sources.type(0))
    return builder.select(in_high, high, low)


def _permute_bytewise(builder: Any, values: Any, sources: Any) -> Any:
    result, sources = values, builder.and_(sources, sources.type(31))
    for lane in map(INT32, range(32)):
        value = builder.extract_element(values, builder.extract_element(sources, lane))
        result = builder.insert_element(result, value, lane)
    return result
