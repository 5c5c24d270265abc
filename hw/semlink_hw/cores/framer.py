"""Latents to a frame's information bits. `semlink.frames.pack_frames` is the reference."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from semlink.polar.crc import CRC16
from semlink_hw.cores.datapath import Bit, Byte, setting_ports, transfer


class Framer(wiring.Component):
    """Sends `payload_bits` bits of latents, most significant first, and then their CRC if `crc`.

    It gives one bit a cycle. After a chunk's last latent, zeros fill the payload. `last` is set
    on that latent's bits, and so somewhere in the chunk's last frame and in no other.
    """

    def __init__(self, latent_bits: int) -> None:
        self._latent_bits = latent_bits
        super().__init__(
            {
                "input": In(stream.Signature(Byte)),
                "output": Out(stream.Signature(Bit)),
                **setting_ports("payload_bits", "crc"),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        latent, bit = self.input, self.output
        top = self._latent_bits - 1
        place = Signal(range(self._latent_bits), init=top)
        sent = Signal.like(self.payload_bits, name="sent", init=1)  # with the bit on offer
        remainder = Signal(CRC16.width, init=CRC16.initial)
        padding = Signal()

        with m.FSM():
            with m.State("payload"):
                m.d.comb += bit.valid.eq(latent.valid | padding)
                with m.If(~padding):
                    m.d.comb += bit.p.data.eq(latent.p.data.bit_select(place, 1))
                    m.d.comb += bit.p.last.eq(latent.p.last)
                    m.d.comb += latent.ready.eq(bit.ready & (place == 0))
                    with m.If(transfer(bit)):
                        m.d.sync += place.eq(Mux(place == 0, top, place - 1))
                        m.d.sync += padding.eq(latent.ready & latent.p.last)
                with m.If(transfer(bit)):
                    feedback = Mux(remainder[-1] ^ bit.p.data, CRC16.polynomial, 0)
                    m.d.sync += [remainder.eq(remainder << 1 ^ feedback), sent.eq(sent + 1)]
                    with m.If(sent == self.payload_bits):
                        m.d.sync += [padding.eq(0), sent.eq(1)]
                        with m.If(self.crc):
                            m.next = "crc"
                        with m.Else():
                            m.d.sync += remainder.eq(CRC16.initial)
            with m.State("crc"):
                m.d.comb += [bit.valid.eq(1), bit.p.data.eq(remainder[-1])]
                with m.If(bit.ready):
                    m.d.sync += [remainder.eq(remainder << 1), sent.eq(sent + 1)]
                    with m.If(sent == CRC16.width):
                        m.d.sync += [remainder.eq(CRC16.initial), sent.eq(1)]
                        m.next = "payload"
        return m
