"""What the fixed studies of `semlink reproduce` share."""

from __future__ import annotations

import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from semlink.bundle import MANIFEST, Bundle
from semlink.codecs import Model
from semlink.errors import SemlinkError
from semlink.progress import announce
from semlink.studies.curves import Curves
from semlink.studies.sweeping import sweep

Table = dict[str, list[float]]
Summary = dict[str, Table]  # by title


@dataclass(frozen=True)
class Study:
    """Where a study writes, and how much work it does."""

    out: Path
    limit: int | None = None  # of pictures in each sweep
    seed: int = 0
    workers: int | None = None
    scheduler: str | None = None
    retrain: bool = False
    epochs: float | None = None  # when retraining; by default, those of the recipe

    @property
    def trained(self) -> Path:
        """Where retraining writes. A short trial must not be taken for the whole recipe later."""
        return self.out / (f"trained-{self.epochs:g}-epochs" if self.epochs else "trained")

    def sweep(
        self, name: str, models: Sequence[Model], images: str, limit: int | None = None, **how: Any
    ) -> Curves:
        """A sweep with a folder of its own. The user's limit goes before the study's."""
        announce(f"Measuring {name}.")
        return sweep(
            models,
            images,
            limit=self.limit or limit,
            seed=self.seed,
            out=self.out / name,
            workers=self.workers,
            scheduler=self.scheduler,
            **how,
        )

    def bundle(self, name: str) -> Bundle:
        """The shipped bundle, or one trained afresh by its recipe. A finished one is kept."""
        if not self.retrain:
            return Bundle.open(name)
        folder = self.trained / name
        if not (folder / MANIFEST).exists():
            self.train(folder, "semlink", "train", "--like", name, "--from-scratch")
        return Bundle.open(folder)

    def train(self, out: Path, *command: str) -> None:
        """Run a module in a process of its own: the runtime must not depend on PyTorch."""
        words = [*command, "--out", str(out)]
        words += ["--epochs", f"{self.epochs:g}"] if self.epochs else []
        announce(f"Running python -m {shlex.join(words)}")
        if subprocess.run([sys.executable, "-m", *words], stdout=subprocess.DEVNULL).returncode:
            raise SemlinkError("Retraining failed, for the reason above.")


def table(curves: Curves, metric: str) -> Table:
    """The axis's values, and under them a row for each model that has this metric."""
    axis = curves.about["axis"]
    rows = {
        model: [point[metric] for point in curves.of(model)] for model in curves.about["models"]
    }
    xs = sorted({point[axis] for point in curves.points})
    return {axis: xs} | {model: row for model, row in rows.items() if None not in row}
