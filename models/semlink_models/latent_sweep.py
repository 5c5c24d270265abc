"""The first paper's quality against the size of the latent vector, with no channel errors."""

from __future__ import annotations

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import click

from semlink.files import atomic_path
from semlink_models.like import Changes, recipe_like
from semlink_models.training import train

SIZES = (2, 5, 10, 20, 30, 40, 50)


@click.command()
@click.option("--epochs", type=click.FloatRange(0, min_open=True), default=1.5)
@click.option("--out", required=True, type=click.Path(dir_okay=False, path_type=Path))
def main(epochs: float, out: Path) -> None:
    """Retrain `digits-paper` from its weights at each size, and write the test figures as JSON."""
    points = []
    for latents in SIZES:
        recipe = recipe_like("digits-paper", Changes(latents=latents, epochs=epochs))
        with tempfile.TemporaryDirectory() as folder:
            bundle = train(replace(recipe, variants={}), Path(folder))
        points.append({"latents": latents, **bundle.manifest.quality["no errors"]})
    command = f"python -m {__spec__.name} --epochs {epochs:g} --out {out.name}"
    sweep = {"format_version": 1, "command": command, "epochs": epochs, "points": points}
    with atomic_path(out) as scratch:
        scratch.write_text(json.dumps(sweep, indent=2) + "\n")


if __name__ == "__main__":
    main()
