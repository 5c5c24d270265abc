"""Virtual ADALM-Plutos on 127.0.0.1, which real libiio and pyadi-iio take for radios."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from semlink.radio.seam import Radio
    from semlink.radio.settings import RadioSettings


def open_sim(*, snr_db: float, seed: int, settings: RadioSettings) -> Radio:
    """`--radio sim`."""
    from semlink_sim.pluto.sim_radio import SimRadio

    return SimRadio(snr_db, seed, settings)
