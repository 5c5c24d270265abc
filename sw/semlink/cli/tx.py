"""`semlink tx`."""

from __future__ import annotations

from contextlib import suppress
from itertools import count
from typing import Any

import click

from semlink.cli import options
from semlink.cli.output import json_option, print_report
from semlink.cli.radio_options import radio_options

# Nothing tells a sender to wait. This leaves `rx` 68 ms to decode, write and score a full burst.
DUTY_CYCLE = 0.1


@click.command(context_settings={"default_map": {"duty_cycle": DUTY_CYCLE}})
@options.inputs_argument
@options.model_option
@options.fpga_option
@options.end_option
@click.option(
    "--repeat",
    type=click.IntRange(min=0),
    default=1,
    help="Times to send the inputs; 0 goes on until Ctrl-C.",
)
@click.option("--snr-db", type=float, help="The Es/N0 for which a baseline picks its rate.")
@json_option
@radio_options
def tx(inputs: tuple[str, ...], repeat: int, as_json: bool, **station: Any) -> None:
    """Transmit pictures to a `semlink rx` elsewhere, or into a recording."""
    from semlink.images.sources import find_stream
    from semlink.radio import RECORDING_SUFFIXES
    from semlink.reports import versioned
    from semlink.sending import readable_sources
    from semlink.transmitter import Transmitter

    if not repeat and station["radio"].endswith(RECORDING_SUFFIXES):
        raise click.UsageError("An endless recording would fill the disk. Give --repeat a count.")
    sources = find_stream(inputs, skip=options.DEFAULT_OUT)
    with Transmitter(**station) as transmitter:
        info, problems = transmitter.codec.info, list[str]()
        # Every header gives the number of pictures, so unreadable ones must be found first.
        sources = readable_sources(sources, info, problems)
        rounds = range(repeat) if repeat else count()
        stacks = (b.pictures for _ in rounds for source in sources for b in source.batches(info))
        with suppress(*[KeyboardInterrupt] * (not repeat)):
            transmitter.transmit(stacks, repeat * sum(source.count for source in sources))
        print_report(versioned({**transmitter.report(), "unreadable": problems or None}), as_json)
    if problems:
        raise SystemExit(1)
