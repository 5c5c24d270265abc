"""`--fpga tcp://HOST:PORT`: the FPGA of a board that runs `semlink serve`."""

from __future__ import annotations

import socket
import time
from math import prod
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.fpga import wire
from semlink.polar import quantise_llr

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.polar import PolarCode

SILENCE_S = 10.0  # a server that says nothing for this long is taken to be gone
RETRY_PAUSES_S = (0.0, 0.5, 2.0)
REQUEST_BYTES = 1 << 20  # of values in a request, or in its reply


class RemoteFpga:
    """Each request says all that it needs, so after a dropped connection it is simply repeated."""

    def __init__(self, url: str, bundle: Bundle | None) -> None:
        self._url, self._address, self._bundle = url, _parse(url), bundle
        self._identity = bundle and {"name": bundle.manifest.name, "digest": bundle.digest}
        self._connection: socket.socket | None = None
        fields, _ = self._request({"op": "open"}, pauses_s=())
        self.name = f"{url} ({fields.get('fpga')})"

    def encode(self, tiles: NDArray[np.uint8]) -> NDArray[Any]:
        if self._bundle is None:
            raise SemlinkError("This FPGA was opened without a bundle, so it only decodes.")
        if tiles.dtype != np.uint8:
            raise SemlinkError(f"The encoder takes uint8 tiles, not {tiles.dtype}.")
        manifest = self._bundle.manifest
        framing = manifest.framing
        group = framing.tiles_per_frame if framing else 1  # a request holds whole frames
        reply_bytes = framing.code.n if framing else 2 * manifest.latents
        groups = max(1, REQUEST_BYTES // max(group * prod(tiles.shape[1:]), reply_bytes))
        result = self._in_parts({"op": "encode"}, tiles, groups * group)
        return result.view(np.uint8) if framing else result

    def decode(self, llr: NDArray[np.int8], code: PolarCode) -> NDArray[np.uint8]:
        frozen = np.packbits(code.frozen).tobytes().hex()
        request = {"op": "decode", "n": code.n, "frozen": frozen, "systematic": code.systematic}
        return self._in_parts(request, quantise_llr(llr), REQUEST_BYTES // code.n).view(np.uint8)

    def report(self) -> dict[str, object]:
        return self._request({"op": "report"})[0]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _in_parts(self, request: wire.Fields, rows: NDArray[Any], step: int) -> NDArray[Any]:
        starts = range(0, max(len(rows), 1), step)
        return np.concatenate([self._request(request, rows[i : i + step])[1] for i in starts])

    def _request(
        self, fields: wire.Fields, array: Any = None, pauses_s: tuple[float, ...] = RETRY_PAUSES_S
    ) -> tuple[wire.Fields, Any]:
        try:
            reply, result = self._exchange({**fields, "bundle": self._identity}, array)
        except wire.ProtocolError as error:
            raise SemlinkError(f"{self._url} is not a usable `semlink serve`: {error}.") from error
        except OSError as error:
            if pauses_s:
                time.sleep(pauses_s[0])
                return self._request(fields, array, pauses_s[1:])
            port = self._address[1]
            raise SemlinkError(
                f"{self._url} does not answer ({error}). Run `semlink serve` on the board, and "
                f"keep a tunnel open: `ssh -N -L {port}:127.0.0.1:{wire.DEFAULT_PORT} USER@BOARD`."
            ) from error
        if "error" in reply:
            self.close()
            raise SemlinkError(f"{self._url}: {reply['error']}")
        return reply, result

    def _exchange(self, fields: wire.Fields, array: Any) -> tuple[wire.Fields, Any]:
        try:
            if self._connection is None:
                self._connection = socket.create_connection(self._address, SILENCE_S)
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            wire.send(self._connection, fields, array)
            while (reply := wire.receive(self._connection))[0].get("working"):
                pass
        except BaseException:  # Ctrl-C too, or the next request would get this one's reply
            self.close()
            raise
        return reply


def _parse(url: str) -> tuple[str, int]:
    try:
        parts = urlsplit(url)
        if parts.hostname:
            return parts.hostname, parts.port or wire.DEFAULT_PORT
    except ValueError:
        pass
    raise SemlinkError(f"'{url}' is not of the form tcp://127.0.0.1:{wire.DEFAULT_PORT}.")
