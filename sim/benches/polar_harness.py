"""Runs the polar decoder's bench on a given design."""

from functools import cache
from pathlib import Path

from amaranth import Module, Signal
from amaranth.back import verilog

from simulator import simulate

BENCH = Path(__file__).with_name("polar_decoder_bench.py")


@cache  # the planted faults all run on one design
def flat_verilog(decoder):
    """The decoder with a port for each field of its streams, which the AXI models need."""
    m = Module()
    m.submodules.decoder = decoder
    inputs = {"frames": decoder.frames, "bits_ready": decoder.bits.ready}
    inputs |= {f"program_{name}": getattr(decoder.program, name) for name in ("addr", "data", "en")}
    outputs = {"idle": decoder.idle, "errors": decoder.errors.as_value()}
    outputs["llr_ready"] = decoder.llr.ready
    for ports, name in ((inputs, "llr"), (outputs, "bits")):
        stream = getattr(decoder, name)
        ports[f"{name}_valid"] = stream.valid
        ports |= {f"{name}_{field}": stream.payload[field] for field in ("data", "last")}
    flat = {name: Signal(len(value), name=name) for name, value in (inputs | outputs).items()}
    m.d.comb += [value.eq(flat[name]) for name, value in inputs.items()]
    m.d.comb += [flat[name].eq(value) for name, value in outputs.items()]
    return verilog.convert(m, name="bench_top", ports=list(flat.values()), emit_src=False)


def run_bench(decoder, folder, *, sources=None, **options):
    """`sources` holds the modules that `decoder` instantiates, as text by file name."""
    sources = {**(sources or {}), "decoder.v": flat_verilog(decoder)}
    simulate("bench_top", sources, BENCH, folder, **options)
