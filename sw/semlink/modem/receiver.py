"""From a stream of samples, cut into buffers anywhere, to the bursts in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from semlink.burst import Arrival, Header, Modulation
from semlink.errors import SemlinkError
from semlink.modem.acquisition import BLOCK, LOOKAHEAD, Lock, find_preambles
from semlink.modem.equaliser import Payload, read_lead, read_payload, window_span
from semlink.modem.header import VersionError, unpack
from semlink.modem.mapping import constellation
from semlink.modem.waveform import (
    FFT_SIZE,
    LEAD_ROWS,
    PREAMBLE_ROWS,
    ROW_SAMPLES,
    Complex,
    burst_rows,
)

# A search starts short, since bursts often follow at once, and grows to what the cache holds.
_SHORTEST_SEARCH = LOOKAHEAD + 2 * ROW_SAMPLES
_LONGEST_SEARCH = 16_384
_HISTORY = ROW_SAMPLES  # kept before the search's start: a lock may point a little way back


class Receiver:
    """Finds and equalises bursts, from the samples alone and at any gain.

    It holds at most one burst and one buffer. `dropped` counts, by reason, the bursts whose
    preamble was found but which could not be delivered. `carrier_offset` is that of the latest
    burst, as a share of the sample rate.
    """

    def __init__(self) -> None:
        self.dropped: Counter[str] = Counter()
        self.carrier_offset: float | None = None
        self._restart()

    def feed(self, samples: ArrayLike) -> list[Arrival]:
        """Take the next samples of the stream, and return the bursts that they complete."""
        buffer = _as_samples(samples)
        self._buffers.append(buffer)
        self._missing -= buffer.size
        return self._advance() if self._missing <= 0 else []

    def flush(self) -> list[Arrival]:
        """Mark the end of the stream, or a gap in it, and return a burst that it cuts short.

        The symbols that never came are 0, with infinite `noise_var`. Feeding may go on.
        """
        self._ended = True
        arrivals = self._advance()
        self._restart()
        return arrivals

    def _restart(self) -> None:
        # The silence lets the search find a burst that begins with the very first sample.
        self._held = np.zeros(_HISTORY + ROW_SAMPLES, np.complex64)
        self._buffers: list[Complex] = []
        self._missing = 0
        self._ended = False
        self._steps = self._follow()

    def _advance(self) -> list[Arrival]:
        self._held = np.concatenate([self._held, *self._buffers])
        self._buffers.clear()
        try:
            return list(iter(partial(next, self._steps, None), None))
        except BaseException:
            # An interrupt ends the generator, and a notebook may well feed this receiver again.
            self._restart()
            raise

    def _follow(self) -> Generator[Arrival | None, None, None]:
        """Yield each burst of the stream, and None whenever more samples are needed."""
        reach = _SHORTEST_SEARCH
        while (yield from self._wait_for(_HISTORY + _SHORTEST_SEARCH)):
            searched = self._held[_HISTORY : _HISTORY + reach]
            lock = next(find_preambles(searched), None)
            if lock:
                done, reach = (yield from self._read(lock)), _SHORTEST_SEARCH
            else:
                done = (searched.size - LOOKAHEAD) // BLOCK * BLOCK
                reach = min(4 * reach, _LONGEST_SEARCH)
            self._held = self._held[done:]

    def _read(self, lock: Lock) -> Generator[Arrival | None, None, int]:
        """Yield the burst at a lock. Returns how far the search may skip."""
        start = _HISTORY + lock.start
        past_preamble = lock.start + (PREAMBLE_ROWS - 1) * ROW_SAMPLES
        if not (yield from self._wait_for(start + window_span(LEAD_ROWS))):
            self.dropped["header cut short"] += 1
            return past_preamble
        lead = read_lead(self._held[start:], lock.cycles_per_sample)
        if lead is None:
            self.dropped["header damaged"] += 1
            return past_preamble
        try:
            header, symbols = unpack(lead.packed)
        except SemlinkError as error:
            other = isinstance(error, VersionError)
            self.dropped["another air format" if other else "header past the limits"] += 1
            return past_preamble

        rows = burst_rows(symbols)
        if not (yield from self._wait_for(start + window_span(rows))):
            rows = (self._held.size - start - FFT_SIZE) // ROW_SAMPLES + 1
        payload = read_payload(self._held[start:], lead, rows)
        self.carrier_offset = lead.tuning.cycles_per_sample
        yield _arrival(header, symbols, payload)
        # Where the signal failed, samples may have been lost, and the next burst may be there.
        margin = 1 if payload.sound_rows == burst_rows(symbols) else 4
        return lock.start + (payload.sound_rows - margin) * ROW_SAMPLES

    def _wait_for(self, count: int) -> Generator[None, None, bool]:
        """Pause until so many samples are held. Returns False if the stream ends first."""
        self._missing = count - self._held.size
        if self._missing > 0 and not self._ended:
            yield None
        return self._held.size >= count


def receive(samples: ArrayLike) -> list[Arrival]:
    """All the bursts in one whole capture."""
    receiver = Receiver()
    return receiver.feed(samples) + receiver.flush()


def _as_samples(samples: ArrayLike) -> Complex:
    """A copy, since drivers reuse their buffers, with silence for what is not a number."""
    array = np.asarray(samples)
    if array.ndim != 1 or (array.size and array.dtype.kind != "c"):
        raise SemlinkError(
            f"The receiver takes a vector of complex samples, not {array.dtype} {array.shape}; "
            "for interleaved I and Q, pass `values.astype('float32').view('complex64')`."
        )
    with np.errstate(over="ignore"):
        buffer = array.astype(np.complex64)
    parts = buffer.view(np.float32)
    # Past this, sums of squares overflow. NaN fails the comparison too.
    usable = np.abs(parts) < 1e12
    if not usable.all():
        parts[~usable] = 0
    return buffer


def _arrival(header: Header, count: int, payload: Payload) -> Arrival:
    symbols, noise_var = np.zeros(count, np.complex64), np.full(count, np.inf, np.float32)
    received = min(count, payload.symbols.size)
    symbols[:received] = payload.symbols.ravel()[:received]
    noise_var[:received] = payload.noise_var.ravel()[:received]
    if header.modulation is not Modulation.ANALOG:
        # Interference that misses the pilots would give the surest LLRs of all. But noise alone
        # does not carry a symbol this far outside the constellation.
        size = np.abs(symbols)
        radius = np.abs(constellation(header.modulation)).max()
        struck = np.flatnonzero(size > radius + 3 * np.sqrt(noise_var))
        noise_var[struck] = size[struck] ** 2
    return Arrival(header, symbols, noise_var, payload.snr_db)
