"""Finding the FPGA of the board that this program runs on."""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path
from typing import Any

from semlink.errors import SemlinkError

FPGA_MANAGER = Path("/sys/class/fpga_manager/fpga0")
ROOT_SHELL = "Work in the board's Jupyter, or in a shell opened with `sudo -i`."


def find_device() -> Any:
    """The board's `pynq.Device`. pynq gives one message for several causes, so each is checked."""
    if not FPGA_MANAGER.exists():
        raise SemlinkError(
            "This computer has no FPGA, so `--fpga board` cannot work here. Use `--fpga sim`, "
            "or run `semlink serve` on a PYNQ-Z2 and use `--fpga tcp://HOST:PORT`."
        )
    if os.geteuid() != 0:
        raise SemlinkError(f"Only root may use the FPGA. {ROOT_SHELL}")
    if not os.environ.get("XILINX_XRT"):
        raise SemlinkError(f"XILINX_XRT is not set, so pynq would find no device. {ROOT_SHELL}")
    try:
        import pynq
    except ModuleNotFoundError as error:
        raise SemlinkError(
            f"{sys.executable} lacks '{error.name}', so it is not PYNQ's own Python, "
            f"/usr/local/share/pynq-venv/bin/python3. {ROOT_SHELL}"
        ) from error
    try:
        asyncio.get_event_loop()
    except RuntimeError:  # pynq's device wants one, and a worker thread has none
        asyncio.set_event_loop(asyncio.new_event_loop())
    if not pynq.Device.devices:
        raise SemlinkError("pynq finds no device. Use the PYNQ 3.0.1 or 3.1 image for the PYNQ-Z2.")
    return pynq.Device.devices[0]
