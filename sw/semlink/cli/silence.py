"""`semlink silence`."""

from __future__ import annotations

import click

from semlink.radio.settings import DEFAULT_SETTINGS


@click.command()
@click.option("--radio", "uri", metavar="URI", required=True, help="Such as ip:192.168.2.1.")
def silence(uri: str) -> None:
    """Stop a radio from transmitting, whichever program left it on."""
    from semlink.radio.connection import silence_radio

    serial = silence_radio(uri, DEFAULT_SETTINGS.timeout_s)
    click.echo(f"The radio at {uri} (serial number {serial or 'unknown'}) is silent.")
