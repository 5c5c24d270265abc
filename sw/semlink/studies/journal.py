"""The trials that are done, kept on disk so that an interrupted sweep can go on."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from semlink.cache import cache_dir, content_key
from semlink.errors import SemlinkError
from semlink.studies.trials import Outcome

JOURNAL = "unfinished.jsonl"


@contextmanager
def journal(
    folder: Path | None,
) -> Iterator[tuple[dict[str, Outcome], Callable[[Outcome], object]]]:
    """Earlier outcomes by key, and the function that records a new one.

    The file goes when the block succeeds: a later sweep then measures afresh, as it should if the
    code or the radio has changed.
    """
    if folder is None:
        yield {}, lambda outcome: None
        return
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / JOURNAL
    lock = FileLock(cache_dir("sweeps") / f"{content_key(bytes(folder.resolve()))}.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise SemlinkError(f"Another sweep is writing to {folder}. Choose another.") from None
    try:
        with path.open("a+", encoding="ascii", errors="replace") as file:
            file.seek(0)
            done = {}
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # a line that was cut short
                    outcome = json.loads(line)
                    done[outcome["key"]] = outcome
            print(file=file)
            yield done, lambda outcome: print(json.dumps(outcome), file=file, flush=True)
        path.unlink()
    finally:
        lock.release()
