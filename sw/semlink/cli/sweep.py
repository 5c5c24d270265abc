"""`semlink sweep`."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semlink.cli import options
from semlink.cli.output import json_option
from semlink.cli.radio_options import radio_options

if TYPE_CHECKING:
    from semlink.studies.curves import Curves

AXES = ("snr_db", "ebn0_db", "ber", "tx_gain_db")
DEFAULT_SNRS_DB = (0, 5, 10, 15, 20)
_MOST_STEPS = 1000


class Values(click.ParamType):
    """Numbers and ranges, such as `-5,0:20:2.5`. A range includes its end."""

    name = "values"

    def convert(self, value: str, param: click.Parameter | None, ctx: Any) -> list[float]:
        try:
            return [
                x for part in value.split(",") for x in self._range(*map(float, part.split(":")))
            ]
        except (ValueError, TypeError, ArithmeticError):
            self.fail(f"'{value}' is not like 0,5,10, or FIRST:LAST:STEP of at most 1000 steps.")

    @staticmethod
    def _range(first: float, last: float | None = None, step: float = 1) -> list[float]:
        steps = 0 if last is None else math.floor((last - first) / step + 1e-9)
        if not 0 <= steps < _MOST_STEPS:
            raise ValueError
        return [round(first + count * step, 12) for count in range(steps + 1)]


workers_option = click.option(
    "--workers", type=click.IntRange(min=1), help="Processes.  [default: one for each core]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster of this scheduler."
)
limit_option = click.option(
    "--limit", type=click.IntRange(min=1), metavar="N", help="Use only the first N pictures."
)


@click.command()
@options.inputs_argument
@click.option(
    "--model",
    "models",
    multiple=True,
    default=["digits"],
    help="A bundle or a baseline; repeat it for each curve.",
)
@click.option("--snr-db", type=Values(), help="Es/N0 of a data symbol.  [default: 0:20:5]")
@click.option("--ebn0-db", type=Values(), help="Eb/N0 of a payload bit, instead.")
@click.option("--ber", type=Values(), help="Bit error rates after the channel decoder, instead.")
@click.option("--tx-gains-db", type=Values(), help="A real radio's transmit gains, instead.")
@options.fpga_option
@options.radio_option
@click.option("--tx-radio", metavar="URI", help="The transmitting one of two radios.")
@click.option("--rx-radio", metavar="URI", help="The receiving one.")
@options.seed_option
@limit_option
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .npy file with the class of each picture in a stack.",
)
@click.option("--accuracy/--no-accuracy", default=True, help="Classify labelled pictures.")
@workers_option
@scheduler_option
@options.out_option
@json_option
@radio_options
def sweep(
    inputs: tuple[str, ...],
    models: tuple[str, ...],
    tx_gains_db: list[float] | None,
    radio: str,
    tx_radio: str | None,
    labels: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Measure models and baselines over SNR or BER; write tables, plots and a report.

    VALUES are numbers and ranges, as in -5,0:20:2.5. A baseline gets the symbols of the first
    learned model. An interrupted sweep goes on when it is run again.
    """
    from semlink.images.stacks import open_npy
    from semlink.progress import announce
    from semlink.studies import sweeping

    if bool(tx_radio) != bool(choices["rx_radio"]) or (tx_radio and radio != "awgn"):
        raise click.UsageError("Give either --radio, or both --tx-radio and --rx-radio.")
    choices["tx_gain_db"] = tx_gains_db
    if not any(choices[axis] for axis in AXES):
        choices["snr_db"] = DEFAULT_SNRS_DB
    classes = open_npy(labels) if labels else None
    curves = sweeping.sweep(models, inputs, labels=classes, radio=tx_radio or radio, **choices)
    click.echo(json.dumps(curves.to_json(), indent=2) if as_json else _table(curves))
    announce(f"The report is {choices['out'] / 'report.html'}.")
    if curves.about["unreadable"]:
        raise SystemExit(1)


def _table(curves: Curves) -> str:
    about = curves.about
    keys = ["model", about["axis"], about["plotted_against"], *curves.metrics, "frames_lost"]
    columns = [[key, *(_cell(p[key]) for p in curves.points)] for key in dict.fromkeys(keys)]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def _cell(value: object) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
