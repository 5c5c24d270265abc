"""Both ends of a link in one process: one radio in loopback, or two."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from semlink import modem
from semlink.burst import Arrival, Burst
from semlink.errors import SemlinkError
from semlink.progress import announce
from semlink.radio.device import BUFFER_SAMPLES, RX_QUEUE_BUFFERS, TX_QUEUE_BUFFERS, Transceiver
from semlink.radio.gain_map import GainMap, Setup
from semlink.radio.settings import RadioSettings

BATCH_BURSTS = RX_QUEUE_BUFFERS // 4  # The rest of the queue is slack for a slow host.
USB_RATE_HZ = 4e6  # Above this, pushing a burst takes longer than playing it.
LATENCY_BUFFERS = 2  # allowed for the converters, their filters and the path


class DuplexRadio:
    """Carries bursts in batches: start a fresh capture, push the batch, then read it back.

    The receiver's queue holds the batch meanwhile. So nothing stale is read, the latency need not
    be known, and one USB link never has to carry both directions at once.

    `clock` is the host's time in seconds. It bounds only the wait for a burst that is lost.
    """

    def __init__(
        self,
        uri: str,
        rx_uri: str | None,
        settings: RadioSettings,
        *,
        snr_db: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.name = uri if rx_uri is None else f"{uri} -> {rx_uri}"
        self._clock = clock
        self._receiver = modem.Receiver()
        self._resent = 0
        self._failure: str | None = None  # what cut the latest `carry` short
        self.capture: list[NDArray[np.complex64]] = []  # the buffers of the latest exchange
        with ExitStack() as devices:
            self.tx = self.rx = devices.enter_context(Transceiver(uri, settings, transmits=True))
            if rx_uri is not None:
                self.rx = devices.enter_context(Transceiver(rx_uri, settings, transmits=False))
                self._require_two_radios()
            if snr_db is not None:
                self.set_snr_db(snr_db)
            self._devices = devices.pop_all()

    @property
    def setup(self) -> Setup:
        """What a calibration holds for."""
        tx, rx = self.tx, self.rx
        frequency_hz, rate_hz = round(tx.settings.frequency_hz), round(tx.settings.rate_hz)
        return Setup(tx.serial or tx.uri, rx.serial or rx.uri, frequency_hz, rate_hz)

    def set_snr_db(self, snr_db: float) -> None:
        self.set_gains(*GainMap.load(self.setup).gains_db(snr_db))

    def set_gains(self, tx_gain_db: float, rx_gain_db: float) -> None:
        for device in dict.fromkeys((self.tx, self.rx)):
            device.set_gains(tx_gain_db, rx_gain_db)

    def carry(self, bursts: Sequence[Burst]) -> list[Arrival | None]:
        arrivals: list[Arrival | None] = [None] * len(bursts)
        settings, self._failure = self.tx.settings, None
        size = math.ceil(BATCH_BURSTS * min(1, USB_RATE_HZ / settings.rate_hz))
        try:
            for first in range(0, len(bursts), size):
                batch = range(len(bursts))[first : first + size]
                self._deliver(bursts, arrivals, batch, settings.retries)
        except SemlinkError as error:
            if not any(arrivals) or (self.tx.connected and self.rx.connected):
                raise
            self._failure = str(error)  # What did arrive is kept. The next call may recover.
            announce(self._failure)
        return arrivals

    def report(self) -> dict[str, object]:
        ends = {"transmitter": self.tx, "receiver": self.rx}
        if self.tx is self.rx:
            ends = {"loopback": self.tx}
        return {
            **{role: device.report() for role, device in ends.items()},
            "bursts_resent": self._resent,
            "overhead": asdict(modem.overhead()),
            **({"stopped": self._failure} if self._failure else {}),
        }

    def close(self) -> None:
        with self._devices:
            self.tx.close()  # first, in case the receiver has stalled

    def _require_two_radios(self) -> None:
        # A board with no serial number gives itself away: opening the receiver silenced it.
        if (self.tx.serial and self.tx.serial == self.rx.serial) or self.tx.is_silent():
            raise SemlinkError(
                f"{self.tx.uri} and {self.rx.uri} are the same radio (serial number "
                f"{self.tx.serial or 'unknown'}). For loopback, name it once, with --radio."
            )

    def _deliver(
        self,
        bursts: Sequence[Burst],
        arrivals: list[Arrival | None],
        batch: Sequence[int],
        retries: int,
    ) -> None:
        """Send again, in halves, what the host may have lost. What the channel lost stays lost."""
        if self._exchange(bursts, arrivals, batch) or not retries:
            return
        self.tx.drain()
        missing = [index for index in batch if arrivals[index] is None]
        self._resent += len(missing)
        middle = len(missing) // 2
        for half in filter(None, (missing[:middle], missing[middle:])):
            self._deliver(bursts, arrivals, half, retries - 1)

    def _exchange(
        self, bursts: Sequence[Burst], arrivals: list[Arrival | None], awaited: Sequence[int]
    ) -> bool:
        """Fill in `arrivals`. Returns False if the capture broke off before the last burst."""
        waveforms = [modem.transmit(bursts[index]) for index in awaited]
        started_s = self._clock()
        self.rx.start_capture()
        interruptions = self._interruptions()
        for waveform in waveforms:
            self.tx.push(waveform)
        # By this many buffers into the capture, the transmitter's queue has been played out.
        elapsed = (self._clock() - started_s) * self.rx.settings.rate_hz / BUFFER_SAMPLES
        horizon = math.ceil(elapsed) + TX_QUEUE_BUFFERS + LATENCY_BUFFERS
        self._receiver.flush()
        self.capture = []
        for number in range(min(horizon, 2 * RX_QUEUE_BUFFERS)):
            samples = self.rx.pull()
            # A gap would spoil a burst, and the first that can occur lies behind the whole queue.
            overflowed = number >= RX_QUEUE_BUFFERS - 1 and self.rx.overflowed()
            if overflowed or self._interruptions() != interruptions:
                return False
            self.capture.append(samples)
            for arrival in self._receiver.feed(samples):
                headers = [bursts[index].header for index in awaited]
                if arrival.header in headers:
                    place = headers.index(arrival.header)
                    arrivals[awaited[place]] = arrival
                    awaited = awaited[place + 1 :]  # Bursts come in order, or not at all.
            if not awaited:
                return True
        # Asking anything of the transmitter reveals whether it vanished with its queue.
        return not self.tx.is_silent() and self._interruptions() == interruptions

    def _interruptions(self) -> int:
        return self.tx.faults.interruptions + self.rx.faults.interruptions
