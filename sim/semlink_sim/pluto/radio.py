"""One virtual radio, as its IIOD server sees it: attributes and buffers. Any thread may call it."""

from __future__ import annotations

import errno
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semlink_sim.pluto.air import Air
from semlink_sim.pluto.attributes import ADC, DAC, Attribute, attributes_of, context_xml
from semlink_sim.pluto.chip import OVERFLOW, Board, Chip, Side, refusal
from semlink_sim.pluto.front_end import FULL_SCALE, Flaws, FrontEnd
from semlink_sim.pluto.queues import Capture, Playback

FIRST_I_AND_Q = 0b11
MAX_BUFFER_SAMPLES = 1 << 22
MAX_KERNEL_BUFFERS = 64
DMA_MEMORY_BYTES = 256 << 20
LOOPBACK_DELAY_SAMPLES = 37


@dataclass(frozen=True)
class Usb:
    """Both directions share it. The defaults carry 5 MS/s in large buffers, and 2 in 5,000s."""

    bytes_per_s: float = 22e6
    overhead_s: float = 1.6e-3  # for each buffer


class VirtualRadio:
    """A buffer belongs to the `owner` that opened it. Refusals are OSErrors with their errno."""

    def __init__(self, air: Air, board: Board, flaws: Flaws, usb: Usb | None, serial: str) -> None:
        self.air = air
        self.front_end = FrontEnd(Chip(board), flaws, air.rng)
        self.xml = context_xml(self.chip, serial)
        self._usb, self._usb_free_s = usb, 0.0
        self._attributes = attributes_of(self.chip)
        self._capture: Capture | None = None
        self._owners: dict[str, object] = {}
        air.join(self.front_end, self._capture_until)

    @property
    def chip(self) -> Chip:
        return self.front_end.chip

    def reboot(self) -> None:
        with self.air.present():
            self.front_end.chip = Chip(self.chip.board)
            self._attributes = attributes_of(self.chip)
            self._capture = self.front_end.playback = None
            self._owners.clear()

    def read(self, device: str, scope: str, name: str) -> str:
        with self.air.present():
            return str(self._attribute(device, scope, name).read())

    def write(self, device: str, scope: str, name: str, text: str) -> None:
        with self.air.present() as now_s:
            write = self._attribute(device, scope, name).write
            if write is None:
                raise refusal(errno.EACCES)
            front_end, chip = self.front_end, self.chip
            before = front_end.position(chip.tx, now_s)
            write(text)
            # A new rate renumbers the samples, and the queues carry on from where they were.
            if front_end.playback:
                front_end.playback.shift(front_end.position(chip.tx, now_s) - before)
            if self._capture:
                self._capture.skip_to(front_end.position(chip.rx, now_s))

    def set_kernel_buffers(self, device: str, count: int) -> None:
        with self.air.present():
            if device in self._owners:
                raise refusal(errno.EBUSY)
            if count < 1:
                raise refusal()
            self._side(device).kernel_buffers = min(count, MAX_KERNEL_BUFFERS)

    def open_buffer(self, owner: object, device: str, length: int, mask: int, cyclic: bool) -> None:
        with self.air.present() as now_s:
            side, playback = self._side(device), self.front_end.playback
            if mask != FIRST_I_AND_Q or length % 2 or not 0 < length <= MAX_BUFFER_SAMPLES:
                raise refusal()
            if 4 * length * side.kernel_buffers > DMA_MEMORY_BYTES:
                raise refusal(errno.ENOMEM)
            if device == DAC and playback and (cyclic or playback.cyclic):
                raise refusal(errno.EBUSY)
            self._owners[device] = owner
            if device == DAC:
                self.front_end.playback = Playback(length, side.kernel_buffers, cyclic)
            else:
                start = self.front_end.position(side, now_s)
                self._capture = Capture(start, length, side.kernel_buffers)
                side.status |= OVERFLOW  # The ADC ran with nowhere to put its samples.

    def close_buffers(self, owner: object, device: str | None = None) -> None:
        """Whatever has not been played is lost, and the DAC returns to its tone generators."""
        with self.air.present():
            if device in (ADC, None) and self._owners.get(ADC) is owner:
                del self._owners[ADC]
                self._capture = None
            if device in (DAC, None) and self._owners.get(DAC) is owner:
                del self._owners[DAC]
                self.front_end.playback, self.chip.tones_enabled = None, True

    def refill(self, owner: object, device: str, size: int) -> bytes:
        """The oldest full buffer, however stale it is."""
        while True:
            with self.air.present() as now_s:
                capture = self._capture
                if device != ADC or capture is None or self._owners[ADC] is not owner:
                    raise refusal(errno.EBADF)
                if size != 4 * capture.length:
                    raise refusal()
                data = capture.full.popleft() if capture.full else b""
                due_s = self.front_end.moment_s(self.chip.rx, capture.due)
                ready_s = self._cross_usb(now_s, size) if data else due_s
            self.air.wait_until(ready_s)
            if data:
                return data

    def check_push(self, owner: object, device: str, size: int) -> Playback:
        playback = self.front_end.playback
        if device != DAC or playback is None or self._owners.get(DAC) is not owner:
            raise refusal(errno.EBADF)
        if size != 4 * playback.length:
            raise refusal(errno.EFBIG)
        if playback.cyclic and playback.buffers:
            raise refusal(errno.EBUSY)
        return playback

    def push(self, owner: object, device: str, data: bytes) -> None:
        """Returns once the kernel has room for another buffer."""
        codes = np.frombuffer(data, "<i2") >> 4  # The DAC takes the top 12 bits.
        samples = (codes * np.float32(1 / FULL_SCALE)).astype(np.float32).view(np.complex64)
        with self.air.present() as now_s:
            arrived_s = self._cross_usb(now_s, len(data))
        self.air.wait_until(arrived_s)
        with self.air.present() as now_s:
            front_end, side = self.front_end, self.chip.tx
            playback = self.check_push(owner, device, len(data))
            free_s = front_end.moment_s(
                side, playback.push(front_end.position(side, now_s), samples)
            )
        self.air.wait_until(free_s)

    def _attribute(self, device: str, scope: str, name: str) -> Attribute:
        try:
            return self._attributes[device, scope][name]
        except KeyError:
            raise refusal(errno.ENOENT) from None

    def _side(self, device: str) -> Side:
        if device not in (ADC, DAC):
            raise refusal(errno.ENODEV)
        return self.chip.rx if device == ADC else self.chip.tx

    def _cross_usb(self, now_s: float, size: int) -> float:
        """When a transfer that is ready now will be over."""
        if self._usb is None:
            return now_s
        duration_s = self._usb.overhead_s + size / self._usb.bytes_per_s
        self._usb_free_s = max(now_s, self._usb_free_s) + duration_s
        return self._usb_free_s

    def _capture_until(self, now_s: float) -> None:
        side = self.chip.rx
        if self._capture and self._capture.run_until(
            self.front_end.position(side, now_s), self._adc
        ):
            side.status |= OVERFLOW

    def _adc(self, start: int, count: int) -> NDArray[np.int16]:
        if self.chip.loopback:
            samples = self.front_end.dac(start - LOOPBACK_DELAY_SAMPLES, count)
        else:
            samples = self.front_end.digitise(self.air.heard(self.front_end, start, count))
        return (samples.view(np.float32) * FULL_SCALE).astype("<i2")
