"""`semlink doctor`."""

from __future__ import annotations

from dataclasses import asdict

import click

from semlink.cli.options import fpga_option, radio_option
from semlink.cli.output import json_option, print_report
from semlink.cli.radio_options import radio_options
from semlink.radio.settings import RadioSettings


@click.command()
@click.option("--model", default="digits", help="A bundle's name or folder.")
@click.option("--polar-only", is_flag=True, help="Check the FPGA's polar decoder alone.")
@fpga_option
@radio_option
@json_option
@radio_options
def doctor(
    model: str, polar_only: bool, fpga: str, radio: str, as_json: bool, settings: RadioSettings
) -> None:
    """Check the installation, an FPGA and a radio in stages, and say how to mend what fails.

    On a PYNQ-Z2 with a Pluto: semlink doctor --fpga board --radio ip:192.168.2.1
    """
    from semlink.doctor import diagnose

    checks = []
    for check in diagnose(None if polar_only else model, fpga, radio, settings):
        checks.append(check)
        if not as_json:
            click.echo(f"{'ok' if check.ok else 'FAILED':<7}{check.name:<17}{check.detail}")
    failed = [check.name for check in checks if not check.ok]
    if as_json:
        print_report({"ok": not failed, "checks": list(map(asdict, checks))}, as_json)
    if failed:
        raise click.ClickException(f"These checks failed: {', '.join(failed)}.")
