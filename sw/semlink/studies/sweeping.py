"""Measuring several codecs over a range of channels."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from semlink.cache import content_key
from semlink.codecs import Model
from semlink.errors import SemlinkError
from semlink.images.sources import Input, PictureSource, Source, find_sources, with_labels
from semlink.progress import announce, progress
from semlink.radio import TEXTBOOK_CHANNELS, RadioSettings
from semlink.radio.settings import DEFAULT_SETTINGS
from semlink.sending import readable_batches
from semlink.studies.bench import Bench
from semlink.studies.contenders import Contender, line_up
from semlink.studies.curves import FORMAT_VERSION, Curves
from semlink.studies.journal import journal
from semlink.studies.tally import summarise
from semlink.studies.trials import Outcome, Setup, Trial, shards
from semlink.studies.workers import on_cluster, on_cores, versions
from semlink.tiling import BURSTS_PER_CHUNK

MOST_POINTS = 1000


def sweep(
    models: Model | Sequence[Model],
    images: Input | Sequence[Input],
    *,
    snr_db: ArrayLike | None = None,
    ebn0_db: ArrayLike | None = None,
    ber: ArrayLike | None = None,
    tx_gain_db: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    limit: int | None = None,
    accuracy: bool = True,
    fpga: str = "model",
    radio: str = "awgn",
    rx_radio: str | None = None,
    settings: RadioSettings = DEFAULT_SETTINGS,
    seed: int = 0,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Curves:
    """Send the first `limit` of `images` through each model, at each value of one axis.

    `models` are bundles, baselines' names and codec objects; only bundles use `fpga`. With `out`,
    the results are written there, and an interrupted sweep resumes. The work is shared among
    `workers` processes, by default one for each core, or by the Dask `scheduler` at that address.
    None of these three changes a simulated result. `accuracy=False` saves the classifier's time.
    """
    axis, xs = _axis(snr_db=snr_db, ebn0_db=ebn0_db, ber=ber, tx_gain_db=tx_gain_db)
    setup = Setup(axis, fpga, radio, rx_radio, settings, seed, accuracy)
    folder = None if out is None else Path(out)
    if isinstance(models, str) or not isinstance(models, Sequence):
        models = [models]
    contenders = line_up(models)
    sources = find_sources(images, skip=folder)
    if labels is not None:
        sources = with_labels(sources, np.asarray(labels))
    _check(setup, contenders, sources, folder, scheduler)
    pictures = min(sum(source.count for source in sources), sys.maxsize if limit is None else limit)
    if pictures < 1:
        raise SemlinkError(f"The limit must be at least one picture, not {limit}.")

    outcomes: list[Outcome] = []
    problems: dict[str, list[str]] = defaultdict(list)
    with (
        journal(folder) as (done, record),
        closing(Bench(setup)) as bench,
        threadpool_limits(1, "blas"),  # BLAS rounds differently with each number of threads
        progress("Sweeping", pictures * len(xs) * len(contenders)) as advance,
    ):

        def keep(outcome: Outcome) -> None:
            outcomes.append(outcome)
            advance(outcome["tally"]["images"])

        def to_do() -> Iterator[Trial]:
            for trial in _trials(setup, contenders, xs, sources, pictures, problems):
                if trial.key in done:
                    keep(done[trial.key])
                else:
                    yield trial

        if done:
            announce(f"Resuming the sweep in {folder}.")
        if scheduler:
            measured = on_cluster(setup, to_do(), scheduler)
        elif setup.uses_devices or workers == 1:
            measured = map(bench.run, to_do())
        else:
            measured = on_cores(setup, to_do(), workers)
        for outcome in measured:
            record(outcome)
            keep(outcome)
        about = _about(setup, contenders, images) | {
            "devices": bench.report() if setup.uses_devices else {},
            "unreadable": sorted({problem for own in problems.values() for problem in own}),
        }
        curves = _collect(setup, contenders, xs, outcomes, about)
        if folder:
            curves.write(folder)
    return curves


def _axis(**choices: ArrayLike | None) -> tuple[str, list[float]]:
    given = {axis: values for axis, values in choices.items() if values is not None}
    if len(given) != 1:
        raise SemlinkError(f"A sweep has one axis. Give one of: {', '.join(choices)}.")
    ((axis, values),) = given.items()
    xs = sorted(set(np.asarray(values, float).ravel().tolist()))
    if not 1 <= len(xs) <= MOST_POINTS or not all(map(math.isfinite, xs)):
        raise SemlinkError(f"{axis} must be from 1 to {MOST_POINTS} finite numbers.")
    if axis == "ber" and not 0 <= xs[0] <= xs[-1] <= 0.5:
        raise SemlinkError("A bit error rate lies between 0 and 0.5: write 2.5% as 0.025.")
    return axis, xs


def _check(
    setup: Setup,
    contenders: Sequence[Contender],
    sources: Sequence[Source],
    folder: Path | None,
    scheduler: str | None,
) -> None:
    """Refuse now what would otherwise fail, or mislead, after a long wait."""
    if setup.axis == "ber" and setup.radio not in ("awgn", "ideal"):
        raise SemlinkError("A sweep over bit errors flips the bits itself, and takes no radio.")
    if setup.axis == "tx_gain_db" and not setup.real_radio:
        raise SemlinkError("Only a radio's URI has a transmit gain. Sweep the SNR instead.")
    if scheduler and setup.uses_devices:
        raise SemlinkError("A cluster cannot share a board or a radio. Leave out the scheduler.")
    if setup.fpga != "model" and not any(contender.bundle for contender in contenders):
        raise SemlinkError("Only a bundle runs in an FPGA, and this sweep has none.")
    homes = {s.path.resolve().parent for s in sources if isinstance(s, PictureSource) and s.path}
    if folder and folder.resolve() in homes:
        raise SemlinkError(f"The plots would mix with the pictures in {folder}. Write elsewhere.")


def _trials(
    setup: Setup,
    contenders: Sequence[Contender],
    xs: Sequence[float],
    sources: Sequence[Source],
    pictures: int,
    problems: dict[str, list[str]],
) -> Iterator[Trial]:
    """On a real radio the contenders take turns, so that a drifting channel treats all alike.

    Otherwise each does all its points in a row, since a board is slow to change overlays.
    """
    infos = [contender.info for contender in contenders]
    streams = []
    for contender, info in zip(contenders, infos, strict=True):
        tiles = BURSTS_PER_CHUNK * info.tiles_per_burst
        if setup.real_radio:
            tiles = max(other.tiles_per_burst for other in infos)
        batches = readable_batches(sources, info, problems[contender.name])
        streams.append(shards(batches, info, tiles, pictures))
    shared = repr((FORMAT_VERSION, setup, versions()))
    keys = [content_key(shared, contender.name, contender.hash) for contender in contenders]
    for turn in zip_longest(*streams):
        trials = [
            Trial(content_key(key, repr(x), shard.hash), contender, x, shard)
            for contender, key, shard in zip(contenders, keys, turn, strict=True)
            if shard
            for x in xs
        ]
        yield from sorted(trials, key=lambda trial: trial.x) if setup.real_radio else trials


def _collect(
    setup: Setup,
    contenders: Sequence[Contender],
    xs: Sequence[float],
    outcomes: Sequence[Outcome],
    about: dict[str, Any],
) -> Curves:
    tallies = defaultdict(list)
    for outcome in outcomes:
        tallies[outcome["model"], outcome["x"]].append(outcome["tally"])
    points = []
    for contender in contenders:
        detects_errors = contender.info.detects_errors and setup.axis != "ber"
        for x in xs:
            point = {"model": contender.name, setup.axis: x}
            if setup.axis == "ebn0_db":
                point["snr_db"] = contender.snr_db(x)
            points.append(point | summarise(tallies[contender.name, x], detects_errors))
    samples = {(o["model"], o["x"]): o["samples"] for o in outcomes if o["samples"]}
    return Curves(about, points, samples)


def _about(setup: Setup, contenders: Sequence[Contender], images: object) -> dict[str, Any]:
    inputs = images if isinstance(images, list | tuple) else [images]
    return {
        "axis": setup.axis,
        "plotted_against": "snr_db_measured" if setup.real_radio else setup.axis,
        "inputs": [str(item) for item in inputs if isinstance(item, str | Path)],
        "seed": setup.seed,
        "fpga": setup.fpga,
        "radio": None if setup.axis == "ber" else setup.radio,
        "rx_radio": setup.rx_radio,
        "settings": None if setup.radio in TEXTBOOK_CHANNELS else asdict(setup.settings),
        "models": {contender.name: contender.hash for contender in contenders},
        "versions": versions(),
    }
