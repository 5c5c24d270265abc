"""The quality of each received picture, and the means that reports give."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink import metrics
from semlink.codecs.seam import CodecInfo
from semlink.images import Pictures, with_channels


@dataclass(frozen=True)
class Scores:
    """One entry for each picture, and NaN where a measure does not apply to it."""

    squared_error: NDArray[np.float64]
    values: NDArray[np.float64]  # pixels times channels
    ssim: NDArray[np.float64]
    correct: NDArray[np.float64]  # 1 where the classifier's verdict is the label, else 0

    @classmethod
    def of(
        cls, sent: Pictures, received: Pictures, labels: NDArray[Any] | None, info: CodecInfo
    ) -> Scores:
        correct = np.full(len(sent), np.nan)
        if labels is not None and (indices := classify(received, info)) is not None:
            correct[:] = indices == labels
        values = np.full(len(sent), float(sent[0].size))
        return cls(
            metrics.squared_error(sent, received), values, metrics.ssim(sent, received), correct
        )

    @classmethod
    def join(cls, parts: Sequence[Scores]) -> Scores:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __getitem__(self, part: slice) -> Scores:
        return Scores(*(getattr(self, f.name)[part] for f in fields(self)))

    @property
    def psnr_db(self) -> NDArray[np.float64]:
        return metrics.psnr_db(self.squared_error / self.values)


class Totals:
    """The means of any number of `Scores`, in constant memory."""

    def __init__(self, parts: Iterable[Scores] = ()) -> None:
        self._sums, self._counts = np.zeros(5), np.zeros(5)
        for scores in parts:
            self.add(scores)

    def add(self, scores: Scores, times: int = 1) -> None:
        measures = scores.squared_error, scores.values, scores.psnr_db, scores.ssim, scores.correct
        rows = np.stack(measures)
        known = ~np.isnan(rows)
        self._sums += float(times) * rows.sum(axis=1, where=known)
        self._counts += float(times) * known.sum(axis=1)

    @property
    def images(self) -> int:
        return int(self._counts[0])

    def report(self) -> dict[str, float | None]:
        squared_error, values, psnr_db, ssim, accuracy = (
            float(total / n) if n else None
            for total, n in zip(self._sums, self._counts, strict=True)
        )
        pooled_db = squared_error and values and float(metrics.psnr_db(squared_error / values))
        return {"psnr_db": psnr_db, "psnr_pooled_db": pooled_db, "ssim": ssim, "accuracy": accuracy}


def classify(pictures: Pictures, info: CodecInfo) -> NDArray[np.intp] | None:
    """Each picture's index into `info.classes`; None without a classifier for this size."""
    if info.classifier is None or pictures.shape[1:3] != info.tile_shape[:2]:
        return None
    scores = info.classifier(with_channels(pictures, info.tile_shape[2]))
    info.expect("classifier", scores.shape[1], len(info.classes), "classes")
    return scores.argmax(axis=1)


def verdicts(pictures: Pictures, info: CodecInfo) -> list[str | None]:
    """Each picture's class, by name."""
    indices = classify(pictures, info)
    return [None] * len(pictures) if indices is None else [info.classes[i] for i in indices]
