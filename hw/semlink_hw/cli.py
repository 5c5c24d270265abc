"""`semlink build`."""

from __future__ import annotations

from pathlib import Path

import click

from semlink.cli.output import json_option, print_report


@click.command()
@click.option("--model", default="digits", help="A bundle's name or folder.")
@click.option("--polar-only", is_flag=True, help="Leave the encoder out; needs no model.")
@click.option(
    "--until",
    type=click.Choice(["rtl", "synth"]),
    default="rtl",
    help="rtl writes the Verilog; synth also counts its cells with Yosys.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.  [default: build/NAME]",
)
@json_option
def build(model: str, polar_only: bool, until: str, out: Path | None, as_json: bool) -> None:
    """Compile a model's overlay for the PYNQ-Z2."""
    from semlink.bundle import Bundle
    from semlink.fpga.design import TOP
    from semlink.progress import announce
    from semlink_hw.overlay import write_rtl
    from semlink_hw.utilisation import excesses, utilisation

    bundle = None if polar_only else Bundle.open(model)
    name = bundle.manifest.name if bundle else "polar-only"
    folder = (out or Path("build", Path(name).name)) / "rtl"
    write_rtl(bundle, folder)
    report: dict[str, object] = {"model": name, "top": TOP, "rtl": str(folder)}
    if until == "synth":
        figures = utilisation(bundle)
        over = excesses(figures)
        report |= {"fits": not over, **figures}
        if over:
            announce(f"This overlay may not fit the PYNQ-Z2: {'; '.join(over)}.")
    print_report(report, as_json)
