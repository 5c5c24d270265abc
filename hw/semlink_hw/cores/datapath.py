"""What a core's shell expects of the datapath inside it."""

from __future__ import annotations

from typing import Any

from amaranth import ClockSignal, Instance, Module, ResetSignal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from semlink.fpga.registers import ERRORS, REGISTERS, WINDOWS
from semlink_hw.polar import Beat

Byte = data.StructLayout({"data": 8, "last": 1})
Bit = data.StructLayout({"data": 1, "last": 1})
Errors = data.StructLayout(dict.fromkeys(ERRORS, 1))


def datapath_ports(*settings: str) -> dict[str, wiring.Member]:
    """A datapath's ports, with one for each of the registers and windows named in `settings`."""
    return {
        "input": In(stream.Signature(Beat)),
        "output": Out(stream.Signature(Beat)),
        "busy": Out(1),
        "item_done": Out(1),  # a pulse for each finished tile or frame
        "errors": Out(Errors),  # pulses
        **setting_ports("count", *settings),
    }


def setting_ports(*names: str) -> dict[str, wiring.Member]:
    """Inputs named after registers, which give their value, or windows, which give their writes."""
    return {
        name: In(REGISTERS[name].bits if name in REGISTERS else stream.Signature(_write(name)))
        for name in names
    }


def _write(window: str) -> data.StructLayout:
    return data.StructLayout({"word": range(WINDOWS[window].words), "data": 32})


def transfer(port: Any) -> Value:
    """High in the cycle in which a stream's beat moves."""
    return port.valid & port.ready


def instantiate(m: Module, name: str, component: wiring.Component) -> None:
    """Use `component` by way of the Verilog module `name`, which is generated and counted apart."""
    ports = {
        f"{'i' if member.flow == In else 'o'}_{'__'.join(path)}": value
        for path, member, value in component.signature.flatten(component)
    }
    m.submodules[name] = Instance(name, i_clk=ClockSignal(), i_rst=ResetSignal(), **ports)
