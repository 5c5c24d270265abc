"""Remakes the figures that `semlink reproduce` gives the manual, and prints its tables."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click

FIGURES = Path(__file__).parent.parent / "docs" / "figures"
STUDIES = "autoencoder", "vit", "comparison"


@click.command(help=__doc__)
@click.argument("studies", nargs=-1, type=click.Choice(STUDIES))
def main(studies: tuple[str, ...]) -> None:
    for study in studies or STUDIES:
        with TemporaryDirectory() as out:
            start = time.monotonic()
            command = sys.executable, "-m", "semlink", "reproduce", study, "--json", "--out", out
            tables = json.loads(subprocess.check_output(command))
            click.echo(f"## semlink reproduce {study}: {time.monotonic() - start:.0f} s\n")
            keep(Path(out), FIGURES / study)
        for title, table in tables.items():
            click.echo(f"{title}\n\n{markdown(title, table)}\n")


def keep(out: Path, folder: Path) -> None:
    """The study's own figures, and the points of each of its sweeps."""
    folder.mkdir(exist_ok=True)
    for file in *out.glob("*.png"), *out.glob("*.json"):
        shutil.copy(file, FIGURES if file.name == "headline.png" else folder)
    for file in out.glob("*/results.json"):
        shutil.copy(file, folder / f"{file.parent.name}.json")


def markdown(title: str, table: dict[str, list[float]]) -> str:
    (axis, xs), *rows = table.items()
    style = ".1f" if "PSNR" in title else ".3f" if "SSIM" in title else ".3g"
    lines = [
        ["dB" if axis.endswith("_db") else axis, *(f"{x:g}" for x in xs)],
        *([f"`{name}`", *(format(value, style) for value in row)] for name, row in rows),
    ]
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|" + "---|" * (len(xs) + 1), *body])


if __name__ == "__main__":
    main()
