"""Received pictures, paired with those that were sent, and judged."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from semlink.codecs.seam import CodecInfo
from semlink.images import Pictures, with_channels
from semlink.images.sources import Batch
from semlink.scores import Scores, classify
from semlink.tiling import Assembled

_RUN_BYTES = 32 * 32 * 32 * 3  # 32 colour tiles, from which a classifier runs on ONNX Runtime


@dataclass(frozen=True)
class Delivery:
    """Some pictures of one source, as they were sent and as they were received."""

    sent: Batch
    received: Pictures
    damaged: NDArray[np.bool_]


Judged = tuple[Delivery, Scores, str | None]


def judged(
    deliveries: Iterable[Delivery], info: CodecInfo, *, name_files: bool = False
) -> Iterator[Judged]:
    """Each delivery with its scores and, if `name_files`, the verdict on a lone picture.

    Small pictures are measured together, which is many times quicker than a file at a time.
    """
    for run in _runs(deliveries):
        sent, received = _joined([d.sent.pictures for d in run]), _joined([d.received for d in run])
        named = [name_files and d.sent.source.count == 1 for d in run]
        labelled = any(d.sent.labels is not None for d in run)
        indices = classify(received, info) if labelled or any(named) else None
        together, end = Scores.of(sent, received, None, info), 0
        for delivery, is_named in zip(run, named, strict=True):
            start, end = end, end + len(delivery.received)
            scores, labels = together[start:end], delivery.sent.labels
            if indices is not None and labels is not None:
                scores.correct[:] = indices[start:end] == labels
            verdict = info.classes[indices[start]] if indices is not None and is_named else None
            yield delivery, scores, verdict


def _runs(deliveries: Iterable[Delivery]) -> Iterator[list[Delivery]]:
    """Consecutive deliveries of one shape, until they have `_RUN_BYTES`."""
    for _, alike in groupby(deliveries, key=lambda delivery: delivery.received.shape[1:]):
        run, size = list[Delivery](), 0
        for delivery in alike:
            run.append(delivery)
            size += delivery.received.size
            if size >= _RUN_BYTES:
                yield run
                run, size = [], 0
        if run:
            yield run


def _joined(stacks: list[Pictures]) -> Pictures:
    return np.concatenate(stacks) if len(stacks) > 1 else stacks[0]  # which may be huge


def match(waiting: deque[Batch], assembled: Assembled) -> Iterator[Delivery]:
    """Pair received pictures with the oldest of those that wait, and take these off the queue."""
    received, damaged = assembled.pictures, assembled.damaged
    while len(received):
        batch = waiting.popleft()
        count = min(len(batch.pictures), len(received))
        if count < len(batch.pictures):
            waiting.appendleft(batch[count:])
        channels = batch.pictures.shape[-1]
        yield Delivery(batch[:count], with_channels(received[:count], channels), damaged[:count])
        received, damaged = received[count:], damaged[count:]
