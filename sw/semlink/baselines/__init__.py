"""Classical links, which are selected like a model: `NAME[:LIKE][@SNR]`.

`LIKE` is the bundle whose symbol budget the baseline gets, or a number of symbols for each colour
tile. `@SNR` holds the mode that is best at that Es/N0, whatever the channel does.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.codecs.seam import Codec, CodecInfo

NAMES = ("jpeg", "avif", "jpeg-capacity", "avif-capacity", "qam256")
DEFAULT_SYMBOLS = 512  # for a 32x32 colour tile: the bandwidth ratio 1/6
_SPEC = re.compile(rf"(?P<name>{'|'.join(NAMES)})(:(?P<like>.+?))?(@(?P<snr>-?\d+(\.\d+)?))?")


def is_baseline(model: str) -> bool:
    return _SPEC.fullmatch(model) is not None


def open_baseline(
    spec: str,
    *,
    like: CodecInfo | None = None,
    mode_snr_db: float | None = None,
    radio: str = "awgn",
) -> Codec:
    """The baseline that `spec` names. The keywords stand in for the parts that it leaves out.

    The baseline takes the tiles, frames, symbols and classifier of `like`. Its modes are made for
    the channel of `radio`.
    """
    from semlink.baselines.codecs import AtCapacity, Coded, Uncoded
    from semlink.baselines.formats import FORMATS

    if not (parts := _SPEC.fullmatch(spec)):
        raise SemlinkError(f"There is no baseline '{spec}'. Use one of: {', '.join(NAMES)}.")
    name = parts["name"]
    if parts["like"] or like is None:
        like = _budget(parts["like"] or str(DEFAULT_SYMBOLS))
    if parts["snr"]:
        mode_snr_db = float(parts["snr"])
    elif mode_snr_db is not None:
        spec = f"{spec}@{mode_snr_db:g}"
    if name in FORMATS:
        return Coded(spec, FORMATS[name], like, radio, mode_snr_db)
    if mode_snr_db is not None:
        raise SemlinkError(f"{name} has no mode to hold. Leave out the @{mode_snr_db:g}.")
    if name == "qam256":
        return Uncoded(spec, like)
    return AtCapacity(spec, FORMATS[name.removesuffix("-capacity")], like)


def _budget(like: str) -> CodecInfo:
    from semlink.bundle import Bundle
    from semlink.codecs.learned import bundle_codec
    from semlink.codecs.seam import CodecInfo
    from semlink.fpga.model import ModelFpga

    if like.isdecimal():
        return CodecInfo(like, "", tile_shape=(32, 32, 3), symbols_per_frame=int(like))
    bundle = Bundle.open(like)
    return bundle_codec(bundle, ModelFpga(bundle)).info
