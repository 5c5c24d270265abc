"""One AD936x radio as a source and a sink of samples. Real and virtual radios share this driver."""

from __future__ import annotations

import errno
import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.progress import announce
from semlink.radio import connection, tuning
from semlink.radio.exits import on_every_exit
from semlink.radio.settings import RadioSettings

T = TypeVar("T")

# Every push has this length, since a short one fails over USB. It holds the longest burst, so
# that a late push leaves a gap between bursts and never inside one.
BUFFER_SAMPLES = 28_672
LEAD_SAMPLES = 512  # of silence, for the DAC's first samples after it ran dry
TX_QUEUE_BUFFERS = 4
RX_QUEUE_BUFFERS = 32

FULL_SCALE = 2048  # of both 12-bit converters
STATUS_REGISTER, OVERFLOW = 0x80000088, 0x4
CABLE_SAFE_GAIN_DB = -10.0
FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.25, 8.0
CLIPPING_ADVICE = "The receiver clips. Lower --rx-gain-db, or run `semlink calibrate`."


@dataclass
class Faults:
    """What went wrong between the host and the radio, as opposed to on the air."""

    overflows: int = 0  # times that the receiver was found to have dropped samples
    clipped_buffers: int = 0
    interruptions: int = 0  # stalls and disconnections


