"""`semlink flash`."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path

import click

from semlink.cli.output import json_option, print_report


@click.command()
@click.argument(
    "path",
    metavar="[ARCHIVE.zip]",
    required=False,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
)
@click.option("--model", help="A bundle's name or folder.  [default: the archive's, or digits]")
@click.option("--polar-only", is_flag=True, help="Load and test the polar decoder alone.")
@click.option("--fpga", type=click.Choice(["board", "sim"]), default="board")
@json_option
def flash(path: Path | None, model: str | None, polar_only: bool, fpga: str, as_json: bool) -> None:
    """Load a bitstream and a model's weights, and test them against known answers.

    The archive is what `semlink build --until bitstream` makes; by default, the newest in
    bitstreams/ that fits the model. Once it has passed, `--fpga board` finds it from any folder.
    """
    from semlink.bundle import Bundle
    from semlink.fpga.archive import Archive
    from semlink.fpga.driver import open_board
    from semlink.plugins import load_plugin

    archive = Archive.open(path) if path else None
    model = model or (archive.manifest.model if archive else "digits")
    bundle = Bundle.open(model) if model and not polar_only else None
    open_overlay = open_board if fpga == "board" else load_plugin("fpga", fpga)
    with closing(open_overlay(bundle, archive)) as overlay:
        overlay.self_test()
        report = {
            "fpga": fpga,
            "model": bundle.manifest.name if bundle else None,
            "archive": str(overlay.archive.path),
            "clock_mhz": overlay.clock_mhz,
            "known_answers": "passed",
            **overlay.report(),
        }
        if fpga == "board":
            report["installed_as"] = str(overlay.archive.install())
    print_report(report, as_json)
