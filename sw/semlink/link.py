"""The link, from pictures to pictures.

    picture -> tiles -> [ encoder -> pack -> polar encoder ] -> symbols -> modem -> radio
                                                                                      |
    picture <- neural decoder <- unpack <- [ polar decoder ] <- LLRs <- modem <-------+

What is in brackets runs in the FPGA. The codec, the FPGA and the radio are each swappable.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
from numpy.typing import ArrayLike

from semlink.burst import Header
from semlink.codecs import Model
from semlink.codecs.seam import CodecInfo, Decoded
from semlink.deliveries import Delivery, match
from semlink.errors import SemlinkError
from semlink.images import Pictures
from semlink.images.sources import Batch, Input, find_sources, is_single, with_labels
from semlink.radio import DEFAULT_SNR_DB, RadioSettings, open_radio
from semlink.radio.seam import Radio
from semlink.result import Result
from semlink.station import Station
from semlink.tiling import Assembler, Grid, cut
from semlink.traffic import Traffic

SNR_LIMIT_DB = 100


class Link(Station[Radio]):
    """Both ends of a link.

    `model` is a bundle's name or folder, a baseline's name, or a codec. `radio` is a textbook
    channel, `sim`, or the URI of a radio in loopback; with `rx_radio`, of the transmitting one.
    It may also be another open `Link`, whose radio this one then shares.

    Without an SNR, a simulated channel has 10 dB, and a real radio the gains in `settings`.
    """

    def __init__(
        self,
        model: Model = "digits",
        fpga: str = "model",
        radio: str | Link = "awgn",
        *,
        snr_db: float | None = None,
        ebn0_db: float | None = None,
        seed: int = 0,
        rx_radio: str | None = None,
        settings: RadioSettings = RadioSettings(),  # noqa: B008 (it is frozen)
    ) -> None:
        def connect(info: CodecInfo) -> AbstractContextManager[Radio]:
            if isinstance(radio, Link):
                self._channel: _Channel = radio._channel
                return nullcontext(radio.radio)
            self._channel = _Channel(radio, seed, _aim(radio, info, snr_db, ebn0_db))
            return closing(
                open_radio(
                    radio, rx_spec=rx_radio, snr_db=self.snr_db, seed=seed, settings=settings
                )
            )

        if isinstance(radio, Link) and (snr_db, ebn0_db) != (None, None):
            raise SemlinkError("Links that share a radio share its SNR. Use `set_snr_db`.")
        super().__init__(
            model, fpga, radio._channel.spec if isinstance(radio, Link) else radio, connect
        )

    def send(self, images: Input | Sequence[Input], labels: ArrayLike | None = None) -> Result:
        """Send an array, a Pillow image, a file, a folder or a data set, or a list of these."""
        sources = find_sources(images)
        if labels is not None:
            sources = with_labels(sources, np.asarray(labels))
        traffic = Traffic(self.codec.info)
        batches = (batch for source in sources for batch in source.batches(self.codec.info))
        deliveries = list(self.stream(batches, traffic))
        return Result(deliveries, traffic, self.setup(), single=is_single(images))

    def stream(
        self,
        batches: Iterable[Batch],
        traffic: Traffic,
        advance: Callable[[float], None] | None = None,
    ) -> Iterator[Delivery]:
        """Carry any number of pictures in bounded memory, and count in `traffic`.

        `advance` is told of each share of a picture that has been carried. If a device fails,
        the picture in progress is delivered as far as it came, and then the error is raised.
        """
        info = self.codec.info
        waiting: deque[Batch] = deque()
        assembler = Assembler(info)

        def pictures() -> Iterator[Pictures]:
            for batch in batches:
                waiting.append(batch)
                yield batch.pictures

        try:
            for header, decoded in self._carry(pictures(), traffic):
                if advance:
                    advance(header.tiles / Grid(header.height, header.width, info.tile_shape).tiles)
                for assembled in assembler.add(header, decoded):
                    yield from match(waiting, assembled)
        except SemlinkError:
            traffic.never_came(assembler.tiles_to_come)
            for assembled in assembler.flush():
                yield from match(waiting, assembled)
            raise

    def _carry(
        self, pictures: Iterable[Pictures], traffic: Traffic
    ) -> Iterator[tuple[Header, Decoded]]:
        """The path itself, with what the receiver has of each burst at its end."""
        codec, info = self.codec, self.codec.info
        for tiles, headers in cut(pictures, info, stream=next(self._channel.streams)):
            bursts = codec.encode(tiles, headers, self.snr_db)
            arrivals = self.radio.carry(bursts)
            decodings = iter(codec.decode([arrival for arrival in arrivals if arrival]))
            for burst, arrival in zip(bursts, arrivals, strict=True):
                header = burst.header
                if arrival:
                    decoded = next(decodings)
                    traffic.arrived(arrival, decoded)
                else:
                    decoded = info.lost(header.tiles)
                    traffic.missed(bursts=1, tiles=header.tiles, symbols=burst.symbols.size)
                yield header, decoded

    @property
    def snr_db(self) -> float | None:
        """The Es/N0 that is aimed at; None if it is left to a real radio's gains."""
        return self._channel.snr_db

    def set_snr_db(self, snr_db: float) -> None:
        """Aim at this Es/N0 from the next burst on."""
        _aim(self._channel.spec, self.codec.info, snr_db, None)
        self.radio.set_snr_db(snr_db)
        self._channel.snr_db = snr_db

    def setup(self) -> dict[str, object]:
        aimed_db = None if self.snr_db == math.inf else self.snr_db
        return {"snr_db": aimed_db, **super().setup(), "seed": self._channel.seed}


@dataclass
class _Channel:
    """What the links that share a radio have in common."""

    spec: str
    seed: int
    snr_db: float | None
    streams: Iterator[int] = field(default_factory=lambda: cycle(range(256)))


def _aim(radio: str, info: CodecInfo, snr_db: float | None, ebn0_db: float | None) -> float | None:
    """The value for `Link.snr_db`, from a user's options."""
    if ebn0_db is not None:
        if snr_db is not None:
            raise SemlinkError("Give either snr_db or ebn0_db, not both.")
        snr_db = info.snr_db(ebn0_db)
    if snr_db is None:
        return math.inf if radio == "ideal" else None if ":" in radio else DEFAULT_SNR_DB
    if radio == "ideal":
        raise SemlinkError("The ideal channel has no noise. Use the radio `awgn` to set an SNR.")
    if not abs(snr_db) <= SNR_LIMIT_DB:
        raise SemlinkError(f"An SNR must lie between -{SNR_LIMIT_DB} and {SNR_LIMIT_DB} dB.")
    return snr_db
