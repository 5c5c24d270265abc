"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path

import click

DEFAULT_OUT = Path("out")

inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
model_option = click.option(
    "--model",
    default="digits",
    help="A bundle's name or folder, a baseline's name, or FILE.py:FUNCTION.",
)
fpga_option = click.option("--fpga", default="model", help="model, sim, board or tcp://HOST:PORT.")
radio_option = click.option(
    "--radio", default="awgn", help="ideal, awgn, rayleigh, sim, or a radio's libiio URI."
)
end_option = click.option("--radio", required=True, help="A libiio URI, or FILE.sigmf-meta.")
snr_option = click.option(
    "--snr-db", type=float, help="Es/N0 of a data symbol.  [default: 10 if simulated]"
)
ebn0_option = click.option("--ebn0-db", type=float, help="Eb/N0 of a payload bit, instead.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, help="Of the simulated noise."
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default=DEFAULT_OUT,
    help="The folder to write to.",
)
