"""`semlink calibrate`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import asdict

import click

from semlink.cli.output import json_option, print_report
from semlink.cli.radio_options import radio_options
from semlink.radio.settings import RadioSettings


@click.command()
@click.option("--radio", metavar="URI", help="One radio in loopback.")
@click.option("--tx-radio", metavar="URI", help="The transmitting one of two radios.")
@click.option("--rx-radio", metavar="URI", help="The receiving one.")
@click.option(
    "--max-tx-gain-db",
    type=click.FloatRange(-89.75, 0),
    default=-10.0,
    help="Where the sweep ends. Go higher only over the air, or through an attenuator.",
)
@json_option
@radio_options
def calibrate(
    radio: str | None,
    tx_radio: str | None,
    rx_radio: str | None,
    max_tx_gain_db: float,
    as_json: bool,
    settings: RadioSettings,
) -> None:
    """Survey the band, and map transmit gain to SNR at gains that do not clip.

    The map is stored for these radios, this frequency and this rate, and `--snr-db` then uses it.
    Calibrate again after moving an antenna or changing a cable.
    """
    from semlink.radio.calibration import map_gains, survey
    from semlink.radio.duplex import DuplexRadio

    uri = radio or tx_radio
    if not uri or bool(tx_radio) != bool(rx_radio) or (radio and tx_radio):
        raise click.UsageError("Give either --radio, or both --tx-radio and --rx-radio.")
    with closing(DuplexRadio(uri, rx_radio, settings)) as link:
        channels = survey(link)
        gain_map = map_gains(link, max_tx_gain_db)
    gain_map.save()
    quietest = min(channels, key=lambda channel: channel.power_dbfs)
    tables: dict[str, object] = {
        "survey": [asdict(channel) for channel in channels],
        "gains": [asdict(point) for point in gain_map.points],
    }
    if not as_json:
        tables = {
            "survey": {
                f"{c.frequency_hz / 1e6:.2f} MHz": f"{c.power_dbfs:6.1f} dBFS, {c.busy:4.0%} busy"
                for c in channels
            },
            "gains": {
                f"SNR {p.snr_db:4.1f} dB": f"transmit {p.tx_gain_db:g}, receive {p.rx_gain_db:g} dB"
                for p in gain_map.points
            },
        }
    ending = {"quietest_mhz": quietest.frequency_hz / 1e6, "file": str(gain_map.setup.path)}
    print_report({**asdict(gain_map.setup), **tables, **ending}, as_json)
