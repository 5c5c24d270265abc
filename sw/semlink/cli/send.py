"""`semlink send`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from semlink.cli import options
from semlink.cli.output import json_option, print_report
from semlink.cli.radio_options import radio_options


@click.command()
@options.inputs_argument
@options.model_option
@options.fpga_option
@options.radio_option
@click.option("--tx-radio", metavar="URI", help="The transmitting one of two radios.")
@click.option("--rx-radio", metavar="URI", help="The receiving one.")
@options.snr_option
@options.ebn0_option
@options.seed_option
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .npy file with the class of each picture in a stack.",
)
@options.out_option
@json_option
@radio_options
def send(
    inputs: tuple[str, ...],
    radio: str,
    tx_radio: str | None,
    labels: Path | None,
    out: Path,
    as_json: bool,
    **link_options: Any,
) -> None:
    """Send pictures across the link, and write what arrives.

    An INPUT is a picture, a folder of pictures, a .npy stack of uint8, or the name of a data
    set: mnist or cifar10, for their test sets.
    """
    from semlink.images.outputs import output_paths
    from semlink.images.sources import find_sources, with_labels
    from semlink.images.stacks import open_npy
    from semlink.link import Link
    from semlink.sending import send_to_folder

    if bool(tx_radio) != bool(link_options["rx_radio"]) or (tx_radio and radio != "awgn"):
        raise click.UsageError("Give either --radio, or both --tx-radio and --rx-radio.")
    sources = find_sources(inputs, skip=out)
    if labels:
        sources = with_labels(sources, open_npy(labels))
    paths = output_paths(sources, out, labels)
    with Link(radio=tx_radio or radio, **link_options) as link:
        report = send_to_folder(link, paths, out)
    unlisted = dict.fromkeys(["files", "unreadable", "stopped"])
    print_report(report if as_json else report | unlisted, as_json)
    if stopped := report.get("stopped"):
        kept = "One picture is" if (n := report["images"]) == 1 else f"The first {n} pictures are"
        raise click.ClickException(f"{stopped} {kept} kept, grey wherever nothing arrived.")
    if report.get("unreadable"):
        raise SystemExit(1)
