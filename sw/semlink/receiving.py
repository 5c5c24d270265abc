"""Receiving into a folder, and scoring against the pictures that were sent."""

from __future__ import annotations

import re
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from semlink.codecs.seam import LOST_GREY, CodecInfo
from semlink.deliveries import Delivery, judged
from semlink.images import Pictures, with_channels
from semlink.images.pictures import write_png
from semlink.images.sources import Batch, Source
from semlink.progress import announce, progress
from semlink.receiver import Receiver
from semlink.reports import versioned, write_report
from semlink.scores import Totals
from semlink.streams import Reception

WRITES_WAITING = 2  # each may be a picture of many megapixels


class Reference:
    """Scores pictures against the inputs, which the sender may have repeated."""

    def __init__(self, sources: Sequence[Source], info: CodecInfo) -> None:
        self._sources, self._info = sources, info
        self._starts = list(accumulate((source.count for source in sources), initial=0))
        self._totals = Totals()
        self._mismatch: str | None = None

    def score(self, reception: Reception) -> None:
        self.lose(reception.position - reception.skipped, reception.position)
        self._add(self._paired(reception.position, reception.pictures))

    def lose(self, start: int, end: int) -> None:
        """A picture that never came is scored as the grey that stands for a lost tile."""
        # Whole rounds of the inputs score alike, and an endless sender may have made millions.
        rounds, rest = divmod(end - start, self._starts[-1])
        for times, count in (rounds, self._starts[-1]), (1, rest):
            batches = self._batches(start, start + count) if times else ()
            self._add(((b, np.full_like(b.pictures, LOST_GREY)) for b in batches), times)

    def _add(self, pairs: Iterable[tuple[Batch, Pictures]], times: int = 1) -> None:
        deliveries = (Delivery(sent, shown, np.zeros(len(shown), bool)) for sent, shown in pairs)
        for _, scores, _ in judged(deliveries, self._info):
            self._totals.add(scores, times)

    def _paired(self, position: int, pictures: Pictures) -> Iterator[tuple[Batch, Pictures]]:
        for batch in self._batches(position, position + len(pictures)):
            sent = batch.pictures
            received, pictures = pictures[: len(sent)], pictures[len(sent) :]
            if received.shape[1:3] == sent.shape[1:3]:
                yield batch, with_channels(received, sent.shape[-1])
            elif not self._mismatch:
                self._mismatch = f"{batch.source.name} has another size than what was received"
                announce(f"Nothing will be scored: {self._mismatch}.")

    def _batches(self, start: int, end: int) -> Iterator[Batch]:
        while start < end:
            place = start % self._starts[-1]
            index = bisect(self._starts, place) - 1
            first = place - self._starts[index]
            yield from self._sources[index].batches(self._info, slice(first, first + end - start))
            start += self._starts[index + 1] - place

    def report(self) -> dict[str, Any]:
        return {"not_scored": self._mismatch} if self._mismatch else self._totals.report()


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

    def keep(reception: Reception) -> None:
        for number, picture in enumerate(reception.pictures, reception.first):
            write_png(picture, folder / f"{number:06}.png")
        if reference:
            reference.score(reception)

    def reported() -> dict[str, Any]:
        report = versioned({**(reference.report() if reference else {}), **receiver.report()})
        write_report(report, folder)
        return report

    reported()  # from the start, since it is how `tx` tells this folder from one of inputs
    interrupted = False
    # Ctrl-C strikes only the main thread, so it never cuts `keep` short. And the radio is still
    # served while a large picture is written and scored.
    with ThreadPoolExecutor(1) as writer:
        jobs: deque[Future[None]] = deque()
        try:
            with progress("Receiving", None) as advance:
                for reception in receiver.receive(idle_s, one_stream=one_stream):
                    jobs.append(writer.submit(keep, reception))
                    advance(len(reception.pictures))
                    while jobs and (jobs[0].done() or len(jobs) > WRITES_WAITING):
                        jobs.popleft().result()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            jobs.extend(writer.submit(keep, reception) for reception in receiver.finish())
            writer.shutdown()
            _set_aside(folder, receiver.streams.lost)
            if reference and not interrupted:
                for positions in receiver.streams.cut_off:
                    reference.lose(positions.start, positions.stop)
            report = reported()
    for job in jobs:
        job.result()
    return report
