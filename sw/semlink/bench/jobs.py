"""Each feature as a Python program uses it: `python -m semlink.bench.jobs JOB INPUT CALLS`.

A job gets ready, and returns the call to time. It imports what it needs itself, so that the
process's peak memory is that job's alone.
"""

from __future__ import annotations

import io
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import semlink

if TYPE_CHECKING:
    from semlink.polar import PolarCode

Call = Callable[[], object]


def _send(path: Path, **options: Any) -> Call:
    link = semlink.Link(**options)
    return lambda: link.send(path).report


send_digits = partial(_send, model="digits")
send_photo = partial(_send, model="photo")
send_jpeg = partial(_send, model="jpeg")
radio_sim = partial(_send, radio="sim")
fpga_sim = partial(_send, fpga="sim")


def pillow_jpeg(path: Path) -> Call:
    """Reading, compressing and decompressing, with no search for a rate and no channel."""
    from PIL import Image

    def call() -> object:
        with Image.open(path) as picture:
            picture.save(compressed := io.BytesIO(), "JPEG")
        return np.asarray(Image.open(compressed))

    return call


def sweep_digits(path: Path) -> Call:
    return partial(semlink.sweep, "digits", path, snr_db=[2, 3, 4], workers=1)


def transmit(path: Path) -> Call:
    from semlink.bench import inputs

    return partial(inputs.transmit, path, Path("air.sigmf-meta"))


def receive(path: Path) -> Call:
    from semlink.radio import RadioSettings
    from semlink.receiver import Receiver

    def call() -> object:
        with Receiver("digits", "model", str(path), record=None, settings=RadioSettings()) as end:
            return sum(len(assembled.pictures) for assembled in end.receive(None))

    return call


def _decoding(prepare: Callable[[PolarCode, Any], Callable[[], Any]]) -> Callable[[Path], Call]:
    """The job of a polar decoder, which is timed only if it gets most of a few frames right."""

    def job(path: Path) -> Call:
        from semlink.polar import PolarCode

        with np.load(path) as arrays:
            code, llr, bits = PolarCode(arrays["frozen"]), arrays["llr"], arrays["bits"][:4]
        if (np.asarray(prepare(code, llr[:4])()) == bits).all(axis=1).mean() < 0.5:
            raise semlink.SemlinkError("This decoder gets the frames wrong.")
        return prepare(code, llr)

    return job


@_decoding
def fast_ssc(code: PolarCode, llr: Any) -> Call:
    from semlink.polar import accelerate

    accelerate()
    return partial(code.decode, llr)


@_decoding
def exact_sc(code: PolarCode, llr: Any) -> Call:
    from semlink.polar import decode_exact

    return partial(decode_exact, code, llr)


@_decoding
def list_of_8(code: PolarCode, llr: Any) -> Call:
    from semlink.polar import ListDecoder

    return partial(ListDecoder(code, size=8).decode, llr)


@_decoding
def sionna_sc(code: PolarCode, llr: Any) -> Call:
    from sionna.phy.fec.polar import PolarSCDecoder

    return _sionna(PolarSCDecoder, code, llr)


@_decoding
def sionna_list_of_8(code: PolarCode, llr: Any) -> Call:
    from sionna.phy.fec.polar import PolarSCLDecoder

    return _sionna(partial(PolarSCLDecoder, list_size=8), code, llr)


def _sionna(decoder: Any, code: PolarCode, llr: Any) -> Call:
    import torch

    logits = torch.from_numpy(-llr)  # in Sionna, a positive value means bit 1
    return partial(decoder(np.flatnonzero(code.frozen), code.n, device="cpu"), logits)


def main(job: str, path: str, calls: str) -> None:
    """Print the times of the quickest call."""
    call, times = globals()[job](Path(path)), []
    for _ in range(int(calls)):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        call()
        times.append((time.perf_counter() - wall_s, time.process_time() - cpu_s))
    print(json.dumps(dict(zip(("wall_s", "cpu_s"), min(times), strict=True))))


if __name__ == "__main__":
    main(*sys.argv[1:])
