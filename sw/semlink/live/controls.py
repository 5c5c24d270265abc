"""What a viewer may set, and to what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from semlink.errors import SemlinkError

SIDES = (32, 64, 96, 128, 192, 256)  # of a photograph, in pixels
SOURCES = ("sample", "upload", "drawing", "camera")


@dataclass(frozen=True)
class Controls:
    model: str
    baseline: str
    channel: str
    snr_db: float
    tx_gain_db: float
    size: int = 0  # one of `SIDES`, or 0 for the largest that this machine keeps up with
    source: str = "sample"
    sample: int = 0  # which one; the samples repeat
    running: bool = True


@dataclass(frozen=True)
class Dial:
    """A channel's slider."""

    control: str  # snr_db or tx_gain_db
    low: float
    high: float


@dataclass(frozen=True)
class Menu:
    """The choices. A page can name no other folder or radio, and no higher gain."""

    models: Sequence[str]
    baselines: Mapping[str, str]  # each with its caption
    channels: Mapping[str, Dial | None]

    def apply(self, controls: Controls, changes: Mapping[str, Any]) -> Controls:
        """`controls` after `changes`, all of which must be on offer."""
        choices: dict[str, Sequence[Any]] = {
            "model": self.models,
            "baseline": list(self.baselines),
            "channel": list(self.channels),
            "size": (0, *SIDES),
            "source": SOURCES,
            "running": (True, False),
        }
        for name in changes.keys() & choices.keys():
            if changes[name] not in choices[name]:
                offered = ", ".join(map(str, choices[name]))
                raise SemlinkError(f"The {name} is one of {offered}; not {changes[name]!r}.")
        dial = self.channels[changes.get("channel", controls.channel)]
        for name in changes.keys() - choices.keys():
            _check_number(name, changes[name], dial)
        controls = replace(controls, **changes)
        if dial:  # The last channel's slider may have reached further.
            level: Any = min(max(getattr(controls, dial.control), dial.low), dial.high)
            controls = replace(controls, **{dial.control: level})
        return replace(controls, size=int(controls.size))


def _check_number(name: str, value: Any, dial: Dial | None) -> None:
    if name == "sample":
        if not isinstance(value, int):
            raise SemlinkError(f"A sample is chosen by a whole number, not {value!r}.")
    elif dial is None or name != dial.control:
        raise SemlinkError(f"There is no control '{name}' on this channel.")
    elif not (isinstance(value, int | float) and dial.low <= value <= dial.high):
        raise SemlinkError(f"{name} goes from {dial.low:g} to {dial.high:g}, not {value!r}.")
