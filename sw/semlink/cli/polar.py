"""`semlink polar`."""

from __future__ import annotations

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from semlink.cli import options
from semlink.cli.output import json_option, print_report
from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.fpga.seam import Fpga
    from semlink.polar.curve import Point

CURVE_FORMAT_VERSION = 1
MAX_POINTS = 1000

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
positive = click.IntRange(min=1)
systematic_option = click.option(
    "--systematic", is_flag=True, help="The codeword shows the information bits."
)


@click.group()
def polar() -> None:
    """Decode polar frames, and measure error-rate curves."""


@polar.command()
@click.argument("source", metavar="IN.npz", type=existing_file)
@click.option(
    "--decoder",
    type=click.Choice(["fixed", "exact", "min-sum"]),
    default="fixed",
    help="The hardware's Fast-SSC, or SC in floating point.",
)
@systematic_option
@options.fpga_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The .npy file for the information bits.",
)
@json_option
def decode(
    source: Path, decoder: str, systematic: bool, fpga: str, out: Path, as_json: bool
) -> None:
    """Decode the frames `llr` of IN.npz with its mask `frozen`.

    `llr` is (frames, N): floats, or int8 in steps of 0.5. A positive LLR means bit 0.
    """
    import numpy as np

    from semlink.files import atomic_path
    from semlink.polar import PolarCode, quantise_llr
    from semlink.polar.exact import FLOAT_DECODERS
    from semlink.polar.files import read_arrays

    if out.exists() and out.samefile(source):
        raise SemlinkError(f"--out would overwrite the input, {source}. Give another name.")
    llr, frozen = read_arrays(source, "llr", "frozen")
    code = PolarCode(np.squeeze(frozen), systematic)
    if not llr.size:
        raise SemlinkError(f"{source} holds no frames.")
    llr = code.check_llr(np.atleast_2d(llr))
    steps = quantise_llr(llr)  # refuses NaN before any hardware is built
    with _open_fpga(fpga, decoder) as device:
        fixed = decoder == "fixed"
        bits = device.decode(steps, code) if fixed else FLOAT_DECODERS[decoder](code, llr)
        counted = device.report()
    with atomic_path(out) as scratch, scratch.open("wb") as file:
        np.save(file, bits)
    report = {"frames": len(bits), "n": code.n, "k": code.k, "decoder": decoder, "fpga": fpga}
    print_report({**report, **counted, "out": str(out)}, as_json)


def _parse_points(context: click.Context, parameter: click.Parameter, text: str) -> list[float]:
    try:
        points = [float(number) for number in text.split(":" if ":" in text else ",")]
        if ":" in text:
            first, last, step = points
            count = min(int((last - first) / step + 1 + 1e-9), MAX_POINTS + 1)
            points = [round(first + i * step, 6) for i in range(count)]
    except (ValueError, ArithmeticError):
        points = []
    if not 0 < len(points) <= MAX_POINTS or not all(abs(point) <= 50 for point in points):
        raise click.BadParameter(
            f"Give up to {MAX_POINTS} values between -50 and 50, as 2,3,4 or FIRST:LAST:STEP."
        )
    return points


