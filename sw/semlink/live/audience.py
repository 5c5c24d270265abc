"""The pages that watch an engine, whatever carries their messages.

A page asks for each view once it has drawn the last. So a slow page or network misses rounds
and nothing piles up, and a page that stops asking is known to be gone.
"""

from __future__ import annotations

import io
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from PIL import Image

from semlink.errors import SemlinkError
from semlink.live.controls import SIDES
from semlink.live.engine import Engine, Round
from semlink.live.pictures import keep
from semlink.live.views import (
    MAX_UPLOAD_BYTES,
    Fields,
    describe_round,
    describe_state,
    pack,
    unpack,
)

HEARTBEAT_S = 1.0  # A page gets a view this often, even if there is no news.
LEASE_S = 10.0  # A page that has said nothing for this long is gone.
FEED_SIZE = (SIDES[-1], SIDES[-1])  # of a drawing or a camera's picture, as RGBA


@dataclass
class _Viewer:
    reply: Callable[[bytes], None]
    heard_s: float = field(default_factory=time.monotonic)
    told_s: float = 0.0
    serial: int = 0  # how many changes it has made, by which it knows a stale view
    asking: bool = False
    notice: str = ""
    seen: tuple[object, ...] = ()
    seen_round: int | None = None


class Audience:
    """Scoring and drawing are done on a thread of their own, beside the engine's next round."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._viewers: dict[Hashable, _Viewer] = {}
        self._filming: Hashable = None
        self._described: tuple[int, Fields, bytes] | None = None
        self._lock, self._closed = threading.RLock(), False
        self._thread = threading.Thread(target=self._run, name="semlink-views", daemon=True)
        self._thread.start()

    def receive(self, key: Hashable, message: bytes, reply: Callable[[bytes], None]) -> None:
        """Act on a message from the page `key`. Its views go to `reply`, from another thread."""
        with self._lock:
            viewer = self._viewers.setdefault(key, _Viewer(reply))
            viewer.heard_s = time.monotonic()
            self._engine.watch(LEASE_S)
        try:
            fields, payload = unpack(message)
            try:
                self._obey(key, viewer, fields, payload)
            finally:
                if isinstance(serial := fields.get("serial"), int):
                    viewer.serial = serial
        except SemlinkError as error:
            viewer.notice = str(error)
        self._engine.news.set()

    def leave(self, key: Hashable) -> None:
        with self._lock:
            if self._viewers.pop(key, None) is None:
                return
            if key == self._filming and self._engine.order.controls.source == "camera":
                self._engine.set(source="sample")
            if not self._viewers:
                self._engine.watch(0)

    def close(self) -> None:
        self._closed = True
        self._engine.news.set()
        self._thread.join()

    def _obey(self, key: Hashable, viewer: _Viewer, fields: Fields, payload: bytes) -> None:
        match fields:
            case {"type": "next"}:
                viewer.asking = True
            case {"type": "set", "changes": dict(changes)}:
                self._engine.set(**changes)
                if changes.get("source") == "camera":
                    self._filming = key
            case {"type": "upload", "name": str(name)} if len(payload) <= MAX_UPLOAD_BYTES:
                self._engine.show(keep(io.BytesIO(payload), name))
            case {"type": "feed", "source": str(source)} if source != "sample":
                picture = _from_canvas(payload)
                if source != "camera" or key == self._filming:  # Two cameras would flicker.
                    self._engine.feed(source, picture)
            case {"type": "leave"}:
                self.leave(key)
            case _:
                raise SemlinkError("The page sent a message that is not understood. Reload it.")

    def _run(self) -> None:
        news = self._engine.news
        while not self._closed:
            news.wait(HEARTBEAT_S / 2)
            news.clear()
            with self._lock:
                viewers = list(self._viewers.items())
            if self._engine.round is None:
                self._described = None
            for key, viewer in viewers:
                if time.monotonic() - viewer.heard_s > LEASE_S:
                    self.leave(key)
                elif viewer.asking:
                    self._tell(viewer)

    def _tell(self, viewer: _Viewer) -> None:
        # The serial is read first: the view then includes at least the changes that it claims.
        engine, serial, now_s = self._engine, viewer.serial, time.monotonic()
        round_, warning = engine.round, engine.warning
        state = serial, engine.order.controls, engine.status, warning
        is_new = round_ is not None and round_.number != viewer.seen_round
        is_due = now_s - viewer.told_s >= HEARTBEAT_S
        if not (is_new or is_due or viewer.notice or state != viewer.seen):
            return
        fields, payload = {**describe_state(engine), "heard": serial}, b""
        fields["notice"], viewer.notice = viewer.notice, ""
        if viewer.seen and warning not in viewer.seen:
            fields["notice"] = fields["notice"] or warning.text
        if round_ and is_new:
            fields["round"], payload = self._describe(round_)
            viewer.seen_round = round_.number
        viewer.asking, viewer.told_s, viewer.seen = False, now_s, state
        viewer.reply(pack(fields, payload))

    def _describe(self, round_: Round) -> tuple[Fields, bytes]:
        if self._described is None or self._described[0] != round_.number:
            self._described = round_.number, *describe_round(round_)
        return self._described[1:]


def _from_canvas(payload: bytes) -> Image.Image:
    if len(payload) != 4 * FEED_SIZE[0] * FEED_SIZE[1]:
        raise SemlinkError("The page sent a picture of the wrong size. Reload it.")
    return Image.frombytes("RGBA", FEED_SIZE, payload).convert("RGB")
