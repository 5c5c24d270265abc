"""The settings of an AD936x board, and the rules by which its kernel driver refuses them."""

from __future__ import annotations

import errno
import os
import re
from dataclasses import dataclass, field

NOMINAL_CRYSTAL_HZ = 40_000_000
MAX_RATE_HZ = 61_440_000
ADC_CLOCK_HZ = (25_000_000, 640_000_000)
HALF_BAND_RATIOS = (12, 8, 6, 4, 3, 2, 1)
TX_GAIN_DB = (-89.75, 0.0)
GAIN_MODES = ("manual", "fast_attack", "slow_attack", "hybrid")
UNDERFLOW, OVERFLOW = 0x1, 0x4


def refusal(code: int = errno.EINVAL) -> OSError:
    """An error that reaches the client as a negative number."""
    return OSError(code, os.strerror(code))


@dataclass(frozen=True)
class Board:
    """What differs between a Pluto and an AD9361 evaluation board."""

    model: str
    lo_hz: tuple[int, int]
    paths: int  # receivers, and as many transmitters; only the first of each carries a signal
    is_pluto: bool  # with a serial number, and x8 filters in its FPGA


BOARDS = {
    "pluto": Board("ad9363a", (325_000_000, 3_800_000_000), paths=1, is_pluto=True),
    "ad9361": Board("ad9361", (70_000_000, 6_000_000_000), paths=2, is_pluto=False),
}


@dataclass
class Tone:
    """One of the generators that feed the DAC while no buffer does: two for I and two for Q."""

    phase: int  # millidegrees
    frequency: int = 9_279_985
    scale: float = 0.0


@dataclass
class Side:
    """What the transmitter and the receiver each have one of."""

    lo_hz: int
    gain_db: float
    bandwidth_hz: int = 18_000_000
    powered_down: bool = False
    fpga_ratio: int = 1
    kernel_buffers: int = 4
    status: int = 0  # sticky overflow and underflow flags
    register: int = 0  # the address that `direct_reg_access` reads next


@dataclass
class Chip:
    """The state after power-up."""

    board: Board
    tx: Side = field(default_factory=lambda: Side(2_450_000_000, -10.0))
    rx: Side = field(default_factory=lambda: Side(2_400_000_000, 71.0))
    rate_hz: int = 30_720_000
    gain_mode: str = "slow_attack"
    fir_taps: int = 0
    fir_ratio: int = 0
    fir_enabled: bool = False
    quadrature_tracking: bool = True
    rf_dc_offset_tracking: bool = True
    bb_dc_offset_tracking: bool = True
    loopback: int = 0
    xo_correction_hz: int = NOMINAL_CRYSTAL_HZ
    tones_enabled: bool = True
    tones: list[Tone] = field(init=False)

    def __post_init__(self) -> None:
        self.tones = [Tone(phase) for phase in (90_000, 90_000, 0, 0) * self.board.paths]

    @property
    def rx_gain_range_db(self) -> tuple[int, int]:
        if self.rx.lo_hz <= 1_300_000_000:
            return -1, 73
        return (-3, 71) if self.rx.lo_hz <= 4_000_000_000 else (-10, 62)

    @property
    def min_rate_hz(self) -> int:
        return ADC_CLOCK_HZ[0] // (HALF_BAND_RATIOS[0] * self._active_fir_ratio)

    @property
    def _active_fir_ratio(self) -> int:
        return self.fir_ratio if self.fir_enabled else 1

    def path_rates_hz(self) -> list[int]:
        """The PLL, the DAC, the three stages after it, and the sample rate."""
        dac = self.rate_hz * self._dac_ratio(self.rate_hz, self._active_fir_ratio)
        fir = self.rate_hz * self._active_fir_ratio
        return [8 * dac, dac, dac, max(fir, dac // 2), fir, self.rate_hz]

    def set_rate(self, rate_hz: int) -> None:
        self._set_clocks(rate_hz, self.fir_enabled)

    def enable_fir(self, enabled: bool) -> None:
        if enabled and not self.fir_taps:
            raise refusal()
        self._set_clocks(self.rate_hz, enabled)

    def load_fir(self, text: str) -> None:
        ratio = re.search(r"^RX \d GAIN -?\d+ DEC ([124])\s*$", text, re.MULTILINE)
        taps = len(re.findall(r"^-?\d+(?:, ?-?\d+)?\s*$", text, re.MULTILINE))
        if ratio is None or taps not in range(16, 129, 16):
            raise refusal()
        self.fir_taps, self.fir_ratio = taps, int(ratio[1])

    def tune(self, side: Side, lo_hz: int) -> None:
        if not self.board.lo_hz[0] <= lo_hz <= self.board.lo_hz[1]:
            raise refusal()
        side.lo_hz = lo_hz - lo_hz % 4  # The synthesiser's step is a few hertz.
        low, high = self.rx_gain_range_db
        self.rx.gain_db = min(max(self.rx.gain_db, low), high)

    def set_bandwidth(self, side: Side, bandwidth_hz: int) -> None:
        self._recalibrate()
        side.bandwidth_hz = min(max(bandwidth_hz, 200_000), self.max_bandwidth_hz(side))

    def max_bandwidth_hz(self, side: Side) -> int:
        return 40_000_000 if side is self.tx else 56_000_000

    def set_tx_gain(self, gain_db: float) -> None:
        if not TX_GAIN_DB[0] <= gain_db <= TX_GAIN_DB[1]:
            raise refusal()
        self.tx.gain_db = int(gain_db * 4) / 4

    def set_rx_gain(self, gain_db: float) -> None:
        low, high = self.rx_gain_range_db
        if self.gain_mode != "manual":
            raise refusal(errno.EOPNOTSUPP)
        if not low <= gain_db <= high:
            raise refusal()
        self.rx.gain_db = int(gain_db)

    def _set_clocks(self, rate_hz: int, fir_enabled: bool) -> None:
        dac_ratio = self._dac_ratio(rate_hz, self.fir_ratio if fir_enabled else 1)
        # The FIR computes 16 taps in each cycle of the DAC's clock.
        if fir_enabled and self.fir_taps > 16 * dac_ratio:
            raise refusal()
        self._recalibrate()
        self.rate_hz, self.fir_enabled = rate_hz, fir_enabled

    @staticmethod
    def _dac_ratio(rate_hz: int, fir_ratio: int) -> int:
        """DAC cycles in a sample. The DAC runs at half the fastest ADC clock that is allowed."""
        for ratio in HALF_BAND_RATIOS:
            adc_hz = rate_hz * fir_ratio * ratio
            if rate_hz <= MAX_RATE_HZ and ADC_CLOCK_HZ[0] <= adc_hz <= ADC_CLOCK_HZ[1]:
                return fir_ratio * ratio // 2
        raise refusal()

    def _recalibrate(self) -> None:
        """A new rate or bandwidth runs the transmit quadrature calibration, which needs the LO."""
        if self.tx.powered_down:
            raise refusal(errno.EFAULT)
