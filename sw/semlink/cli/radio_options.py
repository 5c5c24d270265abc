"""The options of every command that sets up a radio."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from semlink.radio.settings import DEFAULT_SETTINGS, SAMPLE_FORMATS, RadioSettings

_OPTIONS: dict[str, tuple[Any, str]] = {
    "frequency_hz": (float, "Carrier frequency, such as 915e6."),
    "rate_hz": (float, "Sample rate. Both ends must use the same."),
    "tx_gain_db": (float, "Transmit gain. Stay at or below -10 on a direct cable."),
    "rx_gain_db": (float, "Receive gain."),
    "duty_cycle": (float, "Share of the time on the air. Lower it for a slow `semlink rx`."),
    "timeout_s": (float, "How long a radio may stall before it is reconnected."),
    "retries": (int, "Reconnections in a row before giving up."),
    "sample_format": (click.Choice(SAMPLE_FORMATS), "Of a recording that is written."),
}


def radio_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each field of `RadioSettings`, and pass them on as `settings`."""

    @functools.wraps(command)
    def with_settings(*args: Any, **options: Any) -> Any:
        settings = RadioSettings(**{name: options.pop(name) for name in _OPTIONS})
        return command(*args, settings=settings, **options)

    for name, (kind, text) in reversed(_OPTIONS.items()):
        flag = "--" + name.replace("_", "-")
        default = getattr(DEFAULT_SETTINGS, name)
        click.option(flag, type=kind, default=default, help=text)(with_settings)
    return with_settings
