"""The header's 32 bytes, and the limits of its fields."""

from __future__ import annotations

import zlib

from semlink.burst import MAX_BURST_SYMBOLS, Header, Modulation
from semlink.errors import SemlinkError

FORMAT_VERSION = 1
MAX_PIXELS = 2**27

_BODY_BYTES = 28  # a CRC-32 follows
_FIELD_BITS = {
    "version": 4,
    "modulation": 4,
    "codec_id": 24,
    "mode": 8,
    "stream": 8,
    "sequence": 32,
    "pictures": 32,
    "height": 16,
    "width": 16,
    "picture": 32,
    "tile": 19,
    "tiles": 14,
    "symbols": 15,
}
LIMITS = {
    name: range(1 if name in ("height", "width", "tiles") else 0, 2**bits)
    for name, bits in _FIELD_BITS.items()
    if name not in ("version", "modulation", "symbols")
}


class VersionError(SemlinkError):
    """An intact header of another version of the air format."""


def check_header(header: Header, symbols: int = 1) -> None:
    """Refuse a header, or a number of symbols, that no burst may have."""
    if not 1 <= symbols <= MAX_BURST_SYMBOLS:
        raise SemlinkError(
            f"A burst holds 1 to {MAX_BURST_SYMBOLS:,} symbols, not {symbols:,}; "
            "send more than that as several bursts."
        )
    for name, allowed in LIMITS.items():
        value = getattr(header, name)
        if not allowed.start <= value < allowed.stop:
            raise SemlinkError(
                f"A burst's `{name}` must be {allowed.start} to {allowed.stop - 1:,}, "
                f"not {value:,}."
            )
    if int(header.height) * int(header.width) > MAX_PIXELS:
        raise SemlinkError(
            f"A picture of {header.width} x {header.height} has more than {MAX_PIXELS:,} pixels; "
            "scale it down or cut it up."
        )
    if 0 < header.pictures <= header.picture:
        raise SemlinkError(
            f"A stream of {header.pictures:,} pictures has no picture {header.picture:,}; "
            "they are numbered from 0."
        )


def pack(header: Header, symbols: int) -> bytes:
    """The header of a burst of so many symbols, as it goes on the air."""
    check_header(header, symbols)
    fields = vars(header) | {
        "version": FORMAT_VERSION,
        "modulation": header.modulation.value,
        "symbols": symbols,
    }
    number = 0
    for name, bits in _FIELD_BITS.items():
        number = number << bits | int(fields[name])
    body = number.to_bytes(_BODY_BYTES, "big")
    return body + _crc(body)


def is_intact(packed: bytes) -> bool:
    """Whether the CRC matches."""
    return packed[_BODY_BYTES:] == _crc(packed[:_BODY_BYTES])


def unpack(packed: bytes) -> tuple[Header, int]:
    """The fields of an intact header and the number of symbols, checked against the limits."""
    number = int.from_bytes(packed[:_BODY_BYTES], "big")
    fields = {}
    for name, bits in reversed(_FIELD_BITS.items()):
        number, fields[name] = divmod(number, 2**bits)
    version, modulation, symbols = map(fields.pop, ("version", "modulation", "symbols"))
    if version != FORMAT_VERSION:
        raise VersionError(
            f"The burst has air format {version}, and this semlink reads {FORMAT_VERSION}; "
            "use the same release at both ends."
        )
    try:
        header = Header(modulation=Modulation(modulation), **fields)
    except ValueError:
        raise SemlinkError(f"No modulation has {modulation} bits in a symbol.") from None
    check_header(header, symbols)
    return header, symbols


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "big")
