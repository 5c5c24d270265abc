"""The latency of each stage of the link, with the FPGA and with this computer's processor."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from statistics import median
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from semlink import modem, samples
from semlink.bundle import Bundle
from semlink.codecs.learned import bundle_codec
from semlink.errors import SemlinkError
from semlink.fpga import open_fpga
from semlink.fpga.model import ModelFpga
from semlink.fpga.seam import Fpga
from semlink.images import Pictures
from semlink.polar import PolarCode, accelerate
from semlink.progress import announce
from semlink.tiling import cut

T = TypeVar("T")
ENCODER, POLAR_DECODER = "encoder", "polar decoder"
STAGES = ENCODER, "mapping", "modem out", "modem in", POLAR_DECODER, "neural decoder"
MOST_RUNS, BUDGET_S = 21, 1.0


def measure(model: str, fpga: str) -> dict[str, Any]:
    """Median wall times in ms, for one frame and for one full burst, over a noiseless channel.

    An FPGA's times are those of the driver's calls, so they include the DMA and any network.
    """
    bundle = Bundle.open(model)
    processor = ModelFpga(bundle)
    info = bundle_codec(bundle, processor).info
    accelerate()
    with closing(open_fpga(fpga, bundle)) as device:
        announce(f"Timing the stages of {bundle.name}")
        loads = []
        for load, count in (("frame", info.tiles_per_frame), ("burst", info.tiles_per_burst)):
            tiles = samples.tiles(info.tile_shape, count)
            processor_ms, expected = _median_ms(bundle, processor, tiles)
            loads.append({"load": load, "tiles": count, "processor_ms": processor_ms})
            if fpga != "model":
                fpga_ms, received = _median_ms(bundle, device, tiles)
                if not np.array_equal(received, expected):
                    raise SemlinkError(
                        f"{device.name} and the processor gave different pictures. "
                        "Run `semlink doctor`."
                    )
                in_fpga = (stage for stage in (ENCODER, POLAR_DECODER) if stage in fpga_ms)
                loads[-1]["fpga_ms"] = {stage: fpga_ms[stage] for stage in in_fpga}
        return {
            "model": bundle.name,
            "fpga": device.name,
            # A server's name ends in that of the back end that it offers.
            "simulated": not (device.name == "board" or device.name.endswith("(board)")),
            "loads": loads,
            "cycles": device.report(),
        }


def _median_ms(bundle: Bundle, fpga: Fpga, tiles: Pictures) -> tuple[dict[str, float], Pictures]:
    """Each stage's time for one burst of `tiles`, and the tiles that came out."""
    watched = _Watched(fpga)
    codec, timed = bundle_codec(bundle, watched), watched.timed
    ((_, headers),) = cut([tiles], codec.info, stream=0)

    def run() -> Pictures:
        (burst,) = timed("mapping", codec.encode, tiles, headers, None)
        arrivals = timed("modem in", modem.receive, timed("modem out", modem.transmit, burst))
        return timed("neural decoder", codec.decode, arrivals)[0].tiles

    received = run()  # which also loads whatever is loaded on first use
    runs: list[dict[str, float]] = []
    deadline_s = time.perf_counter() + BUDGET_S
    while len(runs) < 3 or (len(runs) < MOST_RUNS and time.perf_counter() < deadline_s):
        watched.seconds = {}
        run()
        runs.append(watched.seconds)
    stages = (stage for stage in STAGES if stage in runs[0])
    return {stage: 1e3 * median(times[stage] for times in runs) for stage in stages}, received


class _Watched:
    """An `Fpga` whose calls are timed. A stage's time leaves out the stages within it."""

    def __init__(self, fpga: Fpga) -> None:
        self._fpga, self.name = fpga, fpga.name
        self.seconds: dict[str, float] = {}

    def timed(self, stage: str, function: Callable[..., T], *arguments: object) -> T:
        started_s = time.perf_counter() - sum(self.seconds.values())
        result = function(*arguments)
        self.seconds[stage] = time.perf_counter() - sum(self.seconds.values()) - started_s
        return result

    def encode(self, tiles: NDArray[np.uint8]) -> NDArray[Any]:
        return self.timed(ENCODER, self._fpga.encode, tiles)

    def decode(self, llr: NDArray[np.int8], code: PolarCode) -> NDArray[np.uint8]:
        return self.timed(POLAR_DECODER, self._fpga.decode, llr, code)

    def report(self) -> dict[str, object]:
        return self._fpga.report()

    def close(self) -> None:
        self._fpga.close()
