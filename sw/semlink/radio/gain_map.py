"""The gains that give each SNR, as `semlink calibrate` measured and stored them."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

import numpy as np

from semlink.cache import cache_dir, content_key
from semlink.errors import SemlinkError
from semlink.files import atomic_path

FORMAT = 1
TOLERANCE_DB = 0.5  # The modem measures no closer than this.


@dataclass(frozen=True)
class Setup:
    """Radios are named by serial number, or by URI if they have none."""

    transmitter: str
    receiver: str
    frequency_hz: int
    rate_hz: int

    @property
    def path(self) -> Path:
        return cache_dir("calibration") / f"{content_key(*map(str, astuple(self)))}.json"


@dataclass(frozen=True)
class Point:
    tx_gain_db: float
    rx_gain_db: float
    snr_db: float


@dataclass(frozen=True)
class GainMap:
    setup: Setup
    points: tuple[Point, ...]  # in order of rising SNR

    @classmethod
    def load(cls, setup: Setup) -> GainMap:
        try:
            stored = json.loads(setup.path.read_text(encoding="utf-8"))
            points = tuple(
                Point(*(float(point[f.name]) for f in fields(Point))) for point in stored["points"]
            )
            if stored["format"] == FORMAT and points:
                return cls(setup, points)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            pass
        raise SemlinkError(
            f"An SNR on a real radio needs a calibration at {setup.frequency_hz / 1e6:g} MHz and "
            f"{setup.rate_hz / 1e6:g} MS/s. Run `semlink calibrate` with the same radio options, "
            "or leave the SNR out and set the gains."
        )

    def save(self) -> None:
        with atomic_path(self.setup.path) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, **asdict(self)}, indent=2), "utf-8")

    def gains_db(self, snr_db: float) -> tuple[float, float]:
        """The transmit gain for an SNR, and a receive gain that does not clip at it."""
        tx_gains_db, rx_gains_db, snrs_db = zip(*map(astuple, self.points), strict=True)
        if not snrs_db[0] - TOLERANCE_DB <= snr_db <= snrs_db[-1] + TOLERANCE_DB:
            raise SemlinkError(
                f"These radios were calibrated from {snrs_db[0]:.1f} to {snrs_db[-1]:.1f} dB of "
                f"SNR, not {snr_db:g}. Change the attenuation and run `semlink calibrate` again."
            )
        tx_gain_db = round(4 * float(np.interp(snr_db, snrs_db, tx_gains_db))) / 4
        return tx_gain_db, rx_gains_db[int(np.searchsorted(tx_gains_db, tx_gain_db))]
