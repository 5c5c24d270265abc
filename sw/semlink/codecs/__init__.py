"""What `--model` selects: the ways of turning tiles into symbols and back."""

from __future__ import annotations

from pathlib import Path

from semlink.baselines import is_baseline, open_baseline
from semlink.bundle import Bundle
from semlink.codecs.learned import bundle_codec
from semlink.codecs.scripts import is_script, script_codec
from semlink.codecs.seam import Codec
from semlink.errors import SemlinkError
from semlink.fpga import open_fpga
from semlink.fpga.seam import Fpga

Model = str | Path | Bundle | Codec


def open_codec(model: Model, fpga: str, radio: str = "awgn") -> tuple[Codec, Fpga]:
    """The codec that `model` names, and the FPGA that it runs on, which the caller must close.

    A baseline's modes are made for the channel of `radio`.
    """
    if isinstance(model, str) and is_script(model):
        model = script_codec(model)
    if isinstance(model, str) and is_baseline(model):
        model = open_baseline(model, radio=radio)
    if isinstance(model, str | Path):
        model = Bundle.open(model)
    if isinstance(model, Bundle):
        device = open_fpga(fpga, model)
        return bundle_codec(model, device), device
    if fpga != "model":
        raise SemlinkError(f"{model.info.name} is not a bundle, so it cannot run in an FPGA.")
    return model, open_fpga(fpga)
