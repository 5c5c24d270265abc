"""Checking an installation, its FPGA and its radio in stages, with a remedy for each failure.

The three are checked apart. In each, a failure ends the stages that depend on it.
"""

from __future__ import annotations

import platform
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

import numpy as np

from semlink.bundle import Bundle
from semlink.cache import cache_dir
from semlink.errors import SemlinkError
from semlink.fpga import known_answers, open_fpga
from semlink.fpga.driver import OverlayFpga, program_board
from semlink.fpga.host import find_device
from semlink.plugins import missing_package
from semlink.radio import TEXTBOOK_CHANNELS, RadioSettings, open_radio
from semlink.radio.calibration import measure_snr_db
from semlink.radio.checks import Check, check_radio

if TYPE_CHECKING:
    from semlink.fpga.seam import Fpga
    from semlink.radio.duplex import DuplexRadio

Stage = tuple[str, Callable[[], str]]  # a name, and a function that says what it found

# The major versions under which pynq drives a PYNQ-Z2. pynq 4 dropped that board.
PYNQ_NEEDS = {"pynq": 3, "numpy": 1, "pycparser": 2}


def diagnose(model: str | None, fpga: str, radio: str, settings: RadioSettings) -> Iterator[Check]:
    """Each stage's outcome, as it is found. Without a `model`, the FPGA is tested as a decoder."""
    yield from _run([("versions", lambda: _versions(fpga)), ("cache", _cache)])
    with ExitStack() as resources:
        yield from _run(_FpgaStages(model, fpga, resources))
    if ":" in radio:
        yield from check_radio(radio, settings)
    elif radio not in TEXTBOOK_CHANNELS:
        yield from (libiio := list(check_radio(None)))
        if all(check.ok for check in libiio):
            yield from _run([("RF loopback", lambda: _loopback(radio, settings))])
    else:
        if find_spec("adi"):
            yield from check_radio(None)
        yield Check("radio", True, "none was checked; name one with --radio URI, or --radio sim")


def _run(stages: Iterable[Stage]) -> Iterator[Check]:
    for name, stage in stages:
        try:
            check = Check(name, True, stage())
        except ModuleNotFoundError as error:
            check = Check(name, False, str(missing_package(error, "This")))
        except (SemlinkError, OSError) as error:
            check = Check(name, False, str(error))
        yield check
        if not check.ok:
            return


def _versions(fpga: str) -> str:
    found = {name: _version(name) for name in ("semlink", *PYNQ_NEEDS)}
    if fpga in ("board", "sim") and found["pynq"]:
        for name, major in PYNQ_NEEDS.items():
            if not found[name].startswith(f"{major}."):
                raise SemlinkError(
                    f"The FPGA needs {name} {major}.x, and here it is {found[name] or 'missing'}. "
                    "On a board, start again from the PYNQ 3.0.1 or 3.1 image. Elsewhere, run "
                    "`semlink setup`."
                )
    packages = [f"{name} {number}" for name, number in found.items() if number]
    return ", ".join([f"Python {platform.python_version()} on {platform.machine()}", *packages])


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return ""


def _cache() -> str:
    try:
        folder = cache_dir("overlays")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SemlinkError(f"{error}. Set SEMLINK_CACHE to a folder that you may write.") from error
    return str(folder.parent)


class _FpgaStages:
    """From the bundle to each core's known answers. Each stage leaves what the next one uses."""

    _fpga: Fpga

    def __init__(self, model: str | None, spec: str, resources: ExitStack) -> None:
        self._model, self._spec, self._resources = model, spec, resources
        self._bundle: Bundle | None = None

    def __iter__(self) -> Iterator[Stage]:
        if self._model:
            yield "model", self._open_bundle
        if self._spec == "model":
            yield "FPGA", lambda: "none was checked; name one with --fpga board, sim or tcp://..."
            return
        if self._spec == "board":
            yield "permissions", lambda: f"pynq reaches the FPGA, as {find_device().tag}"
        yield "overlay", self._open_fpga
        if isinstance(self._fpga, OverlayFpga):
            yield "DMA", self._fpga.exercise_dmas
        yield "polar decoder", self._decoder
        if self._bundle:
            yield "transmit chain", self._transmitter

    def _open_bundle(self) -> str:
        assert self._model
        self._bundle = bundle = Bundle.open(self._model)
        latents = bundle.encoder(np.zeros((1, *bundle.manifest.tile_shape)))
        return f"{bundle.folder}, whose encoder gives {latents.size} latents on NumPy"

    def _open_fpga(self) -> str:
        bundle = self._bundle
        fpga = program_board(bundle) if self._spec == "board" else open_fpga(self._spec, bundle)
        self._fpga = self._resources.enter_context(closing(fpga))
        if isinstance(fpga, OverlayFpga):
            return f"{fpga.archive.path}, at {fpga.clock_mhz:g} MHz"
        return fpga.name

    def _decoder(self) -> str:
        known_answers.check_decoder(self._fpga, self._bundle)
        return self._verdict("decoder_cycles_per_frame", "frame")

    def _transmitter(self) -> str:
        assert self._bundle
        known_answers.check_transmitter(self._fpga, self._bundle)
        return self._verdict("encoder_cycles_per_tile", "tile")

    def _verdict(self, key: str, item: str) -> str:
        cycles = self._fpga.report().get(key)
        return "equals the reference" + (f", at {cycles:,} cycles a {item}" if cycles else "")


def _loopback(spec: str, settings: RadioSettings) -> str:
    with closing(open_radio(spec, settings=settings)) as radio:
        snr_db = measure_snr_db(cast("DuplexRadio", radio))
    if snr_db is None:
        raise SemlinkError(f"Nothing came back through --radio {spec}. Try the default settings.")
    return f"SNR {snr_db:.1f} dB"
