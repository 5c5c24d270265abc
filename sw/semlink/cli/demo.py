"""`semlink demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from semlink.cli import options
from semlink.cli.output import json_option, print_report
from semlink.cli.radio_options import radio_options


@click.command()
@options.model_option
@options.fpga_option
@options.radio_option
@options.snr_option
@options.ebn0_option
@options.seed_option
@options.out_option
@json_option
@radio_options
def demo(out: Path, as_json: bool, **link_options: Any) -> None:
    """Send the built-in samples, and draw what arrives."""
    from semlink.files import atomic_path
    from semlink.link import Link
    from semlink.samples import samples_for

    with Link(**link_options) as link:
        result = link.send(*samples_for(link.codec.info))
    with atomic_path(out / "demo.png") as scratch:
        result.picture().save(scratch)
    print_report({**result.report, "picture": str(out / "demo.png")}, as_json)
