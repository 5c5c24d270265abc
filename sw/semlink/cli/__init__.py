"""The `semlink` command.

Command modules import Click alone at the top and the rest inside the command, so that
`--help` and each command start quickly.
"""

from __future__ import annotations

import signal
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import click

from semlink.errors import SemlinkError
from semlink.plugins import missing_package

RUNTIME_COMMANDS = (
    "bench",
    "calibrate",
    "demo",
    "doctor",
    "flash",
    "live",
    "polar",
    "reproduce",
    "rx",
    "send",
    "serve",
    "silence",
    "sweep",
    "tx",
)


class Commands(click.Group):
    """Loads only the command that was asked for, and turns users' mistakes into one message."""

    def _plugins(self) -> dict[str, EntryPoint]:
        return {entry.name: entry for entry in entry_points(group="semlink.commands")}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*RUNTIME_COMMANDS, *self._plugins()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in RUNTIME_COMMANDS:
            return getattr(import_module(f"semlink.cli.{cmd_name}"), cmd_name)
        plugin = self._plugins().get(cmd_name)
        return plugin.load() if plugin else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            missing = missing_package(error, f"`semlink {ctx.invoked_subcommand}`")
            raise click.ClickException(str(missing)) from error
        except BrokenPipeError:
            raise  # as into `head`; Click ends quietly
        except (SemlinkError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.version_option(package_name="semlink")
def semlink() -> None:
    """Send pictures as learned latents, through an FPGA and a radio, real or virtual."""


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that every device is closed and the radio falls silent.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    semlink()