@polar.command()
@click.option("-n", "--length", type=positive, help="Coded bits.  [default: 2048]")
@click.option("-k", "--payload-bits", type=positive, help="Without the CRC.  [default: 1600]")
@click.option(
    "--construction",
    type=click.Choice(["ga", "ga-each", "5g"]),
    default="ga",
    help="Gaussian approximation, once or at each point, or the 5G NR sequence.",
)
@click.option("--design-ebn0-db", default=2.5, help="For `--construction ga`.")
@click.option("--mask", type=existing_file, help="Your own frozen mask: .npy, .npz or text.")
@systematic_option
@click.option(
    "--crc", type=click.Choice(["8", "11", "16", "24", "32"]), help="Add a CRC this wide."
)
@click.option(
    "--decoder",
    type=click.Choice(["fixed", "exact", "min-sum", "list"]),
    default="fixed",
    help="The hardware's Fast-SSC, SC in floating point, or list decoding.",
)
@click.option("--list-size", type=positive, help="Paths: 1, 2, 4 ... 32.  [default: 8]")
@click.option("--adaptive", is_flag=True, help="List only the frames that fail their CRC.")
@click.option(
    "--ebn0-db",
    "ebn0s_db",
    default="2.5:4.5:0.5",
    callback=_parse_points,
    help="The points, as 2,3,4 or FIRST:LAST:STEP.",
)
@click.option("--errors", type=positive, default=200, help="Frame errors that end a point.")
@click.option("--max-frames", type=positive, default=1_000_000, help="Frames that end a point.")
@options.seed_option
@options.fpga_option
@options.out_option
@json_option
def curve(
    crc: str | None,
    decoder: str,
    list_size: int | None,
    adaptive: bool,
    ebn0s_db: list[float],
    errors: int,
    max_frames: int,
    seed: int,
    fpga: str,
    out: Path,
    as_json: bool,
    **code_options: Any,
) -> None:
    """Measure bit and frame error rates for BPSK on AWGN, and plot them."""
    from semlink.files import atomic_path
    from semlink.polar.crc import CRC_BY_WIDTH
    from semlink.polar.curve import Experiment
    from semlink.polar.design import Design
    from semlink.polar.plot import plot_curve
    from semlink.progress import progress

    if decoder != "list" and (list_size or adaptive):
        raise click.UsageError("--list-size and --adaptive need `--decoder list`.")
    design = Design(crc_bits=int(crc or 0), **code_options)
    size = list_size or 8
    settings = {
        **design.describe(),
        "decoder": decoder,
        "list_size": size if decoder == "list" else None,
        "adaptive": adaptive,
        "fpga": fpga,
        "seed": seed,
    }
    title, name = _names(settings, ebn0s_db, errors, max_frames)
    results, plot = out / f"{name}.json", out / f"{name}.png"
    points: list[Point] = []
    with _open_fpga(fpga, decoder) as device:
        for ebn0_db in ebn0s_db:
            code, check = design.code(ebn0_db), CRC_BY_WIDTH.get(design.crc_bits)
            experiment = Experiment(code, decoder, check, size, adaptive, device)
            with progress(f"Eb/N0 {ebn0_db:g} dB", 1) as advance:
                point = experiment.measure(
                    ebn0_db, errors=errors, max_frames=max_frames, seed=seed, advance=advance
                )
            points.append(point)
            report = {
                "format_version": CURVE_FORMAT_VERSION,
                **settings,
                "frames": sum(point.frames for point in points),
                **device.report(),
                "points": [asdict(point) for point in points],
            }
            # Saved at every point, so that an interrupted run keeps what it finished.
            with atomic_path(results) as scratch:
                scratch.write_text(json.dumps(report, indent=2) + "\n")
            if not as_json:
                click.echo(_table_row(point, with_heading=len(points) == 1))
        counted = device.report()
    plot_curve(points, title, plot)
    files = {"results": str(results), "plot": str(plot)}
    print_report({**(report if as_json else {"fpga": fpga, **counted}), **files}, as_json)


def _open_fpga(spec: str, decoder: str) -> closing[Fpga]:
    from semlink.fpga import open_fpga

    if decoder != "fixed" and spec != "model":
        raise click.UsageError(f"The hardware runs only `--decoder fixed`, not {decoder}.")
    return closing(open_fpga(spec))


def _names(settings: dict[str, Any], *effort: object) -> tuple[str, str]:
    """A plot's title, and a stem for files that only the same measurement overwrites."""
    from semlink.cache import content_key

    n, k, crc_bits = settings["n"], settings["payload_bits"], settings["crc_bits"]
    code = f"PC({n},{k})" + (f" + CRC-{crc_bits}" if crc_bits else "")
    decoder = f"{settings['decoder']}{settings['list_size'] or ''}"
    title = f"{code}, {decoder} decoder, --fpga {settings['fpga']}"
    return title, f"polar-{n}-{k}-{decoder}-{content_key(json.dumps([settings, effort]))[:6]}"


def _table_row(point: Point, with_heading: bool) -> str:
    heading = f"{'Eb/N0':>6} {'frames':>10} {'failed':>7}  {'FER (95%)':<31}  BER (95%)\n"
    fer, ber = (
        f"{rate:.2e} ({low:.2e} - {high:.2e})"
        for rate, (low, high) in ((point.fer, point.fer_interval), (point.ber, point.ber_interval))
    )
    row = f"{point.ebn0_db:6.2f} {point.frames:10} {point.frame_errors:7}  {fer:<31}  {ber}"
    return heading + row if with_heading else row
