"""Arithmetic on many lanes at once, written on bit planes.

A number is a list of planes, lowest bit first, and bit i of each plane belongs to lane i. The
logic is that of one circuit per lane, but a simulator evaluates 64 lanes in one machine word.
"""

from collections.abc import Iterable

from amaranth import Const, Module, Signal, Value

from semlink.polar.microcode import LANES


def wire(m: Module, value: Value, name: str) -> Signal:
    """`value` under a name, so that its logic is built once however often it is used."""
    signal = Signal(len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal


def register(m: Module, value: Value, name: str) -> Signal:
    """`value`, a cycle later. Data needs no reset."""
    signal = Signal(len(value), name=name, reset_less=True)
    m.d.sync += signal.eq(value)
    return signal


def plane_of(lanes: Iterable[int]) -> Const:
    """The plane that is set in `lanes` alone."""
    return Const(sum(1 << lane for lane in lanes), LANES)


def lanes_where(bit: int) -> Const:
    """The plane that is set in the lanes whose number has `bit` set."""
    return plane_of(lane for lane in range(LANES) if lane >> bit & 1)


def select(condition: Value, chosen: Value, otherwise: Value) -> Value:
    """A multiplexer in each lane."""
    return condition & chosen | ~condition & otherwise


def add(m: Module, a: Iterable[Value], b: Iterable[Value], carry: Value) -> list[Value]:
    """The planes of `a + b + carry`, with the carry out as the highest."""
    total: list[Value] = []
    for x, y in zip(a, b, strict=True):
        total.append(wire(m, x ^ y ^ carry, "sum"))
        carry = wire(m, select(x ^ y, carry, x), "carry")
    return [*total, carry]


def exceeds(m: Module, a: Iterable[Value], b: Iterable[Value]) -> Value:
    """The lanes where unsigned `a > b`."""
    greater: Value = Const(0)
    for x, y in zip(a, b, strict=True):
        greater = wire(m, select(x ^ y, x, greater), "greater")
    return greater
