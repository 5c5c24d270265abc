"""Running trials in other processes. Outcomes come as they finish, and few trials wait."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pickle import PicklingError

import joblib
from threadpoolctl import threadpool_limits

from semlink.errors import SemlinkError
from semlink.studies.bench import Bench
from semlink.studies.trials import Outcome, Setup, Trial


def on_cores(setup: Setup, trials: Iterator[Trial], workers: int | None) -> Iterator[Outcome]:
    parallel = joblib.Parallel(
        workers or -1, batch_size=1, max_nbytes=None, return_as="generator_unordered"
    )
    try:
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
                running.add(client.submit(_run, setup, trial, pure=False))
            if running.is_empty():
                return
            yield next(running).result()


def _run(setup: Setup, trial: Trial) -> Outcome:
    threadpool_limits(1, "blas")  # for good: a Dask worker's other threads are in trials too
    with closing(Bench(setup)) as bench:
        return bench.run(trial)
