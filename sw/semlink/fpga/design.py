"""The block design on the Zynq: the one source for the RTL top, the driver and the `.hwh`.

The overlay's top holds up to two cores that share only the clock and the reset. Each has one
AXI-Lite port, and a stream in and a stream out to an AXI DMA of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

PART = "xc7z020clg400-1"
TOP = "semlink_overlay"  # the Verilog module
INSTANCE = "semlink"  # its cell in the block design
CLOCK, RESET = "aclk", "aresetn"  # from FCLK0; the reset is synchronous and active low
CLOCK_MHZ = 100.0

STREAM_BITS = 64  # also the width of the DMAs' memory ports and of the Zynq's HP0
BEAT_BYTES = STREAM_BITS // 8

DMA_VLNV = "xilinx.com:ip:axi_dma:7.1"
DMA_SPAN = 0x1_0000
DMA_PARAMETERS = {
    "c_include_sg": 0,
    "c_sg_length_width": 26,
    "c_include_mm2s": 1,
    "c_include_s2mm": 1,
    "c_m_axi_mm2s_data_width": STREAM_BITS,
    "c_m_axi_s2mm_data_width": STREAM_BITS,
    "c_m_axis_mm2s_tdata_width": STREAM_BITS,
    "c_s_axis_s2mm_tdata_width": STREAM_BITS,
}


@dataclass(frozen=True)
class Core:
    """A core's place in the design. Addresses are the processor's, through its port GP0."""

    name: str
    identity: int  # what its `id` register reads
    address: int
    address_bits: int
    dma_address: int

    @property
    def module(self) -> str:
        return f"semlink_{self.name}"

    @property
    def dma(self) -> str:
        """The DMA's cell in the block design."""
        return f"dma_{self.name}"

    @property
    def span(self) -> int:
        return 1 << self.address_bits

    def bus(self, prefix: str) -> str:
        """The name on the top of the core's bus `s_axi`, `s_axis` or `m_axis`."""
        return f"{prefix}_{self.name}"

    def pins(self) -> dict[str, dict[str, tuple[str, int]]]:
        """Each bus's pins, with their direction and width."""
        address = self.address_bits
        requests = {"awaddr": address, "awvalid": 1, "wdata": 32, "wstrb": 4, "wvalid": 1}
        requests |= {"bready": 1, "araddr": address, "arvalid": 1, "rready": 1}
        replies = {"awready": 1, "wready": 1, "bresp": 2, "bvalid": 1}
        replies |= {"arready": 1, "rdata": 32, "rresp": 2, "rvalid": 1}
        beat = {"tdata": STREAM_BITS, "tlast": 1, "tvalid": 1}
        return {
            "s_axi": _directed(requests, replies),
            "s_axis": _directed(beat, {"tready": 1}),
            "m_axis": _directed({"tready": 1}, {**beat, "tkeep": BEAT_BYTES}),
        }

    def segments(self) -> list[tuple[str, str, int, int]]:
        """The address ranges of the core and its DMA: cell, bus, first address and size."""
        return [
            (INSTANCE, self.bus("s_axi"), self.address, self.span),
            (self.dma, "S_AXI_LITE", self.dma_address, DMA_SPAN),
        ]


def _directed(inputs: dict[str, int], outputs: dict[str, int]) -> dict[str, tuple[str, int]]:
    groups = (("input", inputs), ("output", outputs))
    return {pin: (direction, width) for direction, pins in groups for pin, width in pins.items()}


TRANSMIT = Core("transmit", int.from_bytes(b"SLTX", "big"), 0x4080_0000, 23, 0x4040_0000)
RECEIVE = Core("receive", int.from_bytes(b"SLRX", "big"), 0x4000_0000, 16, 0x4041_0000)
CORES = {core.name: core for core in (TRANSMIT, RECEIVE)}
