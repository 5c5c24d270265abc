"""A sweep's unit of work: some pictures, through one contender, at one point.

A trial's result depends on nothing but the trial, so trials may run anywhere and in any order.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

from numpy.typing import NDArray

from semlink.cache import content_key
from semlink.codecs.seam import CodecInfo
from semlink.images import Pictures
from semlink.images.sources import Batch, StackSource
from semlink.radio import RadioSettings
from semlink.studies.contenders import Contender
from semlink.studies.tally import Tally
from semlink.tiling import Grid


@dataclass(frozen=True)
class Setup:
    """What all of a sweep's trials share."""

    axis: str  # snr_db, ebn0_db, ber or tx_gain_db
    fpga: str
    radio: str
    rx_radio: str | None
    settings: RadioSettings
    seed: int
    accuracy: bool  # whether to run the classifier

    @property
    def real_radio(self) -> bool:
        return ":" in self.radio

    @property
    def uses_devices(self) -> bool:
        """Whether there is only one of some back end, so that trials must take turns."""
        return self.real_radio or self.fpga not in ("model", "sim")


@dataclass(frozen=True)
class Shard:
    """Consecutive pictures, as stacks with their labels."""

    number: int
    stacks: tuple[tuple[Pictures, NDArray[Any] | None], ...]

    @property
    def pictures(self) -> int:
        return sum(len(pictures) for pictures, _ in self.stacks)

    @cached_property
    def hash(self) -> str:
        arrays = [array for stack in self.stacks for array in stack if array is not None]
        shapes = repr((self.number, [array.shape for array in arrays]))
        return content_key(shapes, *(array.tobytes() for array in arrays))

    def batches(self) -> list[Batch]:
        return [Batch(StackSource("A shard", p.view), p, labels) for p, labels in self.stacks]


def shards(batches: Iterable[Batch], info: CodecInfo, tiles: int, limit: int) -> Iterator[Shard]:
    """The first `limit` pictures, in shards of at most `tiles` tiles or of one larger picture."""
    stacks: list[tuple[Pictures, NDArray[Any] | None]] = []
    number, room = 0, tiles
    for batch in batches:
        batch, each = batch[:limit], tiles_in(batch.pictures, info)
        limit -= len(batch.pictures)
        while len(batch.pictures):
            if stacks and room < each:
                yield Shard(number, tuple(stacks))
                stacks, number, room = [], number + 1, tiles
            taken = batch[: max(room // each, 1)]
            stacks.append((taken.pictures, taken.labels))
            batch, room = batch[len(taken.pictures) :], room - len(taken.pictures) * each
        if not limit:
            break
    if stacks:
        yield Shard(number, tuple(stacks))


@dataclass(frozen=True)
class Trial:
    key: str  # a hash of all that decides the outcome
    contender: Contender
    x: float
    shard: Shard


class Outcome(TypedDict):
    key: str
    model: str
    x: float
    tally: Tally
    samples: list[str]  # of a first shard: the sent and the received strip, as PNGs in base 64


def tiles_in(pictures: Pictures, info: CodecInfo) -> int:
    return Grid(pictures.shape[1], pictures.shape[2], info.tile_shape).tiles
