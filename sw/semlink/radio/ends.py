"""One end of a link on a radio of its own, streaming for as long as it is asked to."""

from __future__ import annotations

import math
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from semlink import modem
from semlink.burst import Arrival, Burst
from semlink.progress import announce
from semlink.radio.device import Transceiver
from semlink.radio.listening import Demodulator
from semlink.radio.settings import RadioSettings

CAPTURE_SAMPLES = 131_072  # Each buffer costs a round trip, so small ones cannot keep up.
BACKLOG_BUFFERS = 64  # held on the host while the decoder is busy: 64 MB, or 2 s at 4 MS/s
HANDFUL_BURSTS = 32  # A listener that is behind hands over about this many at once.


class RadioSender:
    def __init__(self, uri: str, settings: RadioSettings) -> None:
        self.name = uri
        self._device = Transceiver(uri, settings, transmits=True)

    def transmit(self, bursts: Iterable[Burst]) -> None:
        settings, due_s = self._device.settings, 0.0
        for burst in bursts:
            samples = modem.transmit(burst)
            time.sleep(max(0.0, due_s - time.monotonic()))
            due_s = time.monotonic() + len(samples) / settings.rate_hz / settings.duty_cycle
            self._device.push(samples)
        self._device.drain()

    def report(self) -> dict[str, object]:
        return {"transmitter": self._device.report(), "overhead": asdict(modem.overhead())}

    def close(self) -> None:
        self._device.close()


class RadioListener:
    """Captures from the moment it is made.

    Reading keeps the USB link busy most of the time, so it has a thread of its own.
    """

    def __init__(self, uri: str, settings: RadioSettings, record: Path | None = None) -> None:
        self.name = uri
        self._demodulator = Demodulator()
        # Samples; None for a break in them; or, last of all, what ended the capture.
        self._backlog: queue.Queue[NDArray[np.complex64] | Exception | None]
        self._backlog = queue.Queue(BACKLOG_BUFFERS)
        self._failure: Exception | None = None
        self._recorder = None
        with ExitStack() as stack:
            self._device = stack.enter_context(Transceiver(uri, settings, transmits=False))
            if record is not None:
                from semlink.radio.recording import Recorder

                self._recorder = stack.enter_context(closing(Recorder(record, settings)))
            self._device.start_capture(CAPTURE_SAMPLES)
            reader = threading.Thread(target=self._read, daemon=True)
            reader.start()
            stack.callback(reader.join)
            stack.callback(self._device.give_up.set)
            self._stack = stack.pop_all()
        announce(f"Listening on {uri} at {settings.frequency_hz / 1e6:g} MHz.")

    def receive(self, idle_s: float | None) -> Iterator[list[Arrival]]:
        """`idle_s` is counted in samples, so a slow host does not shorten it."""
        patience = math.inf if idle_s is None else idle_s * self._device.settings.rate_hz
        quiet, arrivals = 0, list[Arrival]()
        while quiet < patience and self._failure is None:
            item = self._backlog.get()
            if isinstance(item, np.ndarray):
                found = self._demodulator.feed(item)
                quiet = 0 if found else quiet + len(item)
            else:
                found, self._failure = self._demodulator.flush(), item
            arrivals += found
            if arrivals and (self._backlog.empty() or not found or len(arrivals) >= HANDFUL_BURSTS):
                yield arrivals
                arrivals = []
        if arrivals:
            yield arrivals
        if self._failure is not None:
            raise self._failure

    def report(self) -> dict[str, object]:
        return {"receiver": self._device.report(), **self._demodulator.report()}

    def close(self) -> None:
        self._stack.close()

    def _read(self) -> None:
        device = self._device
        try:
            while not device.give_up.is_set():
                interruptions = device.faults.interruptions
                device.overflowed()
                samples = device.pull()
                if device.faults.interruptions != interruptions:
                    self._hand_over(None)
                if self._recorder is not None:
                    self._recorder.write(samples)
                self._hand_over(samples)
        except Exception as error:
            self._hand_over(error)

    def _hand_over(self, item: NDArray[np.complex64] | Exception | None) -> None:
        """While the backlog is full, the radio's own queue fills, and counts any overflow."""
        while not self._device.give_up.is_set():
            with suppress(queue.Full):
                return self._backlog.put(item, timeout=0.1)
        return None
