"""The fork, the adder and some pools, side by side in one module for one Verilator build."""

from amaranth import Module, Signal, Value
from amaranth.back import verilog
from amaranth.lib.wiring import In

from semlink_hw.finn.cores import Add, Fork, MaxPool
from semlink_hw.finn.layers import Tensor

TOP = "stream_cores"
LANES = 2
UNSIGNED, SIGNED = Tensor("a", (4, 6, 4), 0, 15), Tensor("b", (4, 6, 4), -32, 31)
TOTAL = Tensor("total", (4, 6, 4), -32, 46)
POOLS = {  # the input, and the size of a cell
    "even": (UNSIGNED, 2),
    "ragged": (Tensor("x", (7, 8, 6), -4, 3), 3),
    "one_beat_a_pixel": (Tensor("x", (5, 3, 2), -128, 127), 2),
}


def sources():
    cores = {name: MaxPool(x, size=size, lanes=LANES) for name, (x, size) in POOLS.items()}
    cores["fork"] = Fork(SIGNED, lanes=LANES, branches=3)
    cores["add"] = Add(UNSIGNED, SIGNED, TOTAL, lanes=LANES)
    m, ports = Module(), []
    for name, core in cores.items():
        m.submodules[f"{name}_core"] = core
        for (*stream, field), member, inner in core.signature.flatten(core):
            pin = "_".join(map(str, [name, *stream, f"t{field.replace('payload', 'data')}"]))
            ports.append(outer := Signal(len(Value.cast(inner)), name=pin))
            m.d.comb += inner.eq(outer) if member.flow == In else outer.eq(inner)
    return {f"{TOP}.v": verilog.convert(m, name=TOP, ports=ports, emit_src=False)}
