"""The server behind `semlink serve`, which lends one FPGA to clients on the loopback interface."""

from __future__ import annotations

import socket
import socketserver
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from semlink.errors import SemlinkError
from semlink.fpga import wire
from semlink.polar import PolarCode

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.fpga.seam import Fpga


class FpgaServer(socketserver.ThreadingTCPServer):
    """Carries out one request at a time, on the overlay of the bundle that the request names.

    It has no authentication, which is why it binds to 127.0.0.1 alone. `port` 0 takes a free one.
    """

    allow_reuse_address = daemon_threads = True

    def __init__(
        self, open_fpga: Callable[[Bundle | None], Fpga], bundles: Sequence[Bundle], port: int
    ) -> None:
        self._open_fpga, self._bundles = open_fpga, {bundle.digest: bundle for bundle in bundles}
        self._fpga: Fpga | None = None
        self._loaded: Bundle | None = None
        self._worker = ThreadPoolExecutor(1)
        try:
            super().__init__(("127.0.0.1", port), socketserver.BaseRequestHandler)
        except OSError as error:
            raise SemlinkError(
                f"Cannot listen on port {port}: {error.strerror}. Choose another with --port."
            ) from error

    @property
    def url(self) -> str:
        return f"tcp://127.0.0.1:{self.server_address[1]}"

    def fpga_for(self, bundle: Bundle | None) -> Fpga:
        """The FPGA, loaded anew if need be. Any overlay decodes."""
        if self._fpga is None or (bundle is not None and bundle is not self._loaded):
            self._release()
            self._fpga, self._loaded = self._open_fpga(bundle), bundle
        return self._fpga

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Serve one connection until it ends."""
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with suppress(OSError):
            try:
                while True:
                    job = self._worker.submit(self._answer, *wire.receive(request))
                    while not wait([job], wire.HEARTBEAT_S).done:
                        wire.send(request, {"working": True})
                    wire.send(request, *job.result())
            except wire.ProtocolError as error:
                wire.send(request, {"error": f"The client was refused: {error}."})

    def server_close(self) -> None:
        super().server_close()
        self._worker.shutdown(cancel_futures=True)
        self._release()

    def _answer(self, fields: wire.Fields, array: Any) -> tuple[wire.Fields, Any]:
        try:
            return self._carry_out(fields, array)
        except (SemlinkError, OSError) as error:
            return {"error": str(error)}, None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            return {"error": f"The request is malformed: {error!r}."}, None

    def _carry_out(self, fields: wire.Fields, array: Any) -> tuple[wire.Fields, Any]:
        fpga = self.fpga_for(fields["bundle"] and self._find(**fields["bundle"]))
        match fields["op"]:
            case "open":
                return {"fpga": fpga.name}, None
            case "report":
                return fpga.report(), None
            case "encode":
                result = fpga.encode(array)
                return {}, result.view(bool) if result.dtype == np.uint8 else result
            case "decode":
                code = _code(fields["n"], fields["frozen"], fields["systematic"])
                return {}, fpga.decode(array, code).view(bool)
        raise KeyError(fields["op"])

    def _find(self, name: str, digest: str) -> Bundle:
        if digest not in self._bundles:
            raise SemlinkError(
                f"The server does not have this version of the bundle '{name}'. Copy its folder "
                "to the board, and run `semlink serve --model FOLDER` there."
            )
        return self._bundles[digest]

    def _release(self) -> None:
        fpga, self._fpga = self._fpga, None
        if fpga:
            fpga.close()


@lru_cache(maxsize=8)
def _code(n: int, frozen: str, systematic: bool) -> PolarCode:
    mask = np.unpackbits(np.frombuffer(bytes.fromhex(frozen), np.uint8))[:n]
    return PolarCode(mask.astype(bool), systematic)
