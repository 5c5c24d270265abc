"""Between a DMA's beats and the encoder's bytes. A beat's first byte is its lowest."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from semlink.fpga.design import BEAT_BYTES
from semlink_hw.cores.datapath import Byte, Errors, setting_ports, transfer
from semlink_hw.polar import Beat


def count_items(m: Module, step: Value, size: int, count: Value) -> tuple[Value, Value]:
    """Follow a stream of `count` items of `size` steps.

    Returns whether the step on offer ends an item, and whether it ends the chunk.
    """
    offset, item = Signal(range(size)), Signal.like(count, name="item", init=1)
    ends_item = offset == size - 1
    ends_chunk = ends_item & (item == count)
    with m.If(step):
        m.d.sync += offset.eq(Mux(ends_item, 0, offset + 1))
        with m.If(ends_item):
            m.d.sync += item.eq(Mux(ends_chunk, 1, item + 1))
    return ends_item, ends_chunk


class ByteUnpacker(wiring.Component):
    """Turns a chunk of beats into exactly `count` tiles of `tile_bytes` bytes, one a cycle.

    The spare bytes of the last beat are dropped. If TLAST comes early, zeros complete the chunk;
    if it is late, beats are dropped up to it. Either raises an error, and the next chunk is right.
    """

    def __init__(self, tile_bytes: int) -> None:
        self._tile_bytes = tile_bytes
        super().__init__(
            {
                "input": In(stream.Signature(Beat)),
                "output": Out(stream.Signature(8)),
                "errors": Out(Errors),
                **setting_ports("count"),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat, byte, lane = self.input, self.output, Signal(range(BEAT_BYTES))
        _, ends_chunk = count_items(m, transfer(byte), self._tile_bytes, self.count)
        early, missing = Signal(), Signal()
        m.d.comb += [self.errors.early_last.eq(early), self.errors.missing_last.eq(missing)]
        with m.FSM():
            with m.State("unpack"):
                m.d.comb += [byte.valid.eq(beat.valid), byte.p.eq(beat.p.data.word_select(lane, 8))]
                m.d.comb += beat.ready.eq(byte.ready & (lane.all() | ends_chunk))
                with m.If(transfer(byte)):
                    m.d.sync += lane.eq(Mux(ends_chunk, 0, lane + 1))
                with m.If(transfer(beat) & beat.p.last & ~ends_chunk):
                    m.d.comb += early.eq(1)
                    m.next = "pad"
                with m.If(transfer(beat) & ~beat.p.last & ends_chunk):
                    m.d.comb += missing.eq(1)
                    m.next = "drop"
            with m.State("pad"):
                m.d.comb += byte.valid.eq(1)
                with m.If(byte.ready & ends_chunk):
                    m.next = "unpack"
            with m.State("drop"):
                m.d.comb += beat.ready.eq(1)
                with m.If(beat.valid & beat.p.last):
                    m.next = "unpack"
        return m


class BytePacker(wiring.Component):
    """Gathers bytes into beats. Zeros fill the beat that holds a chunk's last byte."""

    def __init__(self) -> None:
        super().__init__(
            {"input": In(stream.Signature(Byte)), "output": Out(stream.Signature(Beat))}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        byte, beat, lane = self.input, self.output, Signal(range(BEAT_BYTES))
        m.d.comb += byte.ready.eq(~beat.valid)
        with m.If(transfer(byte)):
            m.d.sync += [beat.p.data.word_select(lane, 8).eq(byte.p.data), lane.eq(lane + 1)]
            m.d.sync += [beat.p.last.eq(byte.p.last), beat.valid.eq(byte.p.last | lane.all())]
        with m.If(transfer(beat)):
            m.d.sync += [beat.valid.eq(0), beat.p.data.eq(0), lane.eq(0)]
        return m
