"""The back ends that run the encoder and the polar codec."""

from __future__ import annotations

from typing import TYPE_CHECKING

from semlink.errors import SemlinkError
from semlink.plugins import load_plugin

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.fpga.seam import Fpga


def open_fpga(spec: str, bundle: Bundle | None = None) -> Fpga:
    """Open `model`, `sim`, `board` or `tcp://HOST:PORT`; without a bundle, to decode only."""
    if spec == "model":
        from semlink.fpga.model import ModelFpga

        return ModelFpga(bundle)
    if spec == "board":
        from semlink.fpga.driver import open_board

        return open_board(bundle)
    if spec.startswith("tcp://"):
        from semlink.fpga.remote import RemoteFpga

        return RemoteFpga(spec, bundle)
    if opener := load_plugin("fpga", spec):
        return opener(bundle)
    raise SemlinkError(f"There is no FPGA '{spec}'. Use model, sim, board or tcp://HOST:PORT.")
