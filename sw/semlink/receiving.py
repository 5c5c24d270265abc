"""Receiving into a folder, and scoring against the pictures that were sent."""

from __future__ import annotations

import re
from bisect import bisect
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from semlink.codecs.seam import LOST_GREY, CodecInfo
from semlink.images import Pictures, with_channels
from semlink.images.pictures import write_png
from semlink.images.sources import Batch, Source
from semlink.progress import announce, progress
from semlink.receiver import Receiver
from semlink.reports import versioned, write_report
from semlink.scores import Scores
from semlink.tiling import Assembled

WRITES_WAITING = 2  # each may be a picture of many megapixels


class Reference:
    """Scores pictures, in rising order, against the inputs, which the sender may have repeated."""

    def __init__(self, sources: Sequence[Source], info: CodecInfo) -> None:
        self._info, self._next = info, 0
        self._batches = (batch for source in cycle(sources) for batch in source.batches(info))
        self._rest: deque[Batch] = deque()
        self._scores: list[Scores] = []
        self._mismatch: str | None = None

    def score(self, first: int, pictures: Pictures) -> None:
        self.lose_until(first)
        for batch in self._take(len(pictures)):
            sent = batch.pictures
            received, pictures = pictures[: len(sent)], pictures[len(sent) :]
            if received.shape[1:3] == sent.shape[1:3]:
                received = with_channels(received, sent.shape[-1])
                self._scores.append(Scores.of(sent, received, batch.labels, self._info))
            elif not self._mismatch:
                self._mismatch = f"{batch.source.name} has another size than what was received"
                announce(f"Nothing will be scored: {self._mismatch}.")

    def lose_until(self, number: int) -> None:
        """A picture that never came is scored as the grey that stands for a lost tile."""
        for batch in self._take(number - self._next):
            grey = np.full_like(batch.pictures, LOST_GREY)
            self._scores.append(Scores.of(batch.pictures, grey, batch.labels, self._info))

    def _take(self, count: int) -> Iterator[Batch]:
        self._next += count
        while count:
            batch = self._rest.pop() if self._rest else next(self._batches)
            if count < len(batch.pictures):
                self._rest.append(batch[count:])
            yield batch[:count]
            count -= min(count, len(batch.pictures))

    def report(self) -> dict[str, Any]:
        if self._mismatch or not self._scores:
            return {"not_scored": self._mismatch}
        return Scores.join(self._scores).report()


def numbered_pictures(folder: Path) -> Iterator[Path]:
    """The files whose names `rx` writes to."""
    return (path for path in folder.glob("*.png") if re.fullmatch("[0-9]{6,}", path.stem))


def _set_aside(folder: Path, lost: Sequence[Sequence[int]]) -> None:
    """An earlier run's picture must not pass for one that this run lost, nor be lost itself."""
    bounds = [bound for first, last in lost for bound in (first, last + 1)]
    if stale := [path for path in numbered_pictures(folder) if bisect(bounds, int(path.stem)) % 2]:
        (folder / "earlier").mkdir(exist_ok=True)
        for path in stale:
            path.replace(folder / "earlier" / path.name)
        announce(f"{len(stale)} pictures of an earlier run are now in {folder / 'earlier'}.")


def receive_to_folder(
    receiver: Receiver, folder: Path, idle_s: float | None, one_stream: bool
) -> dict[str, Any]:
    """Write the pictures and `report.json`, also when Ctrl-C or a failing radio ends the wait."""
    reference = Reference(receiver.references, receiver.codec.info) if receiver.references else None

    def keep(assembled: Assembled) -> None:
        for number, picture in enumerate(assembled.pictures, assembled.first):
            write_png(picture, folder / f"{number:06}.png")
        if reference:
            reference.score(assembled.first, assembled.pictures)

    folder.mkdir(parents=True, exist_ok=True)
    interrupted = False
    # Ctrl-C strikes only the main thread, so it never cuts `keep` short. And the radio is still
    # served while a large picture is written and scored.
    with ThreadPoolExecutor(1) as writer:
        jobs: deque[Future[None]] = deque()
        try:
            with progress("Receiving", None) as advance:
                for assembled in receiver.receive(idle_s, one_stream=one_stream):
                    jobs.append(writer.submit(keep, assembled))
                    advance(len(assembled.pictures))
                    while jobs and (jobs[0].done() or len(jobs) > WRITES_WAITING):
                        jobs.popleft().result()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            jobs.extend(writer.submit(keep, assembled) for assembled in receiver.finish())
            writer.shutdown()
            _set_aside(folder, receiver.lost)
            if reference and not interrupted:
                reference.lose_until(receiver.pictures_sent)
            report = versioned({**(reference.report() if reference else {}), **receiver.report()})
            write_report(report, folder)
    for job in jobs:
        job.result()
    return report
