"""The dashboard in a notebook. It travels over the kernel's own connection, and opens no port."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, ClassVar

import anywidget
import numpy as np
import traitlets
from numpy.typing import NDArray
from PIL import Image

from semlink.codecs import Model
from semlink.errors import SemlinkError
from semlink.live import assets
from semlink.live.audience import Audience
from semlink.live.engine import Engine
from semlink.live.pictures import keep
from semlink.live.setup import Setup


class Dashboard(anywidget.AnyWidget):
    """The page of `semlink live`. The keywords are the fields of `semlink.live.setup.Setup`.

    It runs while it is on display. Making another closes this one, so that a cell can be run again
    without two dashboards fighting over one FPGA and one radio.
    """

    _esm = assets.script("widget.js")
    _markup = traitlets.Unicode(assets.markup()).tag(sync=True)
    _open: ClassVar[ExitStack] = ExitStack()

    def __init__(self, model: Model = "photo", **options: Any) -> None:
        self._parts = ExitStack()
        self._open.close()
        self.engine = self._parts.enter_context(closing(Engine(Setup(model, **options))))
        self._audience = self._parts.enter_context(closing(Audience(self.engine)))
        super().__init__()
        self._open.callback(self.close)
        self.on_msg(self._receive)

    def set(self, **changes: Any) -> None:
        """Move the controls, as in `set(snr_db=3, channel="rayleigh")` or `set(running=False)`."""
        self.engine.set(
            **{name: v.item() if isinstance(v, np.generic) else v for name, v in changes.items()}
        )

    def show(self, picture: str | Path | Image.Image | NDArray[np.uint8]) -> None:
        """Send a file, a Pillow image, or a uint8 array `(H, W)` or `(H, W, 3)`."""
        if isinstance(picture, str | Path):
            self.engine.show(keep(Path(picture), str(picture)))
            return
        if isinstance(picture, np.ndarray):
            if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)):
                raise SemlinkError("An array must be uint8, of the shape (H, W) or (H, W, 3).")
            picture = Image.fromarray(picture)
        self.engine.show(keep(picture, "The picture"))

    def close(self) -> None:
        """Silence the radio, free the FPGA, and take the dashboard off the page."""
        self._parts.close()
        super().close()

    def _receive(self, _: object, content: dict[str, Any], buffers: Sequence[memoryview]) -> None:
        view = content["view"]  # One widget can be on display in several places.
        self._audience.receive(view, bytes(buffers[0]), lambda data: self.send(content, [data]))
