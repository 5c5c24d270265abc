"""The results of a sweep, and the files that they are written to."""

from __future__ import annotations

import csv
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.studies.tally import METRICS

FORMAT_VERSION = 1
_PLOT_KINDS = "png", "pdf"
Point = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Curves:
    """One point for each model and each value of the axis. It draws itself in Jupyter.

    `pandas.DataFrame(curves.points)` makes a table of them. A figure's `_low` and `_high` bound its
    95% interval, and what does not apply is None.
    """

    about: Mapping[str, Any]  # the axis, the seed, the back ends, the hashes and the versions
    points: Sequence[Point]
    # By model and value: the first pictures as sent and as received, as PNGs in base 64.
    samples: Mapping[tuple[str, float], Sequence[str]] = field(default_factory=dict)

    @property
    def metrics(self) -> list[str]:
        return [m for m in METRICS if any(point[m] is not None for point in self.points)]

    def of(self, model: str) -> list[Point]:
        return [point for point in self.points if point["model"] == model]

    def at(self, model: str, x: float) -> Point:
        (point,) = (point for point in self.of(model) if point[self.about["axis"]] == x)
        return point

    def to_json(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **self.about, "points": self.points}

    def save(self, path: Path) -> None:
        """Write the JSON file alone, with a line for each point."""
        about = json.dumps({**self.to_json(), "points": []}, indent=2).removesuffix("]\n}")
        points = ",\n".join(f"    {json.dumps(point)}" for point in self.points)
        with atomic_path(path) as scratch:
            scratch.write_text(f"{about}\n{points}\n  ]\n}}\n", "utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Curves:
        try:
            about = json.loads(Path(path).read_bytes())
            version, points = about.pop("format_version"), about.pop("points")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SemlinkError(f"{path} does not hold the results of a sweep.") from error
        if version != FORMAT_VERSION:
            raise SemlinkError(f"{path} has format version {version}. Upgrade semlink.")
        return cls(about, points)

    def write(self, folder: str | Path) -> None:
        """Write `results.json`, `results.csv`, each metric's plot, and `report.html`."""
        from semlink.studies.plots import plot
        from semlink.studies.report import page

        folder = Path(folder)
        if (folder / "results.json").exists():  # an earlier sweep's plot must not pass for ours
            for metric, kind in product(set(METRICS) - set(self.metrics), _PLOT_KINDS):
                (folder / f"{metric}.{kind}").unlink(missing_ok=True)
        self.save(folder / "results.json")
        self._save_csv(folder / "results.csv")
        for metric, kind in product(self.metrics, _PLOT_KINDS):
            plot(self, metric, folder / f"{metric}.{kind}")
        with atomic_path(folder / "report.html") as scratch:
            scratch.write_text(page(self), "utf-8", "replace")

    def _save_csv(self, path: Path) -> None:
        with (
            atomic_path(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            writer = csv.DictWriter(file, list(self.points[0]))
            writer.writeheader()
            writer.writerows({**point, "model": _as_text(point["model"])} for point in self.points)

    def __repr__(self) -> str:
        models = ", ".join(self.about["models"])
        return f"Curves of {models}: {len(self.points)} points over {self.about['axis']}"

    def _repr_html_(self) -> str:
        from semlink.studies.report import figures

        return figures(self)


def _as_text(name: str) -> str:
    """A spreadsheet would run a name that begins like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
