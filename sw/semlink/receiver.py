"""The receiving end of a link, on its own. It knows only its model and what it hears."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from semlink.bundle import Bundle, shipped_bundles
from semlink.burst import Header
from semlink.codecs import Model
from semlink.codecs.framed import FrameCodec
from semlink.codecs.seam import Codec, CodecInfo, Decoded
from semlink.images import MAX_PIXELS
from semlink.images.sources import Source
from semlink.polar import accelerate
from semlink.progress import announce
from semlink.radio import RECORDING_SUFFIXES, RadioSettings, open_listener
from semlink.radio.seam import Listener
from semlink.sending import readable_sources
from semlink.station import Station
from semlink.tiling import Assembled, Assembler, Grid
from semlink.traffic import Traffic


class Receiver(Station[Listener]):
    """`radio` is a libiio URI, or a SigMF recording to read.

    Pictures keep the numbers that they were sent with. Those of a later stream follow on.
    Of `references`, the sender's inputs, it keeps those that the sender could read as well.
    """

    def __init__(
        self,
        model: Model,
        fpga: str,
        radio: str,
        *,
        record: Path | None,
        settings: RadioSettings,
        references: Sequence[Source] = (),
    ) -> None:
        def connect(info: CodecInfo) -> closing[Listener]:
            # Slow steps come first: once a radio captures, it waits for nobody.
            self.references = readable_sources(references, info, [])
            if self._live and fpga == "model":
                _warm_up(self.codec)
            return closing(open_listener(radio, settings=settings, record=record))

        self._live = not radio.endswith(RECORDING_SUFFIXES)
        super().__init__(model, fpga, radio, connect)
        self.traffic = Traffic(self.codec.info)
        self.pictures_sent = 0  # as far as the headers tell
        self.lost: list[list[int]] = []  # first and last number of each run that never came
        self.damaged: list[list[int]] = []  # the same, for pictures that lack a frame
        self.refused: Counter[str] = Counter()  # bursts, by the reason
        self._assembler = Assembler(self.codec.info)
        self._latest: Header | None = None
        self._offset = 0  # the number of the current stream's first picture

    def receive(self, idle_s: float | None, *, one_stream: bool = True) -> Iterator[Assembled]:
        """Pictures, until no burst has come for `idle_s` or a radio's stream has ended.

        Afterwards, however this ended, `finish` gives the picture that was in progress.
        """
        for heard in self.radio.receive(idle_s):
            arrivals = [arrival for arrival in heard if self._accepts(arrival.header)]
            for arrival, decoded in zip(arrivals, self.codec.decode(arrivals), strict=True):
                self.traffic.arrived(arrival, decoded)
                yield from self._place(arrival.header, decoded)
            latest = self._latest
            if one_stream and self._live and latest and self._tiles_to_come(latest) == 0:
                return

    def finish(self) -> Iterator[Assembled]:
        """End the current stream, and count as lost all of it that has not come."""
        yield from map(self._numbered, self._assembler.flush())
        latest, self._latest = self._latest, None
        if latest and (tiles := self._tiles_to_come(latest)):
            self.traffic.missed(bursts=-(-tiles // self.codec.info.tiles_per_burst), tiles=tiles)
            self._skip_to(self._offset + latest.pictures)
        self._offset = self.pictures_sent

    def _place(self, header: Header, decoded: Decoded) -> Iterator[Assembled]:
        latest = self._latest
        if latest and (header.stream != latest.stream or header.sequence <= latest.sequence):
            yield from self.finish()
            latest = None
        if bursts := header.sequence - (latest.sequence + 1 if latest else 0):
            # The lost pictures are taken to have this one's size, which is all that can be known.
            picture, tile = self._end(latest) if latest else (0, 0)
            tiles = (header.picture - picture) * self._grid(header).tiles + header.tile - tile
            self.traffic.missed(bursts=bursts, tiles=max(tiles, bursts))
        self._latest = header
        yield from map(self._numbered, self._assembler.add(header, decoded))

    def _numbered(self, assembled: Assembled) -> Assembled:
        first = self._offset + assembled.first
        self._skip_to(first)
        self.pictures_sent = first + len(assembled.pictures)
        for number in first + np.flatnonzero(assembled.damaged):
            _extend(self.damaged, int(number), int(number))
        return replace(assembled, first=first)

    def _skip_to(self, number: int) -> None:
        if number > self.pictures_sent:
            _extend(self.lost, self.pictures_sent, number - 1)
            self.pictures_sent = number

    def _accepts(self, header: Header) -> bool:
        info, grid = self.codec.info, self._grid(header)
        if header.codec_id != info.codec_id:
            reason = f"from another bundle ({_name_of(header.codec_id)}), not from {info.name}"
        elif header.height * header.width > MAX_PIXELS:
            reason = f"for a picture past this machine's {MAX_PIXELS // 10**6} megapixels"
        elif header.tile >= grid.tiles or header.tiles > info.tiles_per_burst:
            reason = "with tiles that lie outside their picture"
        else:
            return True
        if not self.refused[reason]:
            announce(f"Heard a burst {reason}.")
        self.refused[reason] += 1
        return False

    def _grid(self, header: Header) -> Grid:
        return Grid(header.height, header.width, self.codec.info.tile_shape)

    def _end(self, header: Header) -> tuple[int, int]:
        """The picture and the tile that follow this burst's last."""
        pictures, tile = divmod(header.tile + header.tiles, self._grid(header).tiles)
        return header.picture + pictures, tile

    def _tiles_to_come(self, header: Header) -> int | None:
        picture, tile = self._end(header)
        remaining = (header.pictures - picture) * self._grid(header).tiles - tile
        return max(remaining, 0) if header.pictures else None

    def report(self) -> dict[str, object]:
        lost, damaged = (sum(b - a + 1 for a, b in runs) for runs in (self.lost, self.damaged))
        return {
            "images": self.pictures_sent - lost,
            "images_lost": lost,
            "images_damaged": damaged,
            "lost": self.lost,
            "damaged": self.damaged,
            **self.traffic.report(),
            "bursts_refused": dict(self.refused) or None,
            **self.setup(),
        }


def _warm_up(codec: Codec) -> None:
    """Decode a blank burst, which loads or compiles the accelerators. That can take seconds."""
    if isinstance(codec, FrameCodec):
        accelerate()
        shape = codec.info.frames(codec.info.tiles_per_burst), codec.info.symbols_per_frame
        codec.from_symbols(np.zeros(shape, np.complex64), np.ones(shape, np.float32))


def _extend(runs: list[list[int]], first: int, last: int) -> None:
    if runs and runs[-1][1] == first - 1:
        runs[-1][1] = last
    else:
        runs.append([first, last])


@cache
def _name_of(codec_id: int) -> str:
    digests = {name: Bundle.open(name).digest for name in shipped_bundles()}
    hexadecimal = f"{codec_id:06x}"
    return next((n for n, d in digests.items() if d.startswith(hexadecimal)), f"hash {hexadecimal}")
