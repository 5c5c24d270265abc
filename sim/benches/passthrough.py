"""A bundle whose latents are its pixels, and its RTL: the transmit core without FINN's build."""

import numpy as np

from semlink.bundle import DECODER, ENCODER, QONNX, Bundle, Framing, Manifest
from semlink.fpga.archive import overlay_shape
from semlink.neural import Network, Step
from semlink_hw.cores.transmit import transmit_verilog

TILE_SHAPE, LATENTS, LATENT_BITS = (1, 2, 3), 6, 5  # so that nothing divides a beat or a frame

ENCODER_RTL = """
module semlink_encoder (
  input aclk, aresetn,
  input [7:0] s_axis_tdata, input s_axis_tvalid, output s_axis_tready,
  output [7:0] m_axis_tdata, output m_axis_tvalid, input m_axis_tready,
  input [21:0] s_axil_awaddr, s_axil_araddr, input [31:0] s_axil_wdata, input [3:0] s_axil_wstrb,
  input s_axil_awvalid, s_axil_wvalid, s_axil_bready, s_axil_arvalid, s_axil_rready,
  output reg s_axil_bvalid
);
  assign {m_axis_tdata, m_axis_tvalid} = {s_axis_tdata, s_axis_tvalid};
  assign s_axis_tready = m_axis_tready;
  always @(posedge aclk) s_axil_bvalid <= s_axil_awvalid & !s_axil_bvalid;
endmodule
"""


def framing_for(frozen, *, systematic, crc_bits):
    tiles = (np.count_nonzero(~frozen) - crc_bits) // (LATENTS * LATENT_BITS)
    return Framing(np.packbits(frozen).tobytes().hex(), int(tiles), systematic, crc_bits)


def manifest_for(framing):
    folding = {"layers": {}, "estimate": {"cycles": LATENTS}}
    return Manifest(
        "passthrough", TILE_SHAPE, LATENTS, LATENT_BITS, framing, folding, snr_range_db=(0, 20)
    )


def write_bundle(folder, framing):
    network = Network(("pixels",), (Step("reshape", ("pixels",), "latents", {"shape": [LATENTS]}),))
    network.save(folder / ENCODER)
    network.save(folder / DECODER)
    (folder / QONNX).touch()
    return Bundle.seal(folder, manifest_for(framing))


def sources(bundle):
    return {"encoder.v": ENCODER_RTL, **transmit_verilog(bundle.manifest, overlay_shape(bundle))}
