"""The receiving end of a link, on its own. It knows only its model and what it hears."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from semlink.bundle import Bundle, shipped_bundles
from semlink.burst import Header
from semlink.codecs import Model
from semlink.codecs.framed import FrameCodec
from semlink.codecs.seam import Codec, CodecInfo
from semlink.images import MAX_PIXELS
from semlink.images.sources import Source
from semlink.polar import accelerate
from semlink.progress import announce
from semlink.radio import RECORDING_SUFFIXES, RadioSettings, open_listener
from semlink.radio.seam import Listener
from semlink.sending import readable_sources
from semlink.station import Station
from semlink.streams import Reception, Streams
from semlink.tiling import Grid
from semlink.traffic import Traffic


class Receiver(Station[Listener]):
    """`radio` is a libiio URI, or a SigMF recording to read.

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
        self.streams = Streams(self.traffic)
        self.refused: Counter[str] = Counter()  # bursts, by the reason

    def receive(self, idle_s: float | None, *, one_stream: bool = True) -> Iterator[Reception]:
        """Pictures, until no burst has come for `idle_s` or a radio's stream has ended.

        Afterwards, however this ended, `finish` gives the pictures that were in progress.
        """
        for heard in self.radio.receive(idle_s):
            arrivals = [arrival for arrival in heard if self._accepts(arrival.header)]
            for arrival, decoded in zip(arrivals, self.codec.decode(arrivals), strict=True):
                self.traffic.arrived(arrival, decoded)
                yield from self.streams.add(arrival.header, decoded)
            if one_stream and self._live and self.streams.at_an_end:
                return

    def finish(self) -> Iterator[Reception]:
        return self.streams.finish()

    def _accepts(self, header: Header) -> bool:
        info = self.codec.info
        grid = Grid(header.height, header.width, info.tile_shape)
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

    def report(self) -> dict[str, object]:
        streams = self.streams
        lost, damaged = (sum(b - a + 1 for a, b in r) for r in (streams.lost, streams.damaged))
        return {
            "images": streams.pictures_sent - lost,
            "images_lost": lost,
            "images_damaged": damaged,
            "lost": streams.lost,
            "damaged": streams.damaged,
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


@cache
def _name_of(codec_id: int) -> str:
    digests = {name: Bundle.open(name).digest for name in shipped_bundles()}
    hexadecimal = f"{codec_id:06x}"
    return next((n for n, d in digests.items() if d.startswith(hexadecimal)), f"hash {hexadecimal}")
