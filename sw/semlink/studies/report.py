"""A sweep as one HTML page that needs no other file."""

from __future__ import annotations

import base64
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import jinja2

from semlink.studies.plots import LABELS, plot

if TYPE_CHECKING:
    from semlink.studies.curves import Curves

_TEMPLATE = Path(__file__).with_name("report.html")


def page(curves: Curves) -> str:
    axis = curves.about["axis"]
    template = jinja2.Template(
        _TEMPLATE.read_text("utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return template.render(
        curves=curves,
        about=curves.about,
        axis=axis,
        xs=sorted({point[axis] for point in curves.points}),
        labels=LABELS,
        figures=figures(curves),
    )


def figures(curves: Curves) -> str:
    """An `<img>` of each metric's plot."""
    tags = []
    with TemporaryDirectory() as folder:
        for metric in curves.metrics:
            plot(curves, metric, path := Path(folder) / "plot.svg")
            data = base64.b64encode(path.read_bytes()).decode()
            tags.append(f'<img alt="{LABELS[metric]}" src="data:image/svg+xml;base64,{data}">')
    return "\n".join(tags)
