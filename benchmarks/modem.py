"""Measure the modem on simulated channels: `python benchmarks/modem.py [TABLE...]`.

Prints the tables of docs/modem.md. Speeds are in CPU time; set OPENBLAS_NUM_THREADS=1.
"""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import click
import numpy as np

from semlink import modem
from semlink.burst import MAX_BURST_SYMBOLS, Modulation
from semlink.modem.waveform import CARRIERS, DATA, FFT_SIZE, Complex
from semlink_sim.impairments import Impairments, noise

BUFFER_SAMPLES = 65_536
ECHO_DELAYS = (1, 10, 30)


@dataclass(frozen=True)
class Quality:
    found: float  # the share of bursts
    loss_db: float  # against a receiver that knows the channel and has no other impairment
    snr_errors_db: np.ndarray  # of each burst found


def echo(delay: int) -> list[complex]:
    """A direct path, and one 6 dB down."""
    return [1, *[0] * (delay - 1), 0.5j]


def measure(channel: Impairments, bursts: int, symbols: int = MAX_BURST_SYMBOLS) -> Quality:
    """Send Gaussian analog symbols, each burst with its own timing, phase and noise."""
    rng = np.random.default_rng(0)
    errors, snrs_db = [], []
    for sequence in range(bursts):
        sent = noise(symbols, 1, rng)
        samples = modem.transmit(modem.wrap(sent, sequence=sequence))
        for arrival in modem.receive(channel(np.pad(samples, rng.integers(50, 2000)), rng)):
            errors.append(np.mean(np.abs(arrival.symbols - sent) ** 2))
            snrs_db.append(arrival.snr_db)
    response = np.fft.fft(channel.taps, FFT_SIZE)[CARRIERS] / np.linalg.norm(channel.taps)
    gains = np.abs(response) ** 2
    ideal_error = 10 ** (-channel.snr_db / 10) * np.mean(1 / gains[DATA])
    return Quality(
        found=len(errors) / bursts,
        loss_db=10 * np.log10(np.mean(errors) / ideal_error),
        snr_errors_db=np.array(snrs_db) - channel.snr_db - 10 * np.log10(gains.mean()),
    )


def stream(snr_db: float, bursts: int, symbols: int = MAX_BURST_SYMBOLS) -> Complex:
    """Bursts with no silence between them, as received."""
    rng = np.random.default_rng(0)
    sent = [modem.wrap(noise(symbols, 1, rng), sequence=number) for number in range(bursts)]
    return Impairments(snr_db)(np.concatenate([modem.transmit(burst) for burst in sent]), rng)


def listen(samples: Complex, repeats: int = 1) -> int:
    """Feed the samples to one receiver as a radio would, and count the bursts."""
    receiver = modem.Receiver()
    starts = list(range(0, samples.size, BUFFER_SAMPLES)) * repeats
    return sum(len(receiver.feed(samples[start : start + BUFFER_SAMPLES])) for start in starts)


def peak_bytes(samples: Complex, repeats: int) -> int:
    """The most memory that `listen` holds at once."""
    tracemalloc.start()
    try:
        listen(samples, repeats)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _speed(job: Callable[[], object], samples: int) -> str:
    seconds = []
    for _ in range(5):
        start = time.process_time()
        job()
        seconds.append(time.process_time() - start)
    return f"{samples / np.median(seconds) / 1e6:.1f} MS/s"


def _loss_rows(bursts: int) -> Iterator[str]:
    yield "| Es/N0, dB | Loss, dB | At 1 MS/s | Echo at 1, 10, 30 samples | SNR error: mean, rms |"
    yield "|---|---|---|---|---|"
    for snr_db in (-2, 0, 5, 10, 15, 20):
        flat = measure(Impairments(snr_db), bursts)
        slow = measure(Impairments(snr_db, rate_hz=1e6, clock_ppm=-50), bursts)
        echoes = [measure(Impairments(snr_db, taps=echo(delay)), bursts) for delay in ECHO_DELAYS]
        error = flat.snr_errors_db
        yield (
            f"| {snr_db} | {flat.loss_db:.2f} | {slow.loss_db:.2f} "
            f"| {', '.join(f'{quality.loss_db:.2f}' for quality in echoes)} "
            f"| {error.mean():+.2f}, {np.sqrt(np.mean(error**2)):.2f} |"
        )


def _detection_rows(bursts: int) -> Iterator[str]:
    yield f"| Es/N0, dB | Found, of {bursts:,} | With an echo | SNR within 0.5 dB |"
    yield "|---|---|---|---|"
    for snr_db in (-5, -4, -3, -2):
        flat = measure(Impairments(snr_db), bursts)
        echoed = measure(Impairments(snr_db, taps=echo(10)), bursts)
        close = np.mean(np.abs(flat.snr_errors_db) <= 0.5)
        yield f"| {snr_db} | {flat.found:.2%} | {echoed.found:.2%} | {close:.1%} |"


def _cost_rows() -> Iterator[str]:
    rng = np.random.default_rng(0)
    yield "| Figure | Value |\n|---|---|"
    shares = modem.overhead()
    yield f"| Overhead; with the guards | {shares.framing:.1%}; {shares.with_guards:.1%} |"
    for name, symbols in (
        ("random QPSK", modem.modulate(rng.integers(0, 2, 2 * MAX_BURST_SYMBOLS), Modulation.QPSK)),
        ("one repeated symbol", np.ones(MAX_BURST_SYMBOLS)),
    ):
        peaks = [modem.papr_db(modem.transmit(modem.wrap(symbols, sequence=n))) for n in range(200)]
        yield f"| PAPR of {name}: median, most | {np.median(peaks):.1f}, {max(peaks):.1f} dB |"

    burst = modem.wrap(noise(MAX_BURST_SYMBOLS, 1, rng))
    length = 100 * modem.burst_samples(MAX_BURST_SYMBOLS)
    speed = _speed(lambda: sum(modem.transmit(burst).size for _ in range(100)), length)
    yield f"| Transmit | {speed} |"
    for name, samples in (
        ("full bursts at 20 dB", stream(20, 100)),
        ("full bursts at -2 dB", stream(-2, 100)),
        ("bursts of 1,024 symbols at 20 dB", stream(20, 100, 1024)),
        ("noise", noise(length, 1, rng)),
    ):
        yield f"| Receive {name} | {_speed(partial(listen, samples), samples.size)} |"
    short, long = (peak_bytes(stream(10, 10), repeats) / 1e6 for repeats in (2, 100))
    yield f"| Receiver's memory over 20 and 1,000 bursts | {short:.1f}, {long:.1f} MB |"


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Choice(["loss", "detection", "cost"]))
@click.option("--bursts", default=200, help="For each loss; five times as many for detection.")
def main(tables: tuple[str, ...], bursts: int) -> None:
    rows = {
        "loss": _loss_rows(bursts),
        "detection": _detection_rows(5 * bursts),
        "cost": _cost_rows(),
    }
    for table in tables or rows:
        click.echo("\n".join(rows[table]) + "\n")


if __name__ == "__main__":
    main()
