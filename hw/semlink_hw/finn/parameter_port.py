"""The one AXI-Lite slave through which all of an encoder's weights and thresholds are loaded."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from semlink.fpga.parameters import ADDRESS_BITS, RESTART, Region

AXI_LITE = {
    "awaddr": In(ADDRESS_BITS),
    "awvalid": In(1),
    "awready": Out(1),
    "wdata": In(32),
    "wstrb": In(4),
    "wvalid": In(1),
    "wready": Out(1),
    "bresp": Out(2),
    "bvalid": Out(1),
    "bready": In(1),
    "araddr": In(ADDRESS_BITS),
    "arvalid": In(1),
    "arready": Out(1),
    "rdata": Out(32),
    "rresp": Out(2),
    "rvalid": Out(1),
    "rready": In(1),
}
IDLE_AXI_LITE = {
    **{f"i_s_axilite_{pin}": Const(0, 1) for pin in ("AWVALID", "WVALID", "ARVALID")},
    **{f"i_s_axilite_{pin}": Const(1, 1) for pin in ("BREADY", "RREADY")},
    **{f"i_s_axilite_{pin}": Const(0, 1) for pin in ("AWADDR", "ARADDR", "WDATA")},
    "i_s_axilite_WSTRB": Const(0b1111, 4),
}
SETTLING_CYCLES = 32  # a threshold passes two registers for each bit of the output


class ParameterPort(wiring.Component):
    """Passes each write on to the FINN unit whose region holds it; any other is dropped.

    Reads give zero, which lets synthesis remove every unit's read-back path. After a write to
    `RESTART`, the port waits for the last parameter to land, pulses `restart`, and then answers.
    """

    def __init__(self, regions: Mapping[str, Region]) -> None:
        self.regions = regions
        self._address, self._word = Signal(ADDRESS_BITS), Signal(32, reset_less=True)
        self._offered = {name: Signal(name=f"{name}_offered") for name in regions}
        self._free = {name: Signal(name=f"{name}_free") for name in regions}
        super().__init__({**AXI_LITE, "restart": Out(1)})

    def unit_ports(self, layer: str) -> dict[str, Any]:
        """The connections of that layer's `s_axilite`, as arguments of an `Instance`."""
        address = self._address[: self.regions[layer].address_bits]
        return {
            **IDLE_AXI_LITE,
            "i_s_axilite_AWADDR": address,
            "i_s_axilite_WDATA": self._word,
            # FINN's slave takes both channels on the same cycle when both are offered together.
            "i_s_axilite_AWVALID": self._offered[layer],
            "i_s_axilite_WVALID": self._offered[layer],
            "o_s_axilite_WREADY": self._free[layer],
        }

    def elaborate(self: Any, platform: object) -> Module:
        m = Module()
        for name, offered in self._offered.items():
            with m.If(self._free[name]):
                m.d.sync += offered.eq(0)
        with m.If(self.bready):
            m.d.sync += self.bvalid.eq(0)

        countdown = Signal(range(SETTLING_CYCLES + 1))
        m.d.sync += self.restart.eq(countdown == 2)
        with m.If(countdown != 0):
            m.d.sync += [countdown.eq(countdown - 1), self.bvalid.eq(countdown == 1)]

        busy = Cat(*self._offered.values(), countdown, self.bvalid).any()
        with m.If(self.awvalid & self.wvalid & ~busy):
            m.d.comb += [self.awready.eq(1), self.wready.eq(1)]
            m.d.sync += [self._address.eq(self.awaddr), self._word.eq(self.wdata)]
            for name, region in self.regions.items():
                low = region.address_bits
                m.d.sync += self._offered[name].eq(self.awaddr[low:] == region.base >> low)
            with m.If(self.awaddr == RESTART):
                m.d.sync += countdown.eq(SETTLING_CYCLES)
            with m.Else():
                m.d.sync += self.bvalid.eq(1)

        m.d.comb += self.arready.eq(~self.rvalid)
        m.d.sync += self.rvalid.eq(self.rvalid & ~self.rready | self.arvalid & self.arready)
        return m
