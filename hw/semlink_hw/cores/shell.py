"""The AXI ports, registers, counters and soft reset around a datapath."""

from __future__ import annotations

from typing import Any

from amaranth import Cat, ClockDomain, DomainRenamer, Module, Mux, ResetSignal, Signal, Value
from amaranth.lib import fifo, wiring
from amaranth.lib.wiring import In, Out

from semlink.fpga.design import CLOCK, RESET, Core
from semlink.fpga.registers import STATUS, VERSION, WINDOWS, registers_of
from semlink_hw.cores.datapath import transfer
from semlink_hw.polar import Beat

RESET_CYCLES = 8


class Shell(wiring.Component):
    """A core with flat, AXI-named ports, as `Core.pins` lists them.

    `datapath` has the ports of `datapath_ports`. Both streams pass through a short queue, so no
    path runs from a pin to the datapath. Registers are written as whole words. An address with
    nothing behind it ignores writes and reads as zero, because a bus error would kill the
    program on the processor.
    """

    def __init__(self, core: Core, datapath: wiring.Component, *, shape: int = 0) -> None:
        self._datapath = datapath
        self._map = registers_of(core)
        self._constants = {"id": core.identity, "version": VERSION, "shape": shape}
        pins = {
            f"{bus}_{pin}": (In if direction == "input" else Out)(width)
            for bus, pins in core.pins().items()
            for pin, (direction, width) in pins.items()
        }
        super().__init__({CLOCK: In(1), RESET: In(1), **pins})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        # A soft reset clears the domain `flow` and leaves the registers, in `sync`, alone.
        m.domains.sync = sync = ClockDomain(local=True)
        m.domains.flow = flow = ClockDomain(local=True)
        resetting = Signal(RESET_CYCLES, init=-1)
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        m.d.comb += [flow.clk.eq(self.aclk), flow.rst.eq(resetting[0])]
        m.submodules.datapath = DomainRenamer("flow")(self._datapath)

        value = {
            name: Signal(register.bits, name=name, init=self._constants.get(name, 0))
            for name, register in self._map.items()
        }
        written = self._write_port(m, value, hold=resetting[0])
        self._read_port(m, value)
        self._streams(m, value["status"])
        self._counters(m, value, clear=written["count"])
        m.d.sync += resetting.eq(Mux(written["reset"], -1, resetting >> 1))
        return m

    def _write_port(self, m: Module, value: dict[str, Signal], hold: Value) -> dict[str, Value]:
        """Carry out AXI-Lite writes, and return a strobe for each register."""
        address, word = Signal.like(self.s_axi_awaddr), Signal(32)
        pending = Signal()
        accept = self.s_axi_awvalid & self.s_axi_wvalid & ~pending & ~self.s_axi_bvalid
        m.d.comb += [self.s_axi_awready.eq(accept), self.s_axi_wready.eq(accept)]
        with m.If(accept):
            m.d.sync += [pending.eq(1), address.eq(self.s_axi_awaddr), word.eq(self.s_axi_wdata)]
        with m.If(self.s_axi_bready):
            m.d.sync += self.s_axi_bvalid.eq(0)

        writing, stalled = pending & ~hold, []
        ports = self._datapath.signature.members
        for name in (name for name in WINDOWS if name in ports):
            port, size = getattr(self._datapath, name), 4 * WINDOWS[name].words
            inside = address[size.bit_length() - 1 :] == WINDOWS[name].offset // size
            m.d.comb += [port.p.word.eq(address[2:]), port.p.data.eq(word)]
            m.d.comb += port.valid.eq(writing & inside)
            stalled.append(port.valid & ~port.ready)
        with m.If(writing & ~Cat(stalled).any()):
            m.d.sync += [pending.eq(0), self.s_axi_bvalid.eq(1)]

        written = {name: writing & (address == r.offset) for name, r in self._map.items()}
        for name in (name for name, register in self._map.items() if register.access == "rw"):
            with m.If(written[name]):
                m.d.sync += value[name].eq(word)
            if name in ports:
                m.d.comb += getattr(self._datapath, name).eq(value[name])
        return written

    def _read_port(self, m: Module, value: dict[str, Signal]) -> None:
        address, pending = Signal.like(self.s_axi_araddr, name="read_address"), Signal()
        m.d.comb += self.s_axi_arready.eq(~pending & ~self.s_axi_rvalid)
        m.d.sync += pending.eq(self.s_axi_arvalid & self.s_axi_arready)
        m.d.sync += address.eq(self.s_axi_araddr)
        with m.If(pending):
            m.d.sync += [self.s_axi_rvalid.eq(1), self.s_axi_rdata.eq(0)]
            with m.Switch(address):
                for name, register in self._map.items():
                    with m.Case(register.offset):
                        m.d.sync += self.s_axi_rdata.eq(value[name])
        with m.Elif(self.s_axi_rready):
            m.d.sync += self.s_axi_rvalid.eq(0)

    def _streams(self, m: Module, status: Signal) -> None:
        inlet, outlet = (fifo.SyncFIFO(width=Beat.size, depth=4) for _ in range(2))
        m.submodules.inlet = DomainRenamer("flow")(inlet)
        m.submodules.outlet = DomainRenamer("flow")(outlet)
        wiring.connect(m, inlet.r_stream, self._datapath.input)
        wiring.connect(m, self._datapath.output, outlet.w_stream)
        running = ~ResetSignal("flow")
        m.d.comb += [
            inlet.w_data.eq(Cat(self.s_axis_tdata, self.s_axis_tlast)),
            inlet.w_en.eq(self.s_axis_tvalid),
            self.s_axis_tready.eq(inlet.w_rdy & running),
            Cat(self.m_axis_tdata, self.m_axis_tlast).eq(outlet.r_data),
            self.m_axis_tkeep.eq(-1),
            self.m_axis_tvalid.eq(outlet.r_rdy),
            outlet.r_en.eq(self.m_axis_tready),
        ]
        flags = {
            "busy": self._datapath.busy,
            "input_waiting": inlet.r_rdy,
            "output_waiting": outlet.r_rdy,
        }
        m.d.sync += status.eq(Cat(flags[name] for name in STATUS))

    def _counters(self, m: Module, value: dict[str, Signal], clear: Value) -> None:
        datapath = self._datapath
        took, gave, finished, raised = Signal(), Signal(), Signal(), Signal.like(value["errors"])
        m.d.flow += [took.eq(transfer(datapath.input)), gave.eq(transfer(datapath.output))]
        m.d.flow += [finished.eq(datapath.item_done), raised.eq(datapath.errors)]

        started, elapsed = Signal(), Signal(32)
        errors, done, quiet = value["errors"], value["done"], value["quiet_cycles"]
        latency, total = value["latency_cycles"], value["total_cycles"]
        m.d.flow += [errors.eq(errors | raised), started.eq(started | datapath.input.valid)]
        m.d.flow += elapsed.eq(elapsed + started)
        m.d.flow += quiet.eq(Mux(took | gave | finished, 0, quiet + ~quiet[-1]))
        with m.If(finished):
            m.d.flow += [done.eq(done + 1), total.eq(elapsed)]
            with m.If(done == 0):
                m.d.flow += latency.eq(elapsed)
        with m.If(clear):
            m.d.flow += Cat(errors, started, elapsed, quiet, done, latency, total).eq(0)
