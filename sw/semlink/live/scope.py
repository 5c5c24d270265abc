"""What a receiver's instruments would show: the constellation and the spectrum."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from semlink import modem
from semlink.link import Link
from semlink.radio.duplex import DuplexRadio
from semlink.result import Result

BINS = 128
POINTS = 600
Complex = NDArray[np.complex64]


@dataclass(frozen=True)
class Scope:
    """The last burst of a `send`. It draws itself in Jupyter.

    A textbook channel has no waveform, so there the spectrum is that of the symbols themselves.
    """

    symbols: Complex  # equalised; empty if no burst arrived
    capture: Sequence[Complex]  # the radio's buffers, with a full scale of 1
    rate_hz: float | None  # None on a textbook channel
    burst_samples: int

    @classmethod
    def of(cls, link: Link, result: Result) -> Scope:
        """`result` must be the latest that the link's radio has carried."""
        traffic, radio = result.traffic, link.radio
        symbols = (
            traffic.last_arrival.symbols if traffic.last_arrival else np.zeros(0, np.complex64)
        )
        if not isinstance(radio, DuplexRadio):
            return cls(symbols, [symbols], None, len(symbols))
        samples = modem.burst_samples(traffic.symbols // traffic.bursts)
        return cls(symbols, radio.capture, radio.rx.settings.rate_hz, samples)

    @property
    def constellation(self) -> Complex:
        """At most `POINTS` symbols, from all over the burst."""
        count = len(self.symbols)
        return self.symbols[np.linspace(0, count, min(count, POINTS), endpoint=False, dtype=int)]

    @cached_property
    def spectrum_db(self) -> NDArray[np.floating]:
        """Welch's estimate in `BINS` bins, from minus half the rate up. White power P reads P.

        Only the strongest stretch of a burst's length counts, and not the silence around it.
        """
        samples = np.concatenate([*self.capture, np.zeros(BINS, np.complex64)])  # never empty
        segments = samples[: len(samples) // BINS * BINS].reshape(-1, BINS)
        count = min(max(self.burst_samples // BINS, 1), len(segments))
        energies = np.square(segments.view(np.float32)).sum(axis=1)
        first = np.convolve(energies, np.ones(count), "valid").argmax()
        window = np.hanning(BINS)
        power = np.abs(np.fft.fft(segments[first : first + count] * window)) ** 2
        return 10 * np.log10(np.fft.fftshift(power.mean(axis=0)) / (window @ window) + 1e-12)

    def _repr_png_(self) -> bytes:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 3.2), constrained_layout=True)
        plane, band = figure.subplots(1, 2, gridspec_kw={"width_ratios": (1, 2)})
        plane.plot(self.constellation.real, self.constellation.imag, ".", markersize=3)
        plane.set(title="Constellation", xlabel="I", ylabel="Q", aspect=1)
        plane.set(xlim=(-3, 3), ylim=(-3, 3))
        shares = np.arange(BINS) / BINS - 0.5
        if self.rate_hz:
            band.plot(shares * self.rate_hz / 1e6, self.spectrum_db)
            band.set(title="Spectrum", xlabel="MHz from the carrier", ylabel="dBFS")
        else:
            band.plot(shares, self.spectrum_db)
            band.set(title="Spectrum of the symbols", xlabel="Cycles a symbol", ylabel="dB")
        figure.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()
