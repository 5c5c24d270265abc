"""The virtual board's `.hwh`: as much of Vivado's hardware hand-off file as pynq reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from semlink.fpga.design import CLOCK_MHZ, DMA_PARAMETERS, DMA_VLNV, INSTANCE, TOP, Core

IO_PLL_MHZ = 1000
AXI = "xilinx.com:interface:aximm:1.0"


def handoff(cores: Sequence[Core]) -> str:
    system = Element("EDKSYSTEM")
    SubElement(system, "EXTERNALPORTS")
    modules = SubElement(system, "MODULES")

    clock = {"PERIPHERAL_DIVISOR0": round(IO_PLL_MHZ / CLOCK_MHZ), "PERIPHERAL_DIVISOR1": 1}
    clocks = {f"PCW_FCLK{n}_{name}": value for n in range(4) for name, value in clock.items()}
    clocks |= {f"PCW_FPGA_FCLK{n}_ENABLE": int(n == 0) for n in range(4)}
    vlnv = "xilinx.com:ip:processing_system7:5.5"
    processor = _module(modules, "ps7", vlnv, clocks, {"M_AXI_GP0": "MASTER"})
    processor.set("IS_PL", "FALSE")

    buses = {core.bus("s_axi"): "SLAVE" for core in cores}
    _module(modules, INSTANCE, f"xilinx.com:module_ref:{TOP}:1.0", {}, buses)
    memory_map = SubElement(processor, "MEMORYMAP")
    for core in cores:
        _module(modules, core.dma, DMA_VLNV, DMA_PARAMETERS, {"S_AXI_LITE": "SLAVE"})
        for cell, bus, address, span in core.segments():
            SubElement(
                memory_map,
                "MEMRANGE",
                INSTANCE=cell,
                BASEVALUE=f"{address:#010x}",
                HIGHVALUE=f"{address + span - 1:#010x}",
                MEMTYPE="REGISTER",
                MASTERBUSINTERFACE="M_AXI_GP0",
                SLAVEBUSINTERFACE=bus,
            )
    indent(system)
    return tostring(system, encoding="unicode")


def _module(
    modules: Element, cell: str, vlnv: str, parameters: Mapping[str, int], buses: Mapping[str, str]
) -> Element:
    kind = vlnv.split(":")[2]
    module = SubElement(
        modules, "MODULE", FULLNAME=f"/{cell}", INSTANCE=cell, VLNV=vlnv, MODTYPE=kind
    )
    listed = SubElement(module, "PARAMETERS")
    for name, value in parameters.items():
        SubElement(listed, "PARAMETER", NAME=name, VALUE=str(value))
    listed = SubElement(module, "BUSINTERFACES")
    for name, role in buses.items():
        SubElement(listed, "BUSINTERFACE", NAME=name, TYPE=role, VLNV=AXI)
    return module
