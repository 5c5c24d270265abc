"""Running trials, on simulated back ends or on the one board and radio that there are."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from semlink import modem
from semlink.baselines.codecs import AtCapacity, Coded
from semlink.baselines.coding import scrambling
from semlink.burst import MAX_BURST_SYMBOLS, Arrival, Burst, Header, Modulation
from semlink.codecs.seam import Codec, CodecInfo, Decoded, Tiles
from semlink.deliveries import judged
from semlink.fpga import open_fpga
from semlink.fpga.seam import Fpga
from semlink.images import Pictures, with_channels
from semlink.images.pictures import to_image
from semlink.link import Link
from semlink.radio import TEXTBOOK_CHANNELS
from semlink.radio.duplex import DuplexRadio
from semlink.scores import Scores
from semlink.studies.contenders import Contender
from semlink.studies.tally import count
from semlink.studies.trials import Outcome, Setup, Trial, tiles_in
from semlink.traffic import Traffic

_STRIP_WIDTH, _STRIP_HEIGHT = 256, 128


class Bench:
    """Runs trials one after another, and keeps devices open between them."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._fpga_holder = ExitStack()
        self._loaded: tuple[str, Fpga] | None = None  # with the digest of its bundle
        self._air: Link | None = None  # holds a real radio, which the trials' links share
        self._tuned_to: tuple[float, int] | None = None
        self._snr_db = -math.inf

    def run(self, trial: Trial) -> Outcome:
        with self._link(trial) as link:
            traffic = Traffic(info := link.codec.info)
            deliveries = list(link.stream(trial.shard.batches(), traffic))
        judge = info if self._setup.accuracy else replace(info, classifier=None)
        scores = Scores.join([scores for _, scores, _ in judged(deliveries, judge)])
        samples = []
        if trial.shard.number == 0:
            pairs = [(delivery.sent.pictures, delivery.received) for delivery in deliveries]
            samples = [_strip(stacks) for stacks in zip(*pairs, strict=True)]
        tally = count(scores, self._groups(trial, info), traffic)
        name = trial.contender.name
        return Outcome(key=trial.key, model=name, x=trial.x, tally=tally, samples=samples)

    def report(self) -> dict[str, object]:
        """What the devices say of themselves."""
        fpga = self._loaded[1].report() if self._loaded else {}
        return {**fpga, **(self._air.radio.report() if self._air else {})}

    def close(self) -> None:
        with self._fpga_holder:
            if self._air:
                self._air.close()

    def _link(self, trial: Trial) -> Link:
        setup, contender, x = self._setup, trial.contender, trial.x
        # Every contender and every point meets the same noise, which steadies their differences.
        seed = int(np.random.SeedSequence([setup.seed, trial.shard.number]).generate_state(1)[0])
        fpga = self._fpga(contender)
        if setup.axis == "ber":
            return Link(_Told(contender.codec_with_errors(fpga, x, seed), None), radio="ideal")
        codec = contender.codec(fpga, setup.radio)
        x = contender.snr_db(x) if setup.axis == "ebn0_db" else x
        radio: Any = {"radio": setup.radio, "rx_radio": setup.rx_radio, "settings": setup.settings}
        if not setup.real_radio:
            return Link(codec, snr_db=x, seed=seed, **radio)
        self._air = self._air or Link(codec, **radio)
        if self._tuned_to != (x, trial.shard.number):
            self._tuned_to, self._snr_db = (x, trial.shard.number), self._tune(self._air, x)
        return Link(_Told(codec, self._snr_db), radio=self._air)

    def _tune(self, air: Link, x: float) -> float:
        """Step the gain, and return the SNR that a sounding burst then has."""
        if self._setup.axis == "tx_gain_db":
            cast(DuplexRadio, air.radio).set_gains(x, self._setup.settings.rx_gain_db)
        else:
            air.set_snr_db(x)
        symbols = modem.modulate(scrambling(2 * MAX_BURST_SYMBOLS), Modulation.QPSK)
        (arrival,) = air.radio.carry([modem.wrap(symbols, Modulation.QPSK)])
        return arrival.snr_db if arrival else -math.inf

    def _fpga(self, contender: Contender) -> Fpga | None:
        """A board holds one overlay, so another bundle's is unloaded first."""
        if self._setup.fpga == "model" or (bundle := contender.bundle) is None:
            return None
        if self._loaded is None or self._loaded[0] != bundle.digest:
            self._loaded = None
            self._fpga_holder.close()
            fpga = self._fpga_holder.enter_context(closing(open_fpga(self._setup.fpga, bundle)))
            self._loaded = bundle.digest, fpga
        return self._loaded[1]

    def _groups(self, trial: Trial, info: CodecInfo) -> NDArray[np.integer[Any]]:
        """For each picture, the frame or burst that it begins in, whichever fails as a whole."""
        by_burst = self._setup.radio not in TEXTBOOK_CHANNELS
        by_burst |= isinstance(trial.contender.codec(), Coded | AtCapacity)
        tiles = np.concatenate([np.full(len(p), tiles_in(p, info)) for p, _ in trial.shard.stacks])
        together = info.tiles_per_burst if by_burst else info.tiles_per_frame
        return (np.cumsum(tiles) - tiles) // together


class _Told:
    """A codec that is told another SNR than the one that its link aims at."""

    def __init__(self, codec: Codec, snr_db: float | None) -> None:
        self.info, self._codec, self._snr_db = codec.info, codec, snr_db

    def encode(self, tiles: Tiles, headers: Sequence[Header], snr_db: float | None) -> list[Burst]:
        return self._codec.encode(tiles, headers, self._snr_db)

    def decode(self, arrivals: Sequence[Arrival]) -> list[Decoded]:
        return self._codec.decode(arrivals)


def _strip(stacks: Sequence[Pictures]) -> str:
    """The first pictures side by side. Large ones are cropped: shrinking would hide errors."""
    side = min(*stacks[0].shape[1:3], _STRIP_HEIGHT)
    crops: list[NDArray[np.uint8]] = []
    for stack in stacks:
        top, left = (stack.shape[1] - side) // 2, (stack.shape[2] - side) // 2
        if min(top, left) >= 0:
            centres = stack[: _STRIP_WIDTH // side, top : top + side, left : left + side]
            crops.extend(with_channels(centres, 3))
    to_image(np.hstack(crops[: _STRIP_WIDTH // side])).save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()
