"""The dashboard in a browser tab."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from semlink.errors import SemlinkError
from semlink.live import assets
from semlink.live.audience import Audience
from semlink.live.engine import Engine
from semlink.live.views import MAX_FIELDS_BYTES, MAX_UPLOAD_BYTES

LOOPBACK = ("127.0.0.1", "localhost", "::1")
POLICY = "default-src 'self'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


class _Guarded(RequestHandler):
    """The dashboard keys a transmitter, so no other web page may reach it.

    On loopback, the Host must name loopback, which a rebound DNS name does not. Anywhere else, a
    request must carry the token. Tornado itself refuses a socket from another Origin.
    """

    def prepare(self) -> None:
        if token := self.settings["token"]:
            allowed = secrets.compare_digest(
                self.get_argument("token", "").encode(), token.encode()
            )
        else:
            allowed = self.request.host_name.strip("[]") in LOOPBACK
        if not allowed:
            raise HTTPError(403, reason="Use the address that semlink live printed")


class _File(_Guarded):
    def initialize(self, kind: str, text: str) -> None:
        self._kind, self._text = kind, text

    def prepare(self) -> None:
        if self._kind == "html":  # The script is public, and is asked for without the token.
            super().prepare()

    def get(self) -> None:
        self.set_header("Content-Type", f"text/{self._kind}; charset=utf-8")
        self.set_header("Content-Security-Policy", POLICY)
        self.set_header("Cache-Control", "no-cache")
        self.write(self._text)


class _Socket(_Guarded, WebSocketHandler):
    def initialize(self, audience: Audience, worker: ThreadPoolExecutor) -> None:
        self._audience, self._worker, self._loop = audience, worker, asyncio.get_running_loop()

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        self.settings["sockets"].add(self)

    async def on_message(self, message: str | bytes) -> None:
        data = message.encode() if isinstance(message, str) else message
        # Reading an upload takes a while. One worker keeps the messages in their order.
        await self._loop.run_in_executor(
            self._worker, self._audience.receive, self, data, self._reply
        )

    def on_close(self) -> None:
        if self in self.settings["sockets"]:
            self.settings["sockets"].remove(self)
            self._worker.submit(self._audience.leave, self)

    def _reply(self, view: bytes) -> None:
        asyncio.run_coroutine_threadsafe(self._write(view), self._loop)

    async def _write(self, view: bytes) -> None:
        with suppress(WebSocketClosedError):
            await self.write_message(view, binary=True)


@asynccontextmanager
async def serving(engine: Engine, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Serve the dashboard while the block lasts; yields its address. Port 0 takes a free one."""
    try:
        listeners = bind_sockets(port, host)
    except OSError as error:
        raise SemlinkError(
            f"Cannot serve at {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    logging.getLogger("tornado.access").setLevel(logging.ERROR)
    token = None if host in LOOPBACK else secrets.token_urlsafe(16)
    sockets: set[_Socket] = set()
    with closing(Audience(engine)) as audience, ThreadPoolExecutor(1) as worker:
        application = Application(
            [
                ("/", _File, {"kind": "html", "text": assets.document()}),
                ("/tab.js", _File, {"kind": "javascript", "text": assets.script("tab.js")}),
                ("/socket", _Socket, {"audience": audience, "worker": worker}),
            ],
            token=token,
            sockets=sockets,
            websocket_max_message_size=MAX_UPLOAD_BYTES + MAX_FIELDS_BYTES,
        )
        server = HTTPServer(application, max_body_size=MAX_FIELDS_BYTES)
        server.add_sockets(listeners)
        name = f"[{host}]" if ":" in host else host
        query = f"?token={token}" if token else ""
        try:
            yield f"http://{name}:{listeners[0].getsockname()[1]}/{query}"
        finally:
            server.stop()
            while sockets:
                sockets.pop().close()
            await server.close_all_connections()
