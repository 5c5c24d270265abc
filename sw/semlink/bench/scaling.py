"""Each feature on small and large inputs, with every case in a process of its own."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any

from semlink.bench import inputs, launcher
from semlink.bench.features import Feature
from semlink.progress import announce

Figures = dict[str, Any]


def measure(features: Sequence[Feature], *, large: bool) -> Iterator[Figures]:
    """Each case as soon as it has been timed, but for those that need what is not installed."""
    missing = set(not_installed(features))
    for feature in features:
        if missing.isdisjoint(feature.needs):
            announce(f"Timing {feature.name}")
            yield from _cases(feature, missing, large)


def not_installed(features: Sequence[Feature]) -> list[str]:
    wanted = {module for feature in features for module in (*feature.needs, *feature.peers)}
    return sorted(module for module in wanted if not find_spec(module))


def _cases(feature: Feature, missing: set[str], large: bool) -> Iterator[Figures]:
    peers = {module: job for module, job in feature.peers.items() if module not in missing}
    for rank, size in enumerate(feature.sizes[: None if large else 2]):
        with TemporaryDirectory(prefix="semlink-bench-") as folder:
            path, label = getattr(inputs, feature.input)(Path(folder), size)
            case = {"feature": feature.name, "input": label}
            # Small inputs are run again, since the first run also fills caches such as numba's.
            calls, runs = max(3 - rank, 1), max(2 - rank, 1)
            if feature.job:
                yield {**case, "through": "Python", **_job(feature.job, path, calls)}
            if feature.command:
                yield {**case, "through": "command", **_command(feature.command, path, runs)}
            for module, job in peers.items():
                yield {**case, "through": module, **_job(job, path, calls)}


def _job(job: str, path: Path, calls: int) -> Figures:
    """The times of one call, and the memory of its whole process."""
    figures, output = run_python("-m", "semlink.bench.jobs", job, str(path), str(calls))
    return figures if "error" in figures else figures | json.loads(output[-1])


def _command(command: str, path: Path, runs: int) -> Figures:
    words = [word.format(path) for word in command.split()]
    attempts = (run_python("-m", "semlink", *words)[0] for _ in range(runs))
    return min(attempts, key=lambda figures: figures.get("wall_s", 0))  # or one that failed


def run_python(*arguments: str) -> tuple[Figures, list[str]]:
    """A process's figures, or its `error`, and the lines that it printed, in an empty folder."""
    command = [sys.executable, "-I", "-S", launcher.__file__, sys.executable, *arguments]
    with (
        TemporaryDirectory(prefix="semlink-bench-") as folder,
        Popen(
            command, cwd=folder, stdout=PIPE, stderr=PIPE, text=True, start_new_session=True
        ) as process,
    ):
        try:
            printed, errors = process.communicate()
        except KeyboardInterrupt:
            os.killpg(process.pid, signal.SIGKILL)  # the launcher, and the case behind it
            raise
    if process.returncode:
        last_words = errors.strip().rpartition("\n")[2]
        return {"error": last_words or f"exit status {process.returncode}"}, []
    *output, figures = printed.splitlines()
    return json.loads(figures), output
