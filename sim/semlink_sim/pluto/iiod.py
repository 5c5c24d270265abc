"""The text protocol of IIOD, the daemon through which libiio reaches a radio."""

from __future__ import annotations

import errno
import selectors
import socket
import socketserver
import threading
import time
from contextlib import suppress

from semlink_sim.pluto.chip import refusal
from semlink_sim.pluto.radio import VirtualRadio

HOST = "127.0.0.1"
MAX_LINE_BYTES = 1024
MAX_ATTRIBUTE_BYTES = 65_536


class IiodServer(socketserver.ThreadingTCPServer):
    """Serves one radio until it is closed. Port 0 takes any free port."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, radio: VirtualRadio, port: int = 0) -> None:
        super().__init__((HOST, port), Session)
        self.radio = radio
        self.uri = f"ip:{HOST}:{self.server_address[1]}"
        self.connections: set[socket.socket] = set()
        self.stalled_until = 0.0
        self._absent_until = 0.0
        self._stop_signal, self._stop = socket.socketpair()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def stall(self, seconds: float) -> None:
        """Stop moving samples for so many seconds of the host's time, as a congested link does."""
        self.stalled_until = time.monotonic() + seconds

    def disconnect(self, seconds: float, *, reboot: bool = True) -> None:
        """Drop every client, and refuse new ones for so many seconds of the host's time.

        A Pluto is powered by its cable, so by default it comes back with its boot settings.
        """
        self._absent_until = time.monotonic() + seconds
        for connection in tuple(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if reboot:
            self.radio.reboot()

    def close(self) -> None:
        self._stop.close()
        self._acceptor.join()
        self._stop_signal.close()
        self.server_close()
        self.disconnect(float("inf"), reboot=False)

    @property
    def absent(self) -> bool:
        return time.monotonic() < self._absent_until

    def _accept(self) -> None:
        """Like `serve_forever`, whose polling would add up to half a second to every `close`."""
        with selectors.DefaultSelector() as selector:
            selector.register(self, selectors.EVENT_READ)
            selector.register(self._stop_signal, selectors.EVENT_READ)
            while all(key.fileobj is self for key, _ in selector.select()):
                self.handle_request()


class Session(socketserver.StreamRequestHandler):
    """One connection. A client has one for attributes, and one more for each buffer."""

    disable_nagle_algorithm = True
    server: IiodServer

    def handle(self) -> None:
        self.radio = self.server.radio
        self.server.connections.add(self.connection)
        try:
            with suppress(ConnectionError):
                while not self.server.absent and self._answer_one():
                    pass
        finally:
            self.server.connections.discard(self.connection)
            self.radio.close_buffers(owner=self)

    def _answer_one(self) -> bool:
        line = self.rfile.readline(MAX_LINE_BYTES)
        words = line.decode("ascii", "replace").split()
        if not line or words == ["EXIT"]:
            return False
        try:
            if words:
                self._answer(words)
        except ConnectionError:
            raise
        except OSError as error:
            self._reply(-(error.errno or errno.EIO))
        except (ValueError, OverflowError):
            self._reply(-errno.EINVAL)
        return True

    def _answer(self, words: list[str]) -> None:
        match words:
            case ["PRINT"]:
                self._reply_text(self.radio.xml)
            case ["VERSION"]:
                self.wfile.write(b"0.24.virtual\n")
            case ["TIMEOUT", _]:
                self._reply(0)
            case ["GETTRIG", _]:
                raise refusal(errno.ENOENT)
            case ["READ", device, *scope, name]:
                self._reply_text(self.radio.read(device, " ".join(scope), name).encode())
            case ["WRITE", device, *scope, name, size]:
                text = self._payload(int(size), MAX_ATTRIBUTE_BYTES).decode("ascii")
                self.radio.write(device, " ".join(scope), name, text.strip("\0\n "))
                self._reply(int(size))
            case ["SET", device, "BUFFERS_COUNT", count]:
                self.radio.set_kernel_buffers(device, int(count))
                self._reply(0)
            case ["OPEN", device, samples, mask, *flags]:
                self.radio.open_buffer(self, device, int(samples), int(mask, 16), "CYCLIC" in flags)
                self._reply(0)
            case ["CLOSE", device]:
                self.radio.close_buffers(self, device)
                self._reply(0)
            case ["READBUF", device, size]:
                self._sit_out_stall()
                data = self.radio.refill(self, device, int(size))
                self.wfile.write(b"%d\n00000003\n" % len(data))
                self.wfile.write(data)
            case ["WRITEBUF", device, size]:
                self.radio.check_push(self, device, int(size))
                self._reply(0)
                data = self._payload(int(size), int(size))
                self._sit_out_stall()
                self.radio.push(self, device, data)
                self._reply(len(data))
            case _:
                raise refusal()

    def _sit_out_stall(self) -> None:
        while time.monotonic() < self.server.stalled_until and not self.server.absent:
            time.sleep(0.01)

    def _payload(self, size: int, limit: int) -> bytes:
        data = self.rfile.read(size) if 0 <= size <= limit else None
        if data is None or len(data) < size:
            raise ConnectionAbortedError  # There is no telling where the next command begins.
        return data

    def _reply(self, number: int) -> None:
        self.wfile.write(b"%d\n" % number)

    def _reply_text(self, text: bytes) -> None:
        self.wfile.write(b"%d\n%s\n" % (len(text), text))
