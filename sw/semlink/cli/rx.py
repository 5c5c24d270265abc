"""`semlink rx`."""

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
@options.end_option
@click.option(
    "--reference",
    "references",
    metavar="INPUT",
    multiple=True,
    help="What was sent, to score against. Repeat it for each INPUT of `tx`.",
)
@click.option(
    "--record",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write all that the radio hears to this FILE.sigmf-meta.",
)
@click.option(
    "--idle-s",
    type=click.FloatRange(min=0),
    default=30.0,
    help="Stop after this long without a burst; 0 waits for ever.",
)
@click.option("--keep-listening", is_flag=True, help="Go on after a stream's last picture.")
@options.out_option
@json_option
@radio_options
def rx(
    references: tuple[str, ...],
    idle_s: float,
    keep_listening: bool,
    out: Path,
    as_json: bool,
    **station: Any,
) -> None:
    """Receive pictures from a `semlink tx` elsewhere, or from a recording.

    They are written as 000000.png onward, numbered as they were sent. Ctrl-C keeps them all.
    """
    from semlink.images.outputs import refuse_to_overwrite
    from semlink.images.sources import find_stream
    from semlink.receiver import Receiver
    from semlink.receiving import numbered_pictures, receive_to_folder

    sources = find_stream(references, skip=options.DEFAULT_OUT) if references else []
    refuse_to_overwrite((source.path for source in sources), numbered_pictures(out))
    with Receiver(references=sources, **station) as receiver:
        report = receive_to_folder(receiver, out, idle_s or None, not keep_listening)
    print_report(report if as_json else {**report, "lost": None, "damaged": None}, as_json)
    if not report["images"]:
        heard = [f"{count} bursts {reason}" for reason, count in receiver.refused.items()]
        heard += [f"{n} bursts ({why})" for why, n in report.get("bursts_dropped", {}).items()]
        nothing = "no burst. Both ends need the same --frequency-hz and --rate-hz, and enough gain"
        raise click.ClickException(f"No picture was received. Heard {'; '.join(heard) or nothing}.")
