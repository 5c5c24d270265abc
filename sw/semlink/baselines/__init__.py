"""Classical links, which are selected like a model: `NAME[:LIKE][@SNR]`.

`LIKE` is the bundle whose symbol budget the baseline gets, or a number of symbols for each colour
tile. `@SNR` holds the mode that is best at that Es/N0, whatever the channel does.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.codecs.seam import Codec, CodecInfo

NAMES = ("jpeg", "avif", "jpeg-capacity", "avif-capacity", "qam256")
DEFAULT_SYMBOLS = 512  # for a 32x32 colour tile: the bandwidth ratio 1/6
LEAST_SYMBOLS = 64  # in a frame: one codeword of the shortest length
_SPEC = re.compile(rf"(?P<name>{'|'.join(NAMES)})(:(?P<like>.+?))?(@(?P<snr>-?\d+(\.\d+)?))?")


@dataclass(frozen=True)
class Spec:
    """The parts of a baseline's name."""

    kind: str  # one of `NAMES`
    like: str | None = None
    mode_snr_db: float | None = None

    @classmethod
    def parse(cls, text: str) -> Spec:
        if not (parts := _SPEC.fullmatch(text)):
            raise SemlinkError(f"There is no baseline '{text}'. Use one of: {', '.join(NAMES)}.")
        return cls(parts["name"], parts["like"], float(parts["snr"]) if parts["snr"] else None)

    def __str__(self) -> str:
        held = "" if self.mode_snr_db is None else f"@{self.mode_snr_db:g}"
        return self.kind + (f":{self.like}" if self.like else "") + held


def is_baseline(model: str) -> bool:
    return _SPEC.fullmatch(model) is not None


def open_baseline(
    name: str,
    *,
    like: CodecInfo | None = None,
    mode_snr_db: float | None = None,
    radio: str = "awgn",
) -> Codec:
    """A baseline by its name. The keywords stand in for the parts that the name leaves out.

    The baseline takes the tiles, frames, symbols and classifier of `like`. Its modes are made for
    the channel of `radio`.
    """
    from semlink.baselines.codecs import AtCapacity, Coded, Uncoded
    from semlink.baselines.formats import FORMATS

    spec = Spec.parse(name)
    if spec.like or like is None:
        like = _budget(spec.like or str(DEFAULT_SYMBOLS))
    if spec.mode_snr_db is None:
        spec = replace(spec, mode_snr_db=mode_snr_db)
    if spec.kind in FORMATS:
        return Coded(str(spec), FORMATS[spec.kind], like, radio, spec.mode_snr_db)
    if spec.mode_snr_db is not None:
        raise SemlinkError(f"{spec.kind} has no mode to hold, so {spec} means nothing.")
    if spec.kind == "qam256":
        return Uncoded(name, like)
    return AtCapacity(name, FORMATS[spec.kind.removesuffix("-capacity")], like)


def _budget(like: str) -> CodecInfo:
    from semlink.bundle import Bundle
    from semlink.codecs.learned import bundle_codec
    from semlink.codecs.seam import CodecInfo
    from semlink.fpga.model import ModelFpga

    if like.isdecimal():
        if int(like) < LEAST_SYMBOLS:
            raise SemlinkError(f"A baseline needs at least {LEAST_SYMBOLS} symbols, not {like}.")
        return CodecInfo(like, "", tile_shape=(32, 32, 3), symbols_per_frame=int(like))
    bundle = Bundle.open(like)
    return bundle_codec(bundle, ModelFpga(bundle)).info
