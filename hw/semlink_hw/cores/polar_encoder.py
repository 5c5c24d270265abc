"""The polar encoder. `semlink.polar.PolarCode.encode` is the reference."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import memory, stream, wiring
from amaranth.lib.wiring import In, Out

from semlink.fpga.design import STREAM_BITS
from semlink.fpga.registers import WINDOWS
from semlink_hw.cores.datapath import Bit, setting_ports
from semlink_hw.polar import Beat

MAX_BEATS = WINDOWS["frozen"].words * 32 // STREAM_BITS


class PolarEncoder(wiring.Component):
    """Information bits, one a cycle, to codewords of `code_beats` beats, with bit 0 lowest.

    The frame is laid out in a memory of 64-bit rows. Bit j of its transform is the XOR of the
    bits whose index contains j's ones, so each row in turn is replaced by the XOR of such rows,
    transformed within itself. For a systematic code that is done twice, with the frozen bits
    cleared between, which is right for every mask with `PolarCode.two_pass_systematic`.

    A frame of 2,048 bits takes 2,112 cycles to lay out and 275 for each transform. If any of its
    bits had `last`, so has its last beat.
    """

    def __init__(self) -> None:
        super().__init__(
            {
                "input": In(stream.Signature(Bit)),
                "output": Out(stream.Signature(Beat)),
                **setting_ports("frozen", "code_beats", "systematic"),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        row, other = Signal(range(MAX_BEATS)), Signal(range(MAX_BEATS))
        column = Signal(range(STREAM_BITS))
        bits = Signal(STREAM_BITS, reset_less=True)
        first_pass, ends_chunk = Signal(), Signal()
        final_row = Signal.like(row, name="final_row", reset_less=True)
        m.d.sync += final_row.eq(self.code_beats - 1)
        next_row = (row + 1) & final_row
        frozen = self._frozen_row(m, row)

        m.submodules.frame = frame = memory.Memory(shape=STREAM_BITS, depth=MAX_BEATS, init=[])
        write, read = frame.write_port(), frame.read_port(domain="comb")
        m.d.comb += [write.addr.eq(row), read.addr.eq(other)]
        transformed = _transform(m, bits)
        m.d.comb += self.output.p.data.eq(transformed)
        m.d.comb += self.output.p.last.eq(ends_chunk & (row == final_row))

        def advance() -> None:
            m.d.sync += [row.eq(next_row), other.eq(next_row), bits.eq(0)]

        with m.FSM():
            with m.State("fetch"):
                skip = Signal(STREAM_BITS, reset_less=True)
                m.d.sync += skip.eq(frozen)
                # A frame does not begin before its first bit, as the code may change until then.
                with m.If(self.input.valid | row.any()):
                    m.next = "fill"
            with m.State("fill"):
                m.d.comb += self.input.ready.eq(~skip[0])
                with m.If(skip[0] | self.input.valid):
                    m.d.sync += bits.eq(Cat(bits[1:], self.input.p.data & ~skip[0]))
                    m.d.sync += [skip.eq(skip >> 1), column.eq(column + 1)]
                    m.d.sync += ends_chunk.eq(ends_chunk | self.input.p.last & ~skip[0])
                    with m.If(column.all()):
                        m.next = "store"
            with m.State("store"):
                m.d.comb += [write.en.eq(1), write.data.eq(bits)]
                m.d.sync += first_pass.eq(self.systematic)
                advance()
                m.next = "fetch"
                with m.If(row == final_row):
                    m.next = "sum"
            with m.State("sum"):
                m.d.sync += [bits.eq(bits ^ read.data), other.eq(other + 1 | row)]
                with m.If(other == final_row):
                    m.next = "emit"
                    with m.If(first_pass):
                        m.next = "clear frozen"
            with m.State("clear frozen"):
                m.d.comb += [write.en.eq(1), write.data.eq(transformed & ~frozen)]
                m.d.sync += first_pass.eq(row != final_row)
                advance()
                m.next = "sum"
            with m.State("emit"):
                m.d.comb += self.output.valid.eq(1)
                with m.If(self.output.ready):
                    advance()
                    m.next = "sum"
                    with m.If(row == final_row):
                        m.d.sync += ends_chunk.eq(0)
                        m.next = "fetch"
        return m

    def _frozen_row(self, m: Module, row: Value) -> Value:
        m.submodules.mask = mask = memory.Memory(shape=STREAM_BITS, depth=MAX_BEATS, init=[])
        write, read = mask.write_port(granularity=32), mask.read_port(domain="comb")
        load = self.frozen
        m.d.comb += [
            write.addr.eq(load.p.word[1:]),
            write.data.eq(load.p.data.replicate(2)),
            write.en.eq(Mux(load.valid, 1 << load.p.word[0], 0)),
            load.ready.eq(1),
            read.addr.eq(row),
        ]
        return read.data


def _transform(m: Module, bits: Value) -> Value:
    """The polar transform of one row, as a network of butterflies."""
    for stage in range(len(bits).bit_length() - 1):
        upper = sum(1 << i for i in range(len(bits)) if not i >> stage & 1)
        result = Signal(len(bits), name=f"butterflies{stage}")
        m.d.comb += result.eq(bits ^ (bits >> (1 << stage) & upper))
        bits = result
    return bits
