"""The rates of the classical baselines.

`measure` rewrites the table that their modes come from. `check` sends whole bursts in those modes.
"""

from __future__ import annotations

import json
from bisect import bisect_left
from functools import cache

import click
import numpy as np
from numpy.typing import NDArray

from semlink.baselines import coding, modes
from semlink.burst import Burst, Modulation
from semlink.modem import wrap
from semlink.polar import ListDecoder
from semlink.polar.crc import CRC16
from semlink.polar.list_decoder import LIST_LLR_STEP
from semlink.radio import open_radio

SNRS_DB = range(-16, 13, 2)  # Es/N0 of BPSK
FRAMES, BATCH = 10_000, 250
FRAME_ERROR_RATE = 5e-4  # a full burst has 4 to 16 codewords


@click.group()
def main() -> None:
    pass


@main.command()
def measure() -> None:
    """Find the most payload bits that each length carries at each SNR."""
    noise = np.random.default_rng(0).standard_normal((FRAMES, max(modes.LENGTHS)), np.float32)
    rows: dict[str, list[int]] = {str(n): [] for n in modes.LENGTHS}
    for snr_db in SNRS_DB:
        mean = 4 * 10 ** (snr_db / 10)
        llr = noise * np.float32(np.sqrt(2 * mean) / LIST_LLR_STEP) + mean / LIST_LLR_STEP
        steps = np.rint(llr.clip(-127, 127, out=llr), out=llr).astype(np.int8)
        for n in modes.LENGTHS:
            rows[str(n)].append(most_bits(steps[:, :n], snr_db))
        click.echo(f"{snr_db:3} dB: {[row[-1] for row in rows.values()]}")
    table = {
        "list_size": coding.LIST_SIZE,
        "frame_error_rate": FRAME_ERROR_RATE,
        "frames": FRAMES,
        "snr_db": list(SNRS_DB),
        "payload_bits": rows,
    }
    modes.TABLE.write_text(json.dumps(table).replace(', "', ',\n "') + "\n")


def most_bits(llr_of_zeros: NDArray[np.int8], snr_db: float) -> int:
    n = llr_of_zeros.shape[1]
    capacity = n * modes.capacities(Modulation.BPSK, [snr_db])[0, 0]
    sizes = range(min(int(capacity), n - CRC16.width), 0, -max(n // 1024, 1))[:255]
    first = bisect_left(sizes, True, key=lambda bits: is_reliable(llr_of_zeros, bits, snr_db))
    return sizes[first] if first < len(sizes) else 0


def is_reliable(llr_of_zeros: NDArray[np.int8], payload_bits: int, snr_db: float) -> bool:
    code = modes.polar_code(llr_of_zeros.shape[1], payload_bits + CRC16.width, snr_db)
    decoder = ListDecoder(code, coding.LIST_SIZE, CRC16, adaptive=True)
    bits = CRC16.append(np.random.default_rng(1).integers(0, 2, (BATCH, payload_bits)))
    signs, errors = 1 - 2 * code.encode(bits).view(np.int8), 0
    for batch in np.split(llr_of_zeros, FRAMES // BATCH):
        errors += (decoder.decode(batch * signs, threads=1) != bits).any(axis=1).sum()
        if errors > FRAME_ERROR_RATE * FRAMES:
            return False
    return True


@main.command()
@click.option("--radio", default="awgn")
@click.option("--bursts", default=200)
@click.option("--margin-db", default=0.0, help="How far the mode is kept below the SNR.")
@click.option("--sc", is_flag=True, help="Decode as if numba were missing.")
@click.argument("snrs_db", nargs=-1, type=float)
def check(radio: str, bursts: int, margin_db: float, sc: bool, snrs_db: tuple[float]) -> None:
    """Count the lost bursts of 32 frames of 512 symbols."""
    if sc:
        coding.has_list_decoder = cache(lambda: False)
    rng, channel = np.random.default_rng(2), open_radio(radio)
    click.echo("snr_db  modulation  bits/symbol  capacity  lost")
    for snr_db in snrs_db or range(-5, 26, 5):
        mode = modes.MODES[modes.mode_number(radio == "rayleigh", snr_db - margin_db)]
        plan, lost = modes.best_plan(mode, 32, 512), 0
        channel.set_snr_db(snr_db)
        for sequence in range(bursts):
            symbols = coding.protect(rng.bytes(plan.payload_bytes), plan, 32 * 512).reshape(32, 512)
            header = wrap(symbols, plan.modulation, sequence).header
            (arrival,) = channel.carry([Burst(header, symbols)])
            lost += not arrival or coding.recover(arrival, plan) is None
        click.echo(
            f"{snr_db:6g}  {plan.modulation.name:10}  {plan.payload_bytes / 2048:11.2f}  "
            f"{np.log2(1 + 10 ** (snr_db / 10)):8.2f}  {lost}/{bursts}"
        )
    channel.close()


if __name__ == "__main__":
    main()
