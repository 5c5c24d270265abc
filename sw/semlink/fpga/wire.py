"""The messages between `--fpga tcp://` and `semlink serve`.

A message is `PREFIX`, a JSON object of fields, and the bytes of at most one integer array. Both
sizes are checked against their limits before anything more is read.
"""

from __future__ import annotations

import json
import socket
import struct
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

DEFAULT_PORT = 7020
MAGIC = b"SLF1"  # the digit is the protocol's version
PREFIX = struct.Struct("<4sII")  # the magic, and the sizes of the fields and of the array
MAX_FIELD_BYTES, MAX_ARRAY_BYTES = 1 << 16, 1 << 22
DTYPES = {"uint8": "u1", "int8": "i1", "int16": "<i2"}  # and "bool", which travels packed
HEARTBEAT_S = 1.0  # a server that is at work says so this often

Fields = dict[str, Any]


class ProtocolError(Exception):
    """The peer sent something that is not a message of this version."""


def send(connection: socket.socket, fields: Fields, array: NDArray[Any] | None = None) -> None:
    data = b""
    if array is not None:
        dtype = array.dtype.name
        fields = {**fields, "dtype": dtype, "shape": array.shape}
        data = (np.packbits(array) if dtype == "bool" else array.astype(DTYPES[dtype])).tobytes()
    text = json.dumps(fields).encode()
    connection.sendall(PREFIX.pack(MAGIC, len(text), len(data)) + text + data)


def receive(connection: socket.socket) -> tuple[Fields, Any]:
    """A message's fields, and its array or None."""
    magic, field_bytes, array_bytes = PREFIX.unpack(_read(connection, PREFIX.size))
    if magic != MAGIC:
        raise ProtocolError("it does not speak this version of semlink's protocol")
    if field_bytes > MAX_FIELD_BYTES or array_bytes > MAX_ARRAY_BYTES:
        raise ProtocolError("its message is too long")
    text, data = _read(connection, field_bytes), _read(connection, array_bytes)
    try:
        fields = {**json.loads(text)}
        if "dtype" not in fields:
            return fields, None
        dtype, shape = fields.pop("dtype"), fields.pop("shape")
        if dtype != "bool":
            return fields, np.frombuffer(data, DTYPES[dtype]).reshape(shape)
        bits = np.unpackbits(np.frombuffer(data, np.uint8))
        return fields, bits[: prod(map(int, shape))].reshape(shape).view(bool)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise ProtocolError(f"its message is malformed ({error})") from error


def _read(connection: socket.socket, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (part := connection.recv(size - len(data))):
            raise ConnectionResetError("the connection was closed")
        data += part
    return data