class Transceiver:
    """Samples are complex64, with a full scale of 1 in I and in Q.

    An operation that stalls or loses the radio is repeated on a new connection, up to
    `settings.retries` times. After that it raises, and each later one tries to reconnect once.
    """

    def __init__(self, uri: str, settings: RadioSettings, *, transmits: bool) -> None:
        self.uri = uri
        self.settings = settings
        self.transmits = transmits
        self.serial: str | None = None
        self.faults = Faults()
        self.peak = 0.0  # the largest I or Q since `start_capture`
        self.expects_clipping = False
        self.give_up = threading.Event()  # Another thread sets this to end the retries.
        self._sdr: Any = None
        self._claimed = False  # from the first setting that is changed until `close`
        self._capture_samples = BUFFER_SAMPLES
        self._exit = ExitStack()
        self._exit.enter_context(on_every_exit(self.close))
        self._exit.callback(self._shut_down)
        try:
            self._connect()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise connection.unreachable(uri, error) from error
            raise
        if transmits:
            _warn_if_unsafe(settings)

    def __enter__(self) -> Transceiver:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def connected(self) -> bool:
        return self._sdr is not None

    def set_gains(self, tx_gain_db: float, rx_gain_db: float) -> None:
        settings = replace(self.settings, tx_gain_db=tx_gain_db, rx_gain_db=rx_gain_db)
        self._retrying(lambda sdr: tuning.set_gains(sdr, settings, transmits=self.transmits))
        self.settings = settings

    def tune(self, frequency_hz: float) -> None:
        settings = replace(self.settings, frequency_hz=frequency_hz)
        self._retrying(lambda sdr: tuning.tune(sdr, settings))
        self.settings = settings

    def set_digital_loopback(self, enabled: bool) -> None:
        """Feed the DAC's samples straight to the receiver. `close` undoes it."""
        self._retrying(lambda sdr: setattr(sdr, "loopback", int(enabled)))

    def is_silent(self) -> bool:
        def read(sdr: Any) -> str:
            return connection.phy_attrs(sdr.ctx, "altvoltage1", output=True)["powerdown"].value

        return self._retrying(read) == "1"

    def push(self, samples: NDArray[np.complex64]) -> None:
        """Queue one burst, waiting only while the queue is full. A retry may send it twice."""
        buffer = np.zeros(BUFFER_SAMPLES, np.complex64)
        buffer[LEAD_SAMPLES : LEAD_SAMPLES + len(samples)] = samples
        # pyadi-iio casts to int16 without rounding or clipping, and the DAC takes the top 12 bits.
        parts = buffer.view(np.float32)
        parts[:] = np.rint(parts * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1) * 16
        self._retrying(lambda sdr: sdr.tx(buffer))

    def drain(self) -> None:
        """Wait until all that was pushed has left, by pushing it out of the queue with silence."""
        for _ in range(TX_QUEUE_BUFFERS):
            self.push(np.zeros(0, np.complex64))

    def start_capture(self, buffer_samples: int = BUFFER_SAMPLES) -> None:
        """Discard whatever the radio has queued, and capture from now on."""
        self._capture_samples = buffer_samples
        self.peak = 0.0
        self._retrying(self._restart_capture)

    def pull(self) -> NDArray[np.complex64]:
        """The next buffer of the capture."""
        codes = np.frombuffer(self._retrying(self._refill), "<i2")
        peak = max(int(codes.max()), -int(codes.min()))
        self.peak = max(self.peak, peak / FULL_SCALE)
        if peak >= FULL_SCALE - 1:
            self.faults.clipped_buffers += 1
            if self.faults.clipped_buffers == 1 and not self.expects_clipping:
                announce(CLIPPING_ADVICE)
        return np.multiply(codes, 1 / FULL_SCALE, dtype=np.float32).view(np.complex64)

    def overflowed(self) -> bool:
        """Whether samples were dropped since the last call. The gap lies behind the queue."""
        overflowed = self._retrying(_take_overflow_flag)
        self.faults.overflows += overflowed
        return overflowed

    def report(self) -> dict[str, object]:
        settings = self.settings
        return {
            "uri": self.uri,
            "serial": self.serial,
            "frequency_hz": settings.frequency_hz,
            "rate_hz": settings.rate_hz,
            "tx_gain_db": settings.tx_gain_db if self.transmits else None,
            "rx_gain_db": settings.rx_gain_db,
            **asdict(self.faults),
        }

    def close(self) -> None:
        """Silence the radio at once, cutting off whatever is still queued."""
        self._exit.close()

    def _shut_down(self) -> None:
        self.give_up.set()
        claimed, self._claimed = self._claimed, False
        try:
            if claimed:
                self._silence()
        except (KeyboardInterrupt, SystemExit):  # a second signal, on the heels of the first
            self._silence()
            raise
        finally:
            self._disconnect()

    def _silence(self) -> None:
        if self._sdr is not None:
            with suppress(OSError):
                connection.silence(self._sdr.ctx)
                self._sdr.loopback = 0
                return
        try:
            connection.silence_radio(self.uri, self.settings.timeout_s)
        except SemlinkError:
            if self.transmits:
                announce(f"The radio may still transmit: run `semlink silence --radio {self.uri}`.")

    def _connect(self) -> None:
        context = connection.connect(self.uri, self.settings.timeout_s)
        serial = connection.serial_number(context)
        if self._claimed and serial != self.serial:
            raise SemlinkError(f"{self.uri} is now another radio: {serial}, not {self.serial}.")
        self._set_queue_depths(context)
        self.serial, self._claimed = serial, True

        import adi

        sdr = adi.ad9364(context)  # One path each way: a Pluto, or half of an AD9361.
        tuning.configure(sdr, self.settings, transmits=self.transmits)
        self._sdr = sdr

    def _set_queue_depths(self, context: Any) -> None:
        try:
            context.find_device(connection.ADC).set_kernel_buffers_count(RX_QUEUE_BUFFERS)
            context.find_device(connection.DAC).set_kernel_buffers_count(TX_QUEUE_BUFFERS)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            # After an interruption, the open buffer is our own, and has these depths already.
            if not self._claimed:
                raise SemlinkError(
                    f"Another program is streaming with {self.uri}. Stop it, or use another radio."
                ) from error

    def _disconnect(self) -> None:
        """Destroy the buffers before their context: the other order crashes Python."""
        sdr, self._sdr = self._sdr, None
        if sdr is not None:
            sdr.rx_destroy_buffer()
            sdr.tx_destroy_buffer()

    def _retrying(self, operation: Callable[[Any], T]) -> T:
        if not self._claimed:
            raise SemlinkError(f"The radio at {self.uri} has been closed.")
        retries = 0 if self._sdr is None else self.settings.retries
        backoff_s = FIRST_BACKOFF_S
        while True:
            try:
                if self._sdr is None:
                    self._connect()
                return operation(self._sdr)
            except BaseException as error:
                # The traceback holds the buffer, which would then outlive `_disconnect`.
                traceback.clear_frames(error.__traceback__)
                if not isinstance(error, OSError):
                    raise
                if self._sdr is not None:
                    self.faults.interruptions += 1
                    announce(f"The radio at {self.uri} was interrupted: {error.strerror}.")
                self._disconnect()
                if not retries or self.give_up.wait(backoff_s):
                    raise connection.unreachable(self.uri, error) from error
                retries, backoff_s = retries - 1, min(2 * backoff_s, LONGEST_BACKOFF_S)

    def _restart_capture(self, sdr: Any) -> None:
        sdr.rx_destroy_buffer()
        sdr.rx_buffer_size = self._capture_samples
        sdr._rx_init_channels()  # `rx` would do this too, but then wait for a whole buffer.
        _take_overflow_flag(sdr)  # It is raised all the while that nothing captures.

    def _refill(self, sdr: Any) -> bytearray:
        """I and Q as they come. `sdr.rx` would split them and widen them to complex128."""
        if sdr._rxbuf is None:
            self._restart_capture(sdr)
        sdr._rxbuf.refill()
        return sdr._rxbuf.read()


def _take_overflow_flag(sdr: Any) -> bool:
    adc = sdr._rxadc
    overflowed = bool(adc.reg_read(STATUS_REGISTER) & OVERFLOW)
    if overflowed:
        adc.reg_write(STATUS_REGISTER, OVERFLOW)
    return overflowed


def _warn_if_unsafe(settings: RadioSettings) -> None:
    if settings.ism_band_hz is None:
        announce(f"{settings.frequency_hz / 1e6:g} MHz is not in an ISM band: use a cable.")
    if settings.tx_gain_db > CABLE_SAFE_GAIN_DB:
        announce(f"Above {CABLE_SAFE_GAIN_DB:g} dB of transmit gain, a cable needs an attenuator.")
