"""The encoder's top: FINN's units and our cores, joined by width converters and FIFOs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from math import lcm
from typing import Any

from amaranth import ClockDomain, ClockSignal, Const, Instance, Module, ResetSignal, Signal
from amaranth.hdl import DomainRenamer, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from semlink.fpga.parameters import Region
from semlink_hw.finn import costs
from semlink_hw.finn.cores import Add, Fork, MaxPool, beats
from semlink_hw.finn.folding import Fold
from semlink_hw.finn.layers import Layer, Tensor
from semlink_hw.finn.parameter_port import AXI_LITE, IDLE_AXI_LITE, ParameterPort

Stream = Any  # an Amaranth stream whose payload is an array of lanes


class EncoderTop(wiring.Component):
    """Pixels in and latents out, one byte a beat, with the tiles back to back.

    `aresetn` is synchronous. It empties the pipeline, and keeps the weights and thresholds.
    """

    def __init__(
        self,
        name: str,
        layers: Sequence[Layer],
        folds: Mapping[str, Fold],
        regions: Mapping[str, Region],
        *,
        hls: bool = False,
    ) -> None:
        self.name, self.layers, self.folds, self.regions = name, layers, folds, regions
        self.hls = hls
        super().__init__(
            {
                "aclk": In(1),
                "aresetn": In(1),
                "s_axis_tdata": In(8),
                "s_axis_tvalid": In(1),
                "s_axis_tready": Out(1),
                "m_axis_tdata": Out(8),
                "m_axis_tvalid": Out(1),
                "m_axis_tready": In(1),
                **{f"s_axil_{pin}": member for pin, member in AXI_LITE.items()},
            }
        )

    def elaborate(self: Any, platform: object) -> Module:
        m = Module()
        m.domains += [ClockDomain("bus"), ClockDomain("sync")]
        port = ParameterPort(self.regions)
        m.submodules.parameters = DomainRenamer("bus")(port)
        for pin, member in AXI_LITE.items():
            outer, inner = getattr(self, f"s_axil_{pin}"), getattr(port, pin)
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)

        stitcher = _Stitcher(m, self.name, port, self.hls)
        pixels = stitcher.stream("pixels", self.layers[0].input, 1)
        latents = stitcher.chain(pixels, self.layers, self.folds)
        m.d.comb += [
            ClockSignal("bus").eq(self.aclk),
            ResetSignal("bus").eq(~self.aresetn),
            ClockSignal().eq(self.aclk),
            ResetSignal().eq(~self.aresetn | port.restart),
            pixels.payload.eq(self.s_axis_tdata),
            pixels.valid.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(pixels.ready),
            self.m_axis_tdata.eq(latents.payload[0]),
            self.m_axis_tvalid.eq(latents.valid),
            latents.ready.eq(self.m_axis_tready),
        ]
        return m


class _Stitcher:
    """Each method adds hardware that consumes a stream, and returns the stream that it makes."""

    def __init__(self, m: Module, prefix: str, port: ParameterPort, hls: bool) -> None:
        self.m, self.prefix, self.port, self.hls = m, prefix, port, hls

    def stream(self, name: str, tensor: Tensor, lanes: int) -> Stream:
        return beats(tensor, lanes).create(path=(name,))

    def chain(self, pixels: Stream, layers: Sequence[Layer], folds: Mapping[str, Fold]) -> Stream:
        readers = Counter(x for layer in layers for x in layer.inputs)
        taps = {layers[0].input: self.fork(pixels, layers[0].input, readers[layers[0].input])}
        for layer in layers:
            fold = folds[layer.name]
            inputs = [
                self.convert(f"{layer.name}_in{i}", taps[x].pop(), x, fold.lanes_in)
                for i, x in enumerate(layer.inputs)
            ]
            build = self.product if layer.multiplies else getattr(self, layer.op)
            output = build(layer, fold, *inputs)
            taps[layer.output] = self.fork(output, layer.output, readers[layer.output])
        return self.convert("latents", output, layer.output, 1)

    def product(self, layer: Layer, fold: Fold, x: Stream) -> Stream:
        name, tensor = layer.name, layer.input
        if layer.slides:
            x = self.fifo(f"{name}_rows", x, tensor, fold.fifos[0])
            if layer.padding:
                x = self.unit(f"{name}_padding", x, tensor, fold.window, **IDLE_AXI_LITE)
            lanes = fold.window * (layer.kernel**2 if fold.parallel else 1)
            x = self.unit(f"{name}_window", x, tensor, lanes)
            x = self.convert(f"{name}_kernels", x, tensor, fold.simd)
        x = self.fifo(f"{name}_inputs", x, tensor, fold.fifos[-1])

        _, width = costs.weight_memory(layer, fold.pe, fold.simd)
        data, valid, ready = Signal(width + -width % 8), Signal(), Signal()
        self.m.submodules[f"{name}_weights"] = Instance(
            f"{self.prefix}_{name}_multiplier_memstream_wrapper",
            **_finn_clock(),
            **self.port.unit_ports(name),
            **_tied_low("ap_clk2x", "s_axis_0_tvalid", "s_axis_0_tdata"),
            **_tied_low("s_axilite_AWPROT", "s_axilite_ARPROT"),
            o_m_axis_0_tdata=data,
            o_m_axis_0_tvalid=valid,
            i_m_axis_0_tready=ready,
        )
        weights = {"i_in1_V_TDATA": data, "i_in1_V_TVALID": valid, "o_in1_V_TREADY": ready}
        ports = weights if self.hls else weights | _tied_low("ap_clk2x")
        return self.unit(f"{name}_multiplier", x, layer.output, fold.pe, **ports)

    def threshold(self, layer: Layer, fold: Fold, x: Stream) -> Stream:
        ports = self.port.unit_ports(layer.name) | _tied_low("in1_V_TVALID", "in1_V_TDATA")
        return self.unit(f"{layer.name}_thresholds", x, layer.output, fold.pe, **ports)

    def max_pool(self, layer: Layer, fold: Fold, x: Stream) -> Stream:
        pool = MaxPool(layer.input, size=layer.kernel, lanes=fold.pe)
        self.m.submodules[layer.name] = pool
        wiring.connect(self.m, x, pool.i)
        return pool.o

    def add(self, layer: Layer, fold: Fold, *inputs: Stream) -> Stream:
        a, b = layer.inputs
        self.m.submodules[layer.name] = add = Add(a, b, layer.output, lanes=fold.pe)
        for i, sink in enumerate((add.a, add.b)):
            queued = self.fifo(f"{layer.name}_wait{i}", inputs[i], layer.inputs[i], fold.fifos[i])
            wiring.connect(self.m, queued, sink)
        return add.o

    def fork(self, x: Stream, tensor: Tensor, branches: int) -> list[Stream]:
        if branches < 2:
            return [x]
        fork = Fork(tensor, lanes=len(x.payload), branches=branches)
        self.m.submodules[f"{tensor.name}_fork"] = fork
        wiring.connect(self.m, x, fork.i)
        return list(fork.o)

    def convert(self, name: str, x: Stream, tensor: Tensor, lanes: int) -> Stream:
        """Widen, then narrow: FINN's converter is small and never pauses only at a whole ratio."""
        for stage, lanes_out in (("widen", lcm(len(x.payload), lanes)), ("narrow", lanes)):
            if (lanes_in := len(x.payload)) != lanes_out:
                sizes = {"p_PI": lanes_in, "p_PO": lanes_out, "p_N": max(lanes_in, lanes_out)}
                y = self.stream(f"{name}_{stage}", tensor, lanes_out)
                self._library("vpc", f"{name}_{stage}", x, y, p_W=tensor.bits, **sizes)
                x = y
        return x

    def fifo(self, name: str, x: Stream, tensor: Tensor, depth: int) -> Stream:
        y = self.stream(name, tensor, len(x.payload))
        width = len(x.payload) * tensor.bits
        style = costs.ram_style(depth - 1, width)
        self._library("fifo", name, x, y, p_DEPTH=depth, p_DATA_WIDTH=width, p_RAM_STYLE=style)
        return y

    def unit(self, name: str, x: Stream, tensor: Tensor, lanes: int, **ports: Any) -> Stream:
        """A module that FINN generated. Its streams are padded to whole bytes."""
        y = self.stream(name, tensor, lanes)
        padded_in, padded_out = (_whole_bytes(stream.payload.as_value()) for stream in (x, y))
        self.m.d.comb += [padded_in.eq(x.payload), y.payload.as_value().eq(padded_out)]
        self.m.submodules[name] = Instance(
            f"{self.prefix}_{name}",
            **_finn_clock(),
            i_in0_V_TDATA=padded_in,
            i_in0_V_TVALID=x.valid,
            o_in0_V_TREADY=x.ready,
            o_out0_V_TDATA=padded_out,
            o_out0_V_TVALID=y.valid,
            i_out0_V_TREADY=y.ready,
            **ports,
        )
        return y

    def _library(self, module: str, name: str, x: Stream, y: Stream, **parameters: Any) -> None:
        self.m.submodules[name] = Instance(
            module,
            i_clk=ClockSignal(),
            i_rst=ResetSignal(),
            i_idat=x.payload,
            i_ivld=x.valid,
            o_irdy=x.ready,
            o_odat=y.payload,
            o_ovld=y.valid,
            i_ordy=y.ready,
            **parameters,
        )


def _finn_clock() -> dict[str, Any]:
    return {"i_ap_clk": ClockSignal(), "i_ap_rst_n": ~ResetSignal()}


def _tied_low(*pins: str) -> dict[str, Any]:
    return {f"i_{pin}": Const(0, 1) for pin in pins}


def _whole_bytes(value: Value) -> Signal:
    return Signal(len(value) + -len(value) % 8)
