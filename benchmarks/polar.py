"""Speed of the software polar codec on PC(2048,1600): `python benchmarks/polar.py`.

Each figure is the best of 15 runs on one thread, in CPU time, at Eb/N0 3 dB unless it says
otherwise. Rates count payload bits, and include checking the input and allocating the output.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from semlink.polar import ListDecoder, PolarCode, accelerate, decode_exact, quantise_llr
from semlink.polar.channel import BpskAwgn
from semlink.polar.crc import CRC32
from semlink.polar.curve import Experiment
from semlink.polar.design import MAIN_LENGTH, MAIN_PAYLOAD_BITS, Design
from semlink.polar.reference import decode_codewords

RUNS = 15
RUN_S = 0.02


def seconds_per_call(call: Callable[[], object], clock: Callable[[], float]) -> float:
    call()
    best = float("inf")
    for _ in range(RUNS):
        calls, start = 0, clock()
        while (elapsed := clock() - start) < RUN_S:
            call()
            calls += 1
        best = min(best, elapsed / calls)
    return best


def show(
    name: str,
    frames: int,
    call: Callable[[], object],
    clock: Callable[[], float] = time.process_time,
) -> None:
    per_frame_us = seconds_per_call(call, clock) / frames * 1e6
    print(
        f"{name:<42} {frames:6} frames {per_frame_us:8.2f} us each "
        f"{MAIN_PAYLOAD_BITS / per_frame_us:7.0f} Mb/s {1e6 / per_frame_us:9.0f} frames/s"
    )


def received(code: PolarCode, bits: NDArray[np.uint8]) -> NDArray[np.float32]:
    channel = BpskAwgn(3.0, MAIN_PAYLOAD_BITS / MAIN_LENGTH)
    return channel.draw(code.encode(bits), np.random.default_rng(1))


def main() -> None:
    accelerate()
    payload = np.random.default_rng(0).integers(0, 2, (4096, MAIN_PAYLOAD_BITS), np.uint8)
    code, plain = Design(systematic=True).code(3.0), Design().code(3.0)
    llr = received(code, payload)
    steps = quantise_llr(llr)
    many = np.tile(steps, (16, 1))

    for frames in (1, 256, 4096, len(many)):
        show("Fast-SSC from int8", frames, partial(code.decode, many[:frames], threads=1))
    show("  on every core, in wall time", len(many), partial(code.decode, many), time.perf_counter)
    show("  non-systematic", 4096, partial(plain.decode, steps, threads=1))
    for frames in (1, 4096):
        show("Fast-SSC from float32", frames, partial(code.decode, llr[:frames], threads=1))
    show(
        "Fast-SSC in NumPy",
        512,
        lambda: code.information(decode_codewords(steps[:512], code.schedule)),
    )
    show("Exact SC", 512, partial(decode_exact, code, llr[:512]))
    show("Encoder, systematic", 4096, partial(code.encode, payload))

    checked = Design(crc_bits=32, systematic=True).code(3.0)
    llr = received(checked, CRC32.append(payload[:256]))
    for size, adaptive in ((8, False), (32, False), (8, True), (32, True)):
        decode = ListDecoder(checked, size, CRC32, adaptive).decode
        name = f"List of {size}, CRC-32, from float32{', adaptive' * adaptive}"
        show(name, len(llr), partial(decode, llr, threads=1))

    point = partial(Experiment(plain).measure, 4.0, errors=16384, max_frames=16384)
    show("A curve's point at 4 dB, noise included", 16384, point)


if __name__ == "__main__":
    main()
