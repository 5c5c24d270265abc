"""What a link and its two separate ends all hold: a codec, its FPGA, and a radio."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Generic, TypeVar

from semlink.codecs import Model, open_codec
from semlink.codecs.seam import CodecInfo
from semlink.radio.seam import Listener, Radio, Sender

AnyRadio = TypeVar("AnyRadio", Radio, Sender, Listener)
AnyStation = TypeVar("AnyStation", bound="Station")


class Station(Generic[AnyRadio]):
    """Use it in a `with` block, which silences the radio and frees the FPGA when it ends."""

    def __init__(
        self,
        model: Model,
        fpga: str,
        radio: str,
        connect: Callable[[CodecInfo], AbstractContextManager[AnyRadio]],
    ) -> None:
        with ExitStack() as devices:
            self.codec, self.fpga = open_codec(model, fpga, radio)
            devices.callback(self.fpga.close)
            self.radio: AnyRadio = devices.enter_context(connect(self.codec.info))
            self._devices = devices.pop_all()

    def setup(self) -> dict[str, object]:
        """The back ends in use, and what each has counted."""
        return {
            **self.fpga.report(),
            **self.radio.report(),
            "model": self.codec.info.name,
            "model_hash": self.codec.info.digest[:16],
            "fpga": self.fpga.name,
            "radio": self.radio.name,
        }

    def close(self) -> None:
        self._devices.close()

    def __enter__(self: AnyStation) -> AnyStation:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
