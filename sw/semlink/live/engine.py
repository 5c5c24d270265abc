"""The thread that keeps a demo running."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from collections import Counter, deque
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import Any

from PIL import Image

from semlink.errors import SemlinkError
from semlink.live.controls import SIDES, Controls
from semlink.live.pictures import Pacer, compose
from semlink.live.rig import Contest, Rig
from semlink.live.setup import Setup, is_real, survey
from semlink.progress import announcing_to, console
from semlink.radio.exits import on_every_exit

MAX_FPS = 20  # more would only heat the machine
RETRY_S = 1.0
_SAME_SCENE = {"snr_db", "tx_gain_db", "running"}


@dataclass(frozen=True)
class Status:
    name: str  # loading, running, waiting, stopped or failed
    text: str = ""
    since_s: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class Order:
    """All that decides what is sent."""

    controls: Controls
    picture: Image.Image | None = None  # None for a sample
    scene: int = 0  # moves on when figures stop being comparable; the slider does not move it


@dataclass(frozen=True)
class Round:
    """One picture's trip through both links."""

    number: int
    order: Order
    contest: Contest
    fpga: str  # its name
    fps: float | None
    counts: Counter[str]  # of frames over the scene, such as ours_frames and classical_lost


class Engine:
    """Sends round after round, while its controls say so and somebody is watching.

    At all other times the radio is silent and the FPGA free. Any thread may call the methods, and
    read `order`, `status`, `warning` and `round`; `news` is set whenever one of these changes.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.menu, controls = survey(setup)
        self.order = Order(controls)
        self.status = Status("stopped")
        self.warning = Status("none")
        self.round: Round | None = None
        self.news = threading.Event()
        self._lock, self._wake, self._closed = threading.RLock(), threading.Event(), False
        self._watched_until_s: float | None = None
        self._rig = Rig(setup, self.menu)
        self._rounds, self._due_s = 0, 0.0
        self._ends_s: deque[float] = deque(maxlen=MAX_FPS)
        self._thread = threading.Thread(target=self._run, name="semlink-live")
        self._thread.start()
        self._exit = ExitStack()
        self._exit.enter_context(on_every_exit(self.close))

    def set(self, /, **changes: Any) -> None:
        """Change some fields of `Controls`. Naming a source lets go of the last picture."""
        with self._lock:
            order = replace(self.order, controls=self.menu.apply(self.order.controls, changes))
            if not changes.keys() <= _SAME_SCENE:
                order = replace(order, scene=order.scene + 1)
            self.order = replace(order, picture=None) if "source" in changes else order
            self._publish(self.round)
        self._wake.set()
        self.news.set()

    def show(self, picture: Image.Image) -> None:
        """Send this picture from now on."""
        with self._lock:
            self.set(source="upload")
            self.feed("upload", picture)

    def feed(self, source: str, picture: Image.Image) -> None:
        """The newest picture of a drawing or a camera. It is dropped unless that is the source."""
        with self._lock:
            if source == self.order.controls.source:
                self.order = replace(self.order, picture=picture)

    def watch(self, seconds: float) -> None:
        """Say that somebody is watching, and for how long to believe it."""
        with self._lock:
            if not self._is_watched() or not seconds:
                self._wake.set()
            self._watched_until_s = time.monotonic() + seconds

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join()
        self._exit.close()

    def _is_watched(self) -> bool:
        with self._lock:
            if self._watched_until_s is not None and time.monotonic() >= self._watched_until_s:
                self._watched_until_s = None
                if self.order.controls.source == "camera":
                    self.set(source="sample")
                if is_real(self.order.controls.channel):
                    self.set(running=False)  # A page that comes back does not key a transmitter.
            return self._watched_until_s is not None

    def _run(self) -> None:
        # Python ends the main thread, waits for this one, and only then runs the radio's own
        # clean-up, which must not meet a burst in flight.
        with closing(self._rig), announcing_to(self._hear):
            while not self._closed and threading.main_thread().is_alive():
                self._wake.clear()
                try:
                    pause_s = self._step()
                except Exception as error:
                    pause_s = self._fail(error)
                self._wake.wait(pause_s)

    def _step(self) -> float:
        """Do the next thing, and return how long to pause after it."""
        watched, order = self._is_watched(), self.order
        if not (watched and order.controls.running):
            self._rest()
            return RETRY_S
        if order.controls.model != self._rig.model:
            self._load(order.controls.model)
            return 0
        if (started_s := time.perf_counter()) < self._due_s:
            return min(self._due_s - started_s, RETRY_S)
        try:
            air_s = self._play(order).air_s
        except (SemlinkError, OSError) as error:
            self._report("waiting", str(error))
            self._ends_s.clear()
            return RETRY_S
        if not order.controls.size:
            self._pacer.took(time.perf_counter() - started_s)
        self._due_s = started_s + max(1 / MAX_FPS, air_s / self.setup.settings.duty_cycle)
        return 0

    def _rest(self) -> None:
        self._rig.close()
        if self.status.name != "failed":
            self._report("stopped")

    def _load(self, model: str) -> None:
        what = "the overlay for " if self.setup.fpga != "model" else ""
        self._report("loading", f"Loading {what}{model}")
        self._rig.load(model)
        self._report("loading", "Sending the first picture")
        slow = sys.maxsize < 2**32 or self.setup.fpga == "sim"  # the board's ARM, or Verilator
        self._pacer = Pacer(SIDES[0] if slow else SIDES[-1])
        self._ends_s.clear()

    def _play(self, order: Order) -> Contest:
        controls, rig = order.controls, self._rig
        side = controls.size or self._pacer.side
        contest = rig.send(compose(order.picture, controls.sample, side, rig.codec.info), controls)
        counts = Counter(
            ours_frames=contest.ours.traffic.frames,
            ours_lost=contest.ours.traffic.frames_lost,
            classical_frames=contest.classical.traffic.frames,
            classical_lost=contest.classical.traffic.frames_lost,
        )
        if (last := self.round) and last.order.scene == order.scene:
            counts.update(last.counts)
        ends_s = self._ends_s
        ends_s.append(time.perf_counter())
        fps = (len(ends_s) - 1) / (ends_s[-1] - ends_s[0]) if len(ends_s) > 1 else None
        self._rounds += 1
        self._publish(Round(self._rounds, order, contest, rig.fpga.name, fps, counts))
        self._report("running")
        self.news.set()
        return contest

    def _publish(self, round_: Round | None) -> None:
        """Once the camera is off, the next visitor is not shown the last one."""
        with self._lock:
            filmed = round_ and round_.order.controls.source == "camera"
            self.round = None if filmed and self.order.controls.source != "camera" else round_

    def _fail(self, error: Exception) -> float:
        """Stop, and say why. Trying again by itself could flash a board every second."""
        if not isinstance(error, SemlinkError | OSError):
            traceback.print_exc()
        self.set(running=False)
        self._report("failed", str(error) or repr(error))
        return 0

    def _hear(self, message: str) -> None:
        if self.status.name == "loading" and self._rig.model is None:
            self._report("loading", message)
        elif self._closed or self._watched_until_s is None:
            console.print(message)  # It may say that the radio could not be silenced.
        else:
            self.warning = Status("warning", message)
            self.news.set()

    def _report(self, name: str, text: str = "") -> None:
        if name != self.status.name:
            self.status = Status(name, text)
        elif text != self.status.text:
            self.status = replace(self.status, text=text)
        else:
            return
        self.news.set()
