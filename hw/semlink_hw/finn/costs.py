"""What each piece of an encoder takes of a 7-series FPGA. The LUT figures are rough."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, lcm

from semlink_hw.finn.layers import Layer

DSP_PORT_BITS = 25
BRAM18_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
# As scarce as each other in an xc7z020 that also holds the polar decoder.
LUTS_PER_BRAM36, LUTS_PER_DSP = 200, 120


@dataclass(frozen=True)
class Resources:
    """DSP48E1 slices, 36-kbit block memories and LUTs."""

    dsp: int = 0
    bram36: float = 0
    lut: int = 0

    def __add__(self, other: Resources) -> Resources:
        return Resources(self.dsp + other.dsp, self.bram36 + other.bram36, self.lut + other.lut)

    def __mul__(self, count: int) -> Resources:
        return Resources(self.dsp * count, self.bram36 * count, self.lut * count)

    def __str__(self) -> str:
        return f"{self.dsp} DSPs, {self.bram36:g} BRAM36 and {self.lut:,} LUTs"

    def fits(self, budget: Resources) -> bool:
        return self.dsp <= budget.dsp and self.bram36 <= budget.bram36 and self.lut <= budget.lut

    def area(self, luts_per_dsp: int = LUTS_PER_DSP) -> float:
        """All three as one figure, in LUTs."""
        return self.lut + LUTS_PER_BRAM36 * self.bram36 + luts_per_dsp * self.dsp


# What a PYNQ-Z2 has left for the encoder, beside the polar codec and AMD's DMA.
XC7Z020 = Resources(dsp=220, bram36=100, lut=27_000)


def memory(depth: int, width: int) -> Resources:
    """In block RAM or in LUTs, whichever is the smaller share of the part."""
    blocks = min(ceil(depth / rows) * ceil(width / bits) for rows, bits in BRAM18_SHAPES)
    banks = ceil(depth / 64)
    luts = 4 * ceil(width / 6) if depth <= 32 else banks * 4 * ceil(width / 3) + banks // 2 * width
    return min(Resources(lut=luts), Resources(bram36=blocks / 2), key=Resources.area)


def ram_style(depth: int, width: int) -> str:
    return "block" if memory(depth, width).bram36 else "distributed"


def fifo(depth: int, width: int) -> Resources:
    return memory(depth - 1, width) + Resources(lut=35) if depth else Resources()


def converter(lanes_in: int, lanes_out: int, bits: int) -> Resources:
    if lanes_in == lanes_out:
        return Resources()
    return Resources(lut=20 + (lcm(lanes_in, lanes_out) + lanes_out) * bits)


def line_buffer(layer: Layer, lanes: int, parallel: bool) -> tuple[int, int]:
    """The depth and width of a window's memory. The parallel kind has one for each row."""
    row = (layer.input.shape[1] + 2 * layer.padding) * layer.input.channels // lanes
    rows = 1 if parallel else layer.kernel + layer.stride - 1.75
    return ceil(rows * row), lanes * layer.input.bits


def window(layer: Layer, lanes: int, parallel: bool) -> Resources:
    """With its padding."""
    depth, width = line_buffer(layer, lanes, parallel)
    if parallel:
        return memory(depth, width) * (layer.kernel - 1) + Resources(lut=150 + width)
    return memory(depth, width) + Resources(lut=300 + width)


def weight_memory(layer: Layer, pe: int, simd: int) -> tuple[int, int]:
    return layer.fan_in * layer.output.channels // (pe * simd), pe * simd * layer.weight_bits


def multiplier(layer: Layer, pe: int, simd: int) -> Resources:
    """A matrix-vector unit with its weights. One DSP serves several outputs of the same input."""
    product_bits = layer.weight_bits + layer.input.bits - 1
    outputs_per_dsp = 1 + (DSP_PORT_BITS - layer.weight_bits) // product_bits
    depth, width = weight_memory(layer, pe, simd)
    cost = Resources(
        dsp=ceil(pe / outputs_per_dsp) * simd,
        lut=120 + pe * simd * (product_bits + 7) + pe * 3 * layer.output.bits,
    )
    cost += memory(depth, width) + memory(8, width)
    if pe < layer.output.channels:
        cost += memory(layer.fan_in // simd, simd * layer.input.bits)
    return cost


def threshold_stages(layer: Layer, pe: int) -> list[tuple[int, int]]:
    """The depth and width of each memory of one lane's binary search."""
    rows = 1 if layer.shared else layer.output.channels // pe
    return [(rows << stage, layer.threshold_bits) for stage in range(layer.steps.bit_length())]


def shallowest_block(layer: Layer, pe: int) -> int:
    """The depth from which those memories go into block RAM."""
    stages = threshold_stages(layer, pe)
    blocks = (depth for depth, width in stages if ram_style(depth, width) == "block")
    return next(blocks, stages[-1][0] + 1)


def thresholds(layer: Layer, pe: int) -> Resources:
    lane = Resources()
    for depth, width in threshold_stages(layer, pe):
        lane += memory(depth, width) + Resources(lut=width + 6)
    return lane * pe + Resources(lut=60)


def max_pool(layer: Layer, pe: int) -> Resources:
    width = pe * layer.input.bits
    return memory(layer.output.size // layer.output.shape[0] // pe, width) + Resources(
        lut=40 + 2 * width
    )
