"""Running trials in other processes. Outcomes come as they finish, and few trials wait."""

from __future__ import annotations

import platform
import warnings
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from pickle import PicklingError

import joblib
from threadpoolctl import threadpool_limits

from semlink.errors import SemlinkError
from semlink.studies.bench import Bench
from semlink.studies.trials import Outcome, Setup, Trial

# Without the first, a baseline sends fewer bits; without the second, decoders round differently.
_ACCELERATORS = "numba", "onnxruntime"


@cache
def versions() -> dict[str, str]:
    """Of the software that this process's results depend on."""
    packages = ["semlink", "numpy", "pillow", *filter(find_spec, _ACCELERATORS)]
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def on_cores(setup: Setup, trials: Iterator[Trial], workers: int | None) -> Iterator[Outcome]:
    parallel = joblib.Parallel(
        workers or -1, batch_size=1, max_nbytes=None, return_as="generator_unordered"
    )
    try:
        with warnings.catch_warnings():
            # A worker that has grown by 300 MB, as with a dozen networks, is replaced between two
            # trials. That loses nothing, and frees the networks of earlier sweeps.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
            yield from parallel(joblib.delayed(_run)(setup, trial) for trial in trials)
    except PicklingError as error:
        raise SemlinkError(
            "A codec cannot be copied to other processes. Use one worker."
        ) from error


def on_cluster(setup: Setup, trials: Iterator[Trial], scheduler: str) -> Iterator[Outcome]:
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError:
        raise SemlinkError("A scheduler needs Dask. Run `pip install distributed`.") from None
    try:
        client = Client(scheduler, timeout=30, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SemlinkError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        running = as_completed(loop=client.loop)
        while True:
            # Asked each time, because a cluster may grow once it has work.
            room = 2 * sum(client.nthreads().values()) + 2 - running.count()
            for trial in islice(trials, max(room, 0)):
                running.add(client.submit(_run_elsewhere, _software(), setup, trial, pure=False))
            if running.is_empty():
                return
            yield next(running).result()


def _software() -> str:
    accelerators = " and ".join(name for name in _ACCELERATORS if name in versions())
    return f"semlink {versions()['semlink']} with {accelerators or 'no accelerator'}"


def _run_elsewhere(software: str, setup: Setup, trial: Trial) -> Outcome:
    if _software() != software:
        raise SemlinkError(
            f"A worker of the cluster has {_software()}, and this machine {software}, so their "
            "results would differ. Install the same on both."
        )
    return _run(setup, trial)


def _run(setup: Setup, trial: Trial) -> Outcome:
    _keep_to_one_thread()
    with closing(Bench(setup)) as bench:
        return bench.run(trial)


@cache
def _keep_to_one_thread() -> None:
    threadpool_limits(1, "blas")  # for good: a Dask worker's other threads are in trials too
