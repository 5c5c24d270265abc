"""`semlink reproduce`."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from semlink.cli import options
from semlink.cli.output import json_option, print_report
from semlink.cli.sweep import limit_option, scheduler_option, workers_option


@click.command()
@click.argument("name", type=click.Choice(["autoencoder", "vit", "comparison"]))
@limit_option
@click.option("--retrain", is_flag=True, help="Train the paper's networks afresh first.")
@click.option(
    "--epochs",
    type=click.FloatRange(0, min_open=True),
    help="Of retraining.  [default: the recipe's]",
)
@options.seed_option
@workers_option
@scheduler_option
@options.out_option
@json_option
def reproduce(name: str, as_json: bool, **choices: Any) -> None:
    """Draw a paper's figures from the shipped weights.

    \b
    autoencoder  Figures 6 to 15 of the paper on an autoencoder with polar codes.
    vit          The pictures and SSIM curves of the paper on a vision transformer.
    comparison   semlink's own models against the classical baselines.
    """
    from semlink.progress import announce
    from semlink.studies.reproduction import Study

    study = Study(**choices)
    if study.epochs and not study.retrain:
        raise click.UsageError("--epochs goes with --retrain.")
    if study.retrain and name == "comparison":
        raise click.UsageError("The comparison uses the shipped models. See `semlink train`.")
    tables = import_module(f"semlink.studies.{name}").reproduce(study)
    if not as_json:
        tables = {
            title: {label: "".join(f"{x:10.4g}" for x in row) for label, row in table.items()}
            for title, table in tables.items()
        }
    print_report(tables, as_json)
    announce(f"The figures are in {study.out}.")
