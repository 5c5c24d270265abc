"""A command's result on standard output: a table, or one JSON object."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def print_report(report: Mapping[str, object], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(report, indent=2))
        return
    rows = list(_rows(report, indent=""))
    width = max(len(key) for key, _ in rows)
    for key, value in rows:
        click.echo(f"{key:<{width}}  {value}".rstrip())


def _rows(report: Mapping[str, object], indent: str) -> Iterator[tuple[str, str]]:
    for key, value in report.items():
        if isinstance(value, Mapping):
            yield indent + key, ""
            yield from _rows(value, indent + "  ")
        elif isinstance(value, list):
            yield from ((indent + key, str(item)) for item in value)
        elif value is not None:
            yield indent + key, f"{value:.6g}" if isinstance(value, float) else str(value)
