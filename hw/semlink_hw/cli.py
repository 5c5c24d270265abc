"""`semlink build`."""

from __future__ import annotations

from pathlib import Path

import click

from semlink.cli.output import json_option, print_report
from semlink.fpga.design import CLOCK_MHZ, TOP


@click.command()
@click.option("--model", default="digits", help="A bundle's name or folder.")
@click.option("--polar-only", is_flag=True, help="Leave the encoder out; needs no model.")
@click.option(
    "--until",
    type=click.Choice(["rtl", "synth", "bitstream"]),
    default="rtl",
    help="rtl writes the Verilog; synth counts its cells with Yosys; bitstream runs Vivado.",
)
@click.option("--clock-mhz", default=CLOCK_MHZ, help="The bitstream's clock.")
@click.option(
    "--flow",
    type=click.Choice(["rtl", "hls"]),
    default="rtl",
    help="hls leaves the encoder's products and the polar decoder to Vitis HLS.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.  [default: build/NAME]",
)
@json_option
def build(
    model: str,
    polar_only: bool,
    until: str,
    clock_mhz: float,
    flow: str,
    out: Path | None,
    as_json: bool,
) -> None:
    """Compile a model's overlay for the PYNQ-Z2."""
    from semlink.bundle import Bundle
    from semlink.progress import announce
    from semlink_hw.overlay import write_rtl
    from semlink_hw.utilisation import excesses, utilisation
    from semlink_hw.vivado.project import write_project
    from semlink_hw.vivado.running import build_bitstream

    if flow == "hls" and until == "synth":
        raise click.UsageError("Only Vitis makes Verilog of the HLS route, so Yosys has none.")
    bundle = None if polar_only else Bundle.open(model)
    name = bundle.manifest.name if bundle else "polar-only"
    folder = out or Path("build", Path(name).name)
    report: dict[str, object] = {"model": name, "top": TOP}
    if until == "bitstream" or flow == "hls":
        project = write_project(bundle, folder / "vivado", clock_mhz=clock_mhz, flow=flow)
        report |= {"project": str(project.folder), "clock_mhz": project.clock_mhz}
    else:
        write_rtl(bundle, folder / "rtl")
        report["rtl"] = str(folder / "rtl")
    if until == "synth":
        figures = utilisation(bundle)
        over = excesses(figures)
        report |= {"fits": not over, **figures}
        if over:
            announce(f"This overlay may not fit the PYNQ-Z2: {'; '.join(over)}.")
    elif until == "bitstream":
        archive = build_bitstream(project)
        report |= {"archive": str(archive.path), **archive.manifest.report}
    print_report(report, as_json)
