"""The result of a whole `send`."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semlink.deliveries import Delivery, judged
from semlink.images import Pictures
from semlink.images.sheet import MOST_PAIRS, contact_sheet
from semlink.reports import link_report
from semlink.scores import Scores, Totals, verdicts
from semlink.traffic import Traffic


@dataclass(frozen=True, repr=False)
class Result:
    """The pictures and figures of one `Link.send`. It draws itself in Jupyter.

    Each figure of `report` is an attribute too, as in `result.psnr_db`.
    """

    deliveries: Sequence[Delivery]
    traffic: Traffic
    setup: Mapping[str, object]
    single: bool = False  # one picture was given, not a stack or a list of them

    @cached_property
    def sent(self) -> Any:
        """What went into the link: shaped like the input, or a list if the sizes differ."""
        return self._shaped([delivery.sent.pictures for delivery in self.deliveries])

    @cached_property
    def received(self) -> Any:
        """What came out of it, shaped like `sent`."""
        return self._shaped([delivery.received for delivery in self.deliveries])

    @cached_property
    def damaged(self) -> NDArray[np.bool_]:
        """For each picture, whether a frame of it was lost."""
        return np.concatenate([delivery.damaged for delivery in self.deliveries])

    @cached_property
    def scores(self) -> Scores:
        """PSNR, SSIM and correctness for each picture."""
        return Scores.join(self._parts)

    @cached_property
    def _parts(self) -> list[Scores]:
        return [scores for _, scores, _ in judged(self.deliveries, self.traffic.info)]

    @cached_property
    def verdicts(self) -> list[str | None]:
        """What the bundle's classifier takes each received picture for."""
        return [v for d in self.deliveries for v in verdicts(d.received, self.traffic.info)]

    @cached_property
    def report(self) -> dict[str, Any]:
        return link_report(self.setup, Totals(self._parts), self.traffic)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("report", "deliveries") or name not in self.report:
            raise AttributeError(f"This result has no '{name}'.")
        return self.report[name]

    def picture(self) -> Image.Image:
        """The first pictures, sent above received."""
        rows = (zip(d.sent.pictures, d.received, d.damaged, strict=True) for d in self.deliveries)
        first = islice(chain.from_iterable(rows), MOST_PAIRS)
        return contact_sheet(*zip(*first, strict=True))

    def _shaped(self, stacks: list[Pictures]) -> Any:
        plain = [stack[..., 0] if stack.shape[-1] == 1 else stack for stack in stacks]
        if len({stack.shape[1:] for stack in plain}) > 1:
            return [picture for stack in plain for picture in stack]
        return plain[0][0] if self.single else np.concatenate(plain)

    def __repr__(self) -> str:
        r = self.report
        lost = f", {r['frames_lost']} of {r['frames']} frames lost" if "frames_lost" in r else ""
        accuracy = f", accuracy {r['accuracy']:.1%}" if "accuracy" in r else ""
        return (
            f"{r['images']} x {r['model']} (fpga={r['fpga']}, radio={r['radio']}): "
            f"PSNR {r['psnr_db']:.2f} dB{accuracy}{lost}"
        )

    def _repr_html_(self) -> str:
        self.picture().save(png := io.BytesIO(), "PNG")
        source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
        return f'<p>{html.escape(repr(self))}</p><img src="{source}" alt="Sent above received">'
