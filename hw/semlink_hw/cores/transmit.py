"""The transmit core: pixels to coded bits, or to an analog model's latents."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

from amaranth import Cat, ClockSignal, Const, Instance, Module, ResetSignal
from amaranth.lib import fifo, stream, wiring

from semlink.fpga.design import TRANSMIT
from semlink_hw.cores.chunks import BytePacker, ByteUnpacker, count_items
from semlink_hw.cores.datapath import datapath_ports, instantiate, transfer
from semlink_hw.cores.framer import Framer
from semlink_hw.cores.polar_encoder import PolarEncoder
from semlink_hw.cores.shell import Shell
from semlink_hw.synth import to_verilog

if TYPE_CHECKING:
    from semlink.bundle import Manifest

ENCODER = "semlink_encoder"  # the module that `semlink_hw.finn` generates
QUEUED_LATENTS = 2048  # one block RAM, so that the encoder runs on while a frame is transformed


class TransmitChain(wiring.Component):
    """pixels -> FINN's encoder -> queue -> framer -> polar encoder

    A chunk is `count` tiles back to back, a byte for each value, with the channels innermost.
    It gives whole frames or, without a `polar_encoder`, a signed byte for each latent. An item
    is done when its last latent leaves FINN's encoder.
    """

    def __init__(self, manifest: Manifest, polar_encoder: PolarEncoder | None) -> None:
        self._manifest, self._polar_encoder = manifest, polar_encoder
        framing = ("payload_bits", "crc", "code_beats", "systematic", "frozen")
        super().__init__(datapath_ports("parameters", *(framing if polar_encoder else ())))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.unpacker = unpacker = ByteUnpacker(prod(self._manifest.tile_shape))
        wiring.connect(m, wiring.flipped(self.input), unpacker.input)
        m.d.comb += [unpacker.count.eq(self.count), self.errors.eq(unpacker.errors)]
        # This queue keeps FINN's handshake and the unpacker's out of one path.
        m.submodules.pixels = pixels = fifo.SyncFIFO(width=8, depth=4)
        wiring.connect(m, unpacker.output, pixels.w_stream)

        latents = self._neural_encoder(m, pixels.r_stream)
        ends_tile, ends_chunk = count_items(
            m, transfer(latents), self._manifest.latents, self.count
        )
        m.submodules.queue = queue = fifo.SyncFIFOBuffered(width=9, depth=QUEUED_LATENTS)
        m.d.comb += [
            queue.w_data.eq(Cat(latents.p, ends_chunk)),
            queue.w_en.eq(latents.valid),
            latents.ready.eq(queue.w_rdy),
            self.item_done.eq(transfer(latents) & ends_tile),
        ]

        if self._polar_encoder:
            output = self._frames(m, queue.r_stream, self._polar_encoder)
        else:
            m.submodules.packer = packer = BytePacker()
            wiring.connect(m, queue.r_stream, packer.input)
            output = packer.output
        wiring.connect(m, output, wiring.flipped(self.output))

        with m.If(transfer(output) & output.p.last):
            m.d.sync += self.busy.eq(0)
        with m.If(transfer(pixels.r_stream)):
            m.d.sync += self.busy.eq(1)
        return m

    def _neural_encoder(self, m: Module, pixels: Any) -> Any:
        latents, load = stream.Signature(8).create(path=("latents",)), self.parameters
        address = Cat(Const(0, 2), load.p.word)
        m.submodules.encoder = Instance(
            ENCODER,
            i_aclk=ClockSignal(),
            i_aresetn=~ResetSignal(),
            i_s_axis_tdata=pixels.p,
            i_s_axis_tvalid=pixels.valid,
            o_s_axis_tready=pixels.ready,
            o_m_axis_tdata=latents.p,
            o_m_axis_tvalid=latents.valid,
            i_m_axis_tready=latents.ready,
            # The encoder takes one write at a time, and is never read. A write ends only with its
            # answer, because the last one restarts the encoder, which would drop early pixels.
            i_s_axil_awaddr=address,
            i_s_axil_awvalid=load.valid,
            i_s_axil_wdata=load.p.data,
            i_s_axil_wstrb=Const(-1, 4),
            i_s_axil_wvalid=load.valid,
            o_s_axil_bvalid=load.ready,
            i_s_axil_bready=1,
            i_s_axil_araddr=Const(0, len(address)),
            i_s_axil_arvalid=0,
            i_s_axil_rready=1,
        )
        return latents

    def _frames(self, m: Module, latents: Any, polar: PolarEncoder) -> Any:
        m.submodules.framer = framer = Framer(self._manifest.latent_bits)
        instantiate(m, "polar_encoder", polar)
        wiring.connect(m, latents, framer.input)
        wiring.connect(m, framer.output, polar.input)
        wiring.connect(m, wiring.flipped(self.frozen), polar.frozen)
        m.d.comb += [
            framer.payload_bits.eq(self.payload_bits),
            framer.crc.eq(self.crc),
            polar.code_beats.eq(self.code_beats),
            polar.systematic.eq(self.systematic),
        ]
        return polar.output


def transmit_verilog(manifest: Manifest, shape: int) -> dict[str, str]:
    """The core's Verilog files, apart from those of FINN's encoder."""
    polar = PolarEncoder() if manifest.framing else None
    files = {"polar_encoder.v": to_verilog(polar, "polar_encoder")} if polar else {}
    shell = Shell(TRANSMIT, TransmitChain(manifest, polar), shape=shape)
    return {**files, f"{TRANSMIT.module}.v": to_verilog(shell, TRANSMIT.module)}
