"""`semlink train`."""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from semlink.cli.output import json_option, print_report
from semlink.errors import SemlinkError

BITS, COUNT = click.IntRange(2, 8), click.IntRange(1, 16384)


def _ratio(text: str) -> Fraction:
    try:
        if 0 < (ratio := Fraction(text)) <= 2:
            return ratio
    except ZeroDivisionError:
        pass
    raise ValueError(f"{text} is not a ratio above 0 and up to 2, such as 1/12.")


@click.command()
@click.option("--like", default="digits", help="The bundle whose shape and weights to start from.")
@click.option(
    "--data", help="A folder of pictures, a .npy stack, mnist or cifar10.  [default: its data set]"
)
@click.option(
    "--labels",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A .npy file of class numbers for a stack. In a folder, subfolders name the classes.",
)
@click.option(
    "--epochs",
    type=click.FloatRange(0, 10_000, min_open=True),
    help="Passes over the data.  [default: 10, or the recipe's from scratch]",
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The new bundle's folder.",
)
@click.option("--overwrite", is_flag=True, help="Replace a bundle that is already there.")
@click.option(
    "--from-scratch", is_flag=True, help="Follow the shipped recipe for this kind of bundle."
)
@click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="Of weights, order and noise."
)
@click.option("--latents", type=COUNT, help="Values a tile.")
@click.option(
    "--ratio",
    type=_ratio,
    metavar="FRACTION",
    help="Analog: symbols per pixel value, such as 1/12.",
)
@click.option("--latent-bits", type=BITS, help="Of each latent.")
@click.option("--activation-bits", type=BITS, help="Between the encoder's layers.")
@click.option("--weight-bits", type=BITS, help="Of the encoder's weights.")
@click.option("--code-length", type=COUNT, help="Digital: bits a polar frame, 128 to 2048.")
@click.option("--tiles-per-frame", type=COUNT, help="Digital: sets the code rate.")
@click.option(
    "--modulation",
    type=click.Choice(["BPSK", "QPSK", "QAM16", "QAM64", "QAM256"], case_sensitive=False),
    help="Digital.",
)
@click.option(
    "--ber", type=click.FloatRange(0, 0.5), help="Digital: train with bits flipped at this rate."
)
@click.option(
    "--channel", type=click.Choice(["awgn", "rayleigh"]), help="Analog: the channel to train on."
)
@click.option(
    "--snr-db",
    type=(float, float),
    metavar="LOW HIGH",
    help="The Es/N0 to train on; for a digital model, that of its failed frames.",
)
@json_option
def train(
    like: str, labels: Path | None, out: Path, overwrite: bool, as_json: bool, **changes: Any
) -> None:
    """Train a bundle on your own pictures, for `--model OUT`.

    After Ctrl-C, the same command goes on from where it stopped.
    """
    from semlink.bundle import MANIFEST

    if not overwrite and out.is_dir() and any(out.glob("[!.]*")):
        what = "a bundle" if (out / MANIFEST).exists() else "other files"
        raise SemlinkError(f"{out} already holds {what}. Choose another --out, or add --overwrite.")
    out.mkdir(parents=True, exist_ok=True)  # so that a bad path fails before the training does

    from semlink.progress import announce
    from semlink_models import training
    from semlink_models.like import Changes, recipe_like

    try:
        bundle = training.train(recipe_like(like, Changes(**changes)), out, labels)
    except KeyboardInterrupt:
        announce("Stopped. Run the same command to go on.")
        raise
    manifest = bundle.manifest
    report = {"bundle": str(out), "epochs": manifest.recipe["epochs"], **manifest.quality}
    print_report({**report, "encoder_estimate": manifest.folding["estimate"]}, as_json)
