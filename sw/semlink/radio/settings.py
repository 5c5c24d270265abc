"""How a radio is set up."""

from __future__ import annotations

import math
from dataclasses import dataclass

from semlink.errors import SemlinkError

SAMPLE_FORMATS = ("ci16_le", "cf32_le")
ISM_BANDS_HZ = ((433.05e6, 434.79e6), (902e6, 928e6), (2400e6, 2483.5e6), (5725e6, 5875e6))


@dataclass(frozen=True)
class RadioSettings:
    """The defaults are safe on a direct cable. The radio itself is asked what it supports."""

    frequency_hz: float = 2.45e9
    rate_hz: float = 4e6
    tx_gain_db: float = -30.0
    rx_gain_db: float = 45.0
    duty_cycle: float = 1.0  # the largest share of the time that a sender is on the air
    timeout_s: float = 5.0  # a radio that is silent for this long has stalled
    retries: int = 6  # reconnections in a row before giving up
    sample_format: str = "ci16_le"  # of recordings that are written

    def __post_init__(self) -> None:
        for name in ("frequency_hz", "rate_hz", "timeout_s"):
            if not 0 < getattr(self, name) < math.inf:
                raise SemlinkError(f"{name} must be a positive number, not {getattr(self, name)}.")
        if not 0 < self.duty_cycle <= 1:
            raise SemlinkError(f"duty_cycle must be above 0 and at most 1, not {self.duty_cycle}.")
        if self.retries < 0:
            raise SemlinkError(f"retries must be 0 or more, not {self.retries}.")
        if self.sample_format not in SAMPLE_FORMATS:
            raise SemlinkError(f"sample_format must be {' or '.join(SAMPLE_FORMATS)}.")

    @property
    def ism_band_hz(self) -> tuple[float, float] | None:
        """The edges of the ISM band that the frequency lies in, if any."""
        return next((b for b in ISM_BANDS_HZ if b[0] <= self.frequency_hz <= b[1]), None)


DEFAULT_SETTINGS = RadioSettings()
