"""`semlink bench`."""

from __future__ import annotations

import json
from typing import Any

import click

from semlink.bench.features import FEATURES
from semlink.cli.output import json_option

PARTS = ("stages", *(feature.name for feature in FEATURES))


@click.command(epilog=f"The parts: {', '.join(PARTS)}.")
@click.argument("parts", metavar="[PART]...", nargs=-1, type=click.Choice(PARTS))
@click.option("--model", help="The bundle whose stages to time.  [default: digits]")
@click.option("--fpga", help="Compare this with the processor: sim, board or tcp://HOST:PORT.")
@click.option("--large", is_flag=True, help="Go up to 100,000 digits and 50 megapixels.")
@json_option
def bench(
    parts: tuple[str, ...], model: str | None, fpga: str | None, large: bool, as_json: bool
) -> None:
    """Time each stage of the link, and each feature on small and large inputs.

    With --fpga or --model, only the stages are timed, unless other parts are named too.
    Ctrl-C prints what has been measured.
    """
    from semlink.bench import scaling, stages, tables
    from semlink.reports import versioned

    parts = (*parts, "stages") if model or fpga else parts or PARTS
    report: dict[str, Any] = {"computer": tables.computer()}
    cases: list[dict[str, Any]] = []
    try:
        if "stages" in parts:
            report["stages"] = stages.measure(model or "digits", fpga or "model")
        if features := [feature for feature in FEATURES if feature.name in parts]:
            report["scaling"] = {"cases": cases, "not_installed": scaling.not_installed(features)}
            for case in scaling.measure(features, large=large):
                cases.append(case)
    except KeyboardInterrupt:
        report["interrupted"] = True
    click.echo(json.dumps(versioned(report), indent=2) if as_json else tables.markdown(report))
    if "interrupted" in report or any("error" in case for case in cases):
        raise SystemExit(1)
