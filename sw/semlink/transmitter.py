"""The transmitting end of a link, on its own."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Iterator
from contextlib import closing

from semlink.burst import Burst
from semlink.codecs import Model
from semlink.images import Pictures
from semlink.radio import RadioSettings, open_sender
from semlink.radio.seam import Sender
from semlink.station import Station
from semlink.tiling import cut


class Transmitter(Station[Sender]):
    """`radio` is a libiio URI, or a SigMF recording to write.

    `snr_db` is what the receiver is expected to have; a baseline picks its rate by it.
    """

    def __init__(
        self, model: Model, fpga: str, radio: str, *, snr_db: float | None, settings: RadioSettings
    ) -> None:
        super().__init__(
            model, fpga, radio, lambda _: closing(open_sender(radio, settings=settings))
        )
        self.snr_db = snr_db
        self.images = self.frames = self.bursts = self.symbols = 0

    def transmit(self, stacks: Iterable[Pictures], total: int) -> None:
        """Send one stream of `total` pictures; 0 says that it has no end."""
        self.radio.transmit(self._bursts(self._counted(stacks), total))

    def _counted(self, stacks: Iterable[Pictures]) -> Iterator[Pictures]:
        for stack in stacks:
            self.images += len(stack)
            yield stack

    def _bursts(self, stacks: Iterable[Pictures], total: int) -> Iterator[Burst]:
        info = self.codec.info
        for tiles, headers in cut(stacks, info, stream=secrets.randbelow(256), pictures=total):
            for burst in self.codec.encode(tiles, headers, self.snr_db):
                self.bursts += 1
                self.frames += info.frames(burst.header.tiles)
                self.symbols += burst.symbols.size
                yield burst

    def report(self) -> dict[str, object]:
        return {
            "images": self.images,
            "symbols_per_image": self.symbols / max(self.images, 1),
            "frames": self.frames,
            "bursts": self.bursts,
            **self.setup(),
        }
