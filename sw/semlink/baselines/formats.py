"""JPEG and AVIF without the bytes that the receiver can make for itself.

A file's headers follow from the picture's size, and outweigh a small picture. So the receiver takes
them from a blank picture that it encodes. Both decoders pass over zeros after the data, so no
length is sent either.
"""

from __future__ import annotations

import io
import struct
from functools import lru_cache
from typing import Any, Protocol

from PIL import Image, features

from semlink.errors import SemlinkError

Size = tuple[int, int]  # width, height
Guide = tuple[tuple[int, float], ...]  # a photograph's bits a pixel, at some qualities


class Format(Protocol):
    qualities: tuple[int, ...]  # the settings that differ, from the coarsest up
    coarse: int  # below this quality, a smaller picture may do better
    typical_bits: Guide

    def identity(self) -> bytes:
        """What the two ends' libraries must agree on."""

    def pack(self, image: Image.Image, quality: int) -> bytes: ...

    def unpack(self, data: bytes, mode: str, size: Size) -> Image.Image: ...


class Jpeg:
    """Baseline JPEG. The first byte sent is the quality, which stands for the quantisers."""

    qualities: tuple[int, ...] = tuple(range(1, 101))
    coarse = 20
    typical_bits: Guide = (
        (1, 0.17),
        (5, 0.34),
        (10, 0.6),
        (25, 1.1),
        (75, 2.4),
        (90, 4.0),
        (100, 10.0),
    )
    _FULL_CHROMA_FROM = 90  # of quality
    _OWN_TABLES_FROM = 6_000  # pixels; for fewer, Huffman tables cost more than they save
    _HUFFMAN_TABLE, _START_OF_SCAN, _END_OF_IMAGE = 0xC4, 0xDA, b"\xff\xd9"

    def identity(self) -> bytes:
        return b"jpeg"

    def pack(self, image: Image.Image, quality: int) -> bytes:
        file = self._file(image, quality)
        return bytes([quality]) + file[self._header_bytes(file, image.size) : -2]

    def unpack(self, data: bytes, mode: str, size: Size) -> Image.Image:
        header = self._header(mode, size, data[0])
        return _open(header + data[1:] + self._END_OF_IMAGE, "JPEG", mode)

    @lru_cache(maxsize=1024)  # noqa: B019 (the one instance lives in `FORMATS`)
    def _header(self, mode: str, size: Size, quality: int) -> bytes:
        blank = self._file(Image.new(mode, size), quality)
        return blank[: self._header_bytes(blank, size)]

    def _file(self, image: Image.Image, quality: int) -> bytes:
        subsampling = "4:4:4" if quality >= self._FULL_CHROMA_FROM else "4:2:0"
        own_tables = self._has_own_tables(image.size)
        return _save(image, "JPEG", quality=quality, subsampling=subsampling, optimize=own_tables)

    def _has_own_tables(self, size: Size) -> bool:
        return size[0] * size[1] >= self._OWN_TABLES_FROM

    def _header_bytes(self, file: bytes, size: Size) -> int:
        """The length of the leading segments that do not depend on the pixels."""
        position, marker = 2, None
        while marker != self._START_OF_SCAN:
            marker, length = struct.unpack_from(">xBH", file, position)
            if marker == self._HUFFMAN_TABLE and self._has_own_tables(size):
                break
            position += 2 + length
        return position


class Avif:
    """An AV1 intra frame from libaom, tuned for PSNR. Only the frame's own data is sent."""

    # One for each of libaom's quantisers but the last, which is lossless.
    qualities: tuple[int, ...] = tuple(round(step * 100 / 63) for step in range(63))
    coarse = 5
    typical_bits: Guide = (
        (0, 0.12),
        (6, 0.31),
        (13, 0.49),
        (24, 0.82),
        (40, 1.45),
        (60, 2.8),
        (98, 9.0),
    )
    _SPEED = 4  # 2 gains 0.2 dB in 2.5 times as long
    _FRAME_OBU = 0x32

    def identity(self) -> bytes:
        if "avif" not in features.get_supported_modules():
            raise SemlinkError(
                "The AVIF baseline needs Pillow 11.3 or newer. Upgrade, or use jpeg."
            )
        return _avif_header("RGB", (32, 32))

    def pack(self, image: Image.Image, quality: int) -> bytes:
        files = _avif_files(image.mode, image.size, image.tobytes())
        file = files[quality] = files.get(quality) or self.file(image, quality)
        position = self.frame_start(file) + 1
        while file[position] & 0x80:  # the frame's length, in LEB128
            position += 1
        return file[position + 1 :]

    def unpack(self, data: bytes, mode: str, size: Size) -> Image.Image:
        length = bytes(len(data) >> shift & 0x7F | 0x80 * (shift < 21) for shift in (0, 7, 14, 21))
        file = bytearray(_avif_header(mode, size) + bytes([self._FRAME_OBU]) + length + data)
        # The container states the data's length twice: in its own box, and where `iloc` ends.
        media, location = file.index(b"mdat") - 4, file.index(b"iloc") - 4
        (location_bytes,) = struct.unpack_from(">I", file, location)
        struct.pack_into(">I", file, media, len(file) - media)
        struct.pack_into(">I", file, location + location_bytes - 4, len(file) - media - 8)
        return _open(bytes(file), "AVIF", mode)

    @classmethod
    def file(cls, image: Image.Image, quality: int) -> bytes:
        # Block copying turns the loop filters off, which costs digits 1.5 dB. Palettes gain them as
        # much, but libaom tries those only on what it takes for a screenshot.
        tools = {"tune": "psnr", "enable-cdef": "1", "enable-intrabc": "0"}
        return _save(
            image,
            "AVIF",
            quality=quality,
            speed=cls._SPEED,
            subsampling="4:0:0" if image.mode == "L" else "4:4:4",
            codec="aom",
            advanced=tools | ({"tune-content": "screen"} if image.mode == "L" else {}),
            autotiling=False,
            max_threads=1,  # the result depends on it
        )

    @classmethod
    def frame_start(cls, file: bytes) -> int:
        """Past the container, and the short units that stand before the frame."""
        position = file.index(b"mdat") + 4
        while file[position] != cls._FRAME_OBU:
            position += 2 + file[position + 1]
        return position


@lru_cache(maxsize=64)
def _avif_files(mode: str, size: Size, pixels: bytes) -> dict[int, bytes]:
    """A picture's files so far, by quality: the points of a sweep try many of the same."""
    return {}


@lru_cache(maxsize=64)
def _avif_header(mode: str, size: Size) -> bytes:
    blank = Avif.file(Image.new(mode, size), 0)
    return blank[: Avif.frame_start(blank)]


def _save(image: Image.Image, kind: str, **options: Any) -> bytes:
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def _open(file: bytes, kind: str, mode: str) -> Image.Image:
    return Image.open(io.BytesIO(file), formats=[kind]).convert(mode)


FORMATS: dict[str, Format] = {"jpeg": Jpeg(), "avif": Avif()}
