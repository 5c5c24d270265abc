"""The layers for which FINN has only HLS. Each takes a beat on every cycle."""

from __future__ import annotations

from math import ceil
from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, memory, stream, wiring
from amaranth.lib.wiring import In, Out

from semlink_hw.finn.layers import Tensor


def beats(tensor: Tensor, lanes: int) -> stream.Signature:
    """A stream of `lanes` consecutive values a beat, the first in the low bits."""
    return stream.Signature(data.ArrayLayout(Shape(tensor.bits, tensor.signed), lanes))


class Fork(wiring.Component):
    """Hands each beat of `i` to every stream in `o`. They may take it on different cycles."""

    i: Any
    o: Any

    def __init__(self, tensor: Tensor, *, lanes: int, branches: int) -> None:
        signature = beats(tensor, lanes)
        super().__init__({"i": In(signature), "o": Out(signature).array(branches)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        taken = Signal(len(self.o))
        for branch, has_it in zip(self.o, taken, strict=True):
            m.d.comb += branch.payload.eq(self.i.payload)
            m.d.comb += branch.valid.eq(self.i.valid & ~has_it)
        served = taken | Cat(branch.ready for branch in self.o)
        m.d.comb += self.i.ready.eq(served.all())
        with m.If(self.i.valid):
            m.d.sync += taken.eq(Mux(self.i.ready, 0, served))
        return m


class Add(wiring.Component):
    """`o = a + b`, lane by lane, one cycle later. `total` must have room for every sum."""

    a: Any
    b: Any
    o: Any

    def __init__(self, a: Tensor, b: Tensor, total: Tensor, *, lanes: int) -> None:
        super().__init__(
            {"a": In(beats(a, lanes)), "b": In(beats(b, lanes)), "o": Out(beats(total, lanes))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        both = self.a.valid & self.b.valid
        with m.If(self.o.ready | ~self.o.valid):
            m.d.comb += [self.a.ready.eq(both), self.b.ready.eq(both)]
            m.d.sync += self.o.valid.eq(both)
            for total, a, b in zip(self.o.payload, self.a.payload, self.b.payload, strict=True):
                m.d.sync += total.eq(a + b)
        return m


class MaxPool(wiring.Component):
    """The maximum of each `size` x `size` cell of `tensor`, channel by channel.

    It stores one row of running maxima. Rows and columns that fill no cell are dropped.
    """

    i: Any
    o: Any

    def __init__(self, tensor: Tensor, *, size: int, lanes: int) -> None:
        if tensor.channels % lanes:
            raise ValueError(f"{lanes} lanes do not divide {tensor.channels} channels")
        self.tensor, self.size, self.pixel_beats = tensor, size, tensor.channels // lanes
        super().__init__({"i": In(beats(tensor, lanes)), "o": Out(beats(tensor, lanes))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        height, width, _ = self.tensor.shape
        layout = self.i.payload.shape()
        depth = ceil(width / self.size) * self.pixel_beats
        m.submodules.maxima = maxima = memory.Memory(shape=layout, depth=depth, init=[])
        read, write = maxima.read_port(domain="comb"), maxima.write_port()

        free = self.o.ready | ~self.o.valid
        step = self.i.valid & free
        _, pixel_ends = _count(m, self.pixel_beats, step)
        _, row_ends = _count(m, width, pixel_ends)
        _, tile_ends = _count(m, height, row_ends)
        across, cell_ends = _count(m, self.size, pixel_ends, restart=row_ends)
        down, _ = _count(m, self.size, row_ends, restart=tile_ends)

        with m.If(row_ends):
            m.d.sync += read.addr.eq(0)
        with m.Elif(pixel_ends & ~cell_ends):
            m.d.sync += read.addr.eq(read.addr - (self.pixel_beats - 1))
        with m.Elif(step):
            m.d.sync += read.addr.eq(read.addr + 1)

        first = (across == 0) & (down == 0)
        for best, new, old in zip(write.data, self.i.payload, read.data, strict=True):
            m.d.comb += best.eq(Mux(first | (new > old), new, old))
        m.d.comb += [self.i.ready.eq(free), write.addr.eq(read.addr), write.en.eq(step)]
        with m.If(free):
            last = (across == self.size - 1) & (down == self.size - 1)
            m.d.sync += [self.o.valid.eq(self.i.valid & last), self.o.payload.eq(write.data)]
        return m


def _count(m: Module, length: int, step: Value, restart: Any = 0) -> tuple[Signal, Signal]:
    """A counter of steps modulo `length`, and the signal that a step takes it round."""
    count, wraps = Signal(range(max(length, 2))), Signal()
    m.d.comb += wraps.eq(step & (count == length - 1))
    with m.If(step):
        m.d.sync += count.eq(Mux(wraps | restart, 0, count + 1))
    return count, wraps
