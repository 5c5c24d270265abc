"""The figures in docs/radio.md: the CPU time that `semlink rx` needs for one full burst."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from semlink import samples
from semlink.codecs import open_codec
from semlink.images.sources import find_sources
from semlink.radio import RadioSettings
from semlink.receiver import Receiver
from semlink.receiving import receive_to_folder
from semlink.transmitter import Transmitter

BURSTS = 20


def cost_s(model: str, folder: Path) -> float:
    """To demodulate, decode, write and score pictures of one tile each."""
    info, air = open_codec(model, "model")[0].info, str(folder / "air.sigmf-meta")
    pictures = samples.tiles(info.tile_shape, BURSTS * info.tiles_per_burst)
    with Transmitter(model, "model", air, snr_db=None, settings=RadioSettings()) as tx:
        tx.transmit([pictures], len(pictures))
    options = {"record": None, "settings": RadioSettings(), "references": find_sources(pictures)}
    for _ in range(2):  # the first round loads the accelerators
        with Receiver(model, "model", air, **options) as rx:
            started_s = time.process_time()
            receive_to_folder(rx, folder, None, one_stream=True)
    return (time.process_time() - started_s) / BURSTS


if __name__ == "__main__":
    if "--numpy" in sys.argv:
        sys.modules.update(numba=None, onnxruntime=None)
    for name in ("digits", "photo"):
        with TemporaryDirectory() as scratch:
            print(f"{name}: {1e3 * cost_s(name, Path(scratch)):.0f} ms a burst")
