"""The decoding core in HLS C++, for users of Vitis: `PolarDecoder(HlsCore())`.

It runs the RTL's program, and sits behind the same ports.
"""

from importlib.resources import files

from amaranth import ClockSignal, Instance, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory

from semlink.fpga.design import CLOCK_MHZ, PART
from semlink.polar import microcode, schedule
from semlink.polar.llr import LLR_LIMIT
from semlink_hw.polar.layouts import TOP_STAGE, CorePorts

KERNEL = "polar_kernel"

# `vitis_hls -f polar_kernel.tcl` leaves its Verilog in polar_kernel/solution/syn/verilog.
SCRIPT = """\
open_project -reset {kernel}
set_top {kernel}
add_files {kernel}.cpp
open_solution -reset solution -flow_target vivado
set_part {part}
create_clock -period {period_ns:.3f}
csynth_design
exit
"""


def kernel_sources(*, clock_mhz: float = CLOCK_MHZ) -> dict[str, str]:
    """The text of each file that Vitis HLS needs, by name."""
    return {
        "microcode.h": _header(),
        f"{KERNEL}.cpp": files(__name__).joinpath(f"{KERNEL}.cpp").read_text(),
        f"{KERNEL}.tcl": SCRIPT.format(kernel=KERNEL, part=PART, period_ns=1000 / clock_mhz),
    }


def _header() -> str:
    """The constants and the field layouts of the Python side, in C++."""
    constants = {
        name: value
        for module in (schedule, microcode)
        for name, value in vars(module).items()
        if name.isupper() and type(value) is int
    }
    constants |= {"LLR_LIMIT": LLR_LIMIT, "TOP_STAGE": TOP_STAGE}
    lines = ["// Generated from semlink.polar.microcode.", "#pragma once"]
    lines += [f"const int {name} = {value};" for name, value in constants.items()]
    for kind in (microcode.Descent, microcode.Leaf):
        members = ", ".join(f"{member.name} = {member.value}" for member in kind)
        lines.append(f"enum {kind.__name__} {{ {members} }};")
    for record in ("HEADER", "INSTRUCTION", "ROW"):
        shift = 0
        for field, width in getattr(microcode, record).items():
            body = f"return word >> {shift} & {(1 << width) - 1};"
            lines.append(f"inline int {record.lower()}_{field}(unsigned word) {{ {body} }}")
            shift += width
    return "\n".join(lines) + "\n"


class HlsCore(wiring.Component):
    """Holds the program, and calls the kernel, as Vitis has compiled it, for each frame."""

    def __init__(self) -> None:
        super().__init__(CorePorts)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.words = words = Memory(shape=32, depth=microcode.PROGRAM_WORDS, init=[])
        write, read = words.write_port(), words.read_port()
        m.d.comb += [
            write.addr.eq(self.program.addr),
            write.data.eq(self.program.data),
            write.en.eq(self.program.en),
        ]
        # Unlike `ResetSignal`, a register also follows a reset that `ResetInserter` adds.
        awake = Signal()
        m.d.sync += awake.eq(1)

        # A call waits for its frame, because the program may change until then. It is offered
        # that frame alone, or the kernel's input register would swallow a beat of the next.
        running, returned = Signal(), Signal()
        beats_left, takes = Signal.like(self.header.beats_in), Signal()
        offered = beats_left != 0
        m.d.comb += self.llr.ready.eq(takes & offered)
        m.d.sync += beats_left.eq(beats_left - (self.llr.valid & self.llr.ready))
        with m.If(running & returned):
            m.d.sync += running.eq(0)
        with m.Elif(~running & self.llr.valid):
            m.d.sync += [running.eq(1), beats_left.eq(self.header.beats_in)]

        beat, sends = Signal(72), Signal()  # AXI-Stream data is whole bytes
        m.d.comb += [self.bits.payload.eq(beat), self.bits.valid.eq(sends & awake)]
        m.submodules.kernel = Instance(
            KERNEL,
            i_ap_clk=ClockSignal(),
            i_ap_rst_n=awake,
            i_ap_start=running,
            o_ap_ready=returned,
            i_llr_TDATA=self.llr.payload,
            i_llr_TVALID=self.llr.valid & offered,
            o_llr_TREADY=takes,
            o_bits_TDATA=beat,
            o_bits_TVALID=sends,
            i_bits_TREADY=self.bits.ready,
            o_words_address0=read.addr,
            o_words_ce0=read.en,
            i_words_q0=read.data,
        )
        return m
