"""The training loop: staged, seeded step by step, and resumable with the same result."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from semlink.errors import SemlinkError
from semlink.files import atomic_path
from semlink.progress import announce, progress
from semlink_models.channels import AnalogChannel, DigitalChannel
from semlink_models.muon import Muon

CHECKPOINT_INTERVAL_S = 15
WARM_UP_STEPS = 100
VALIDATION_TILES = 1000


@dataclass(frozen=True)
class Stage:
    """A stretch of training, over which the learning rate moves linearly."""

    epochs: float
    learning_rate: tuple[float, float]
    channel: AnalogChannel | DigitalChannel | None = None
    loss: str = "log_mse"
    quantised: bool = True
    trains_encoder: bool = True
    frozen_layers: int = 0  # of the encoder's first ones, while the rest of it trains
    clips_weights: bool = False
    weight_bits: int | None = None  # if fewer than the encoder's own


@dataclass(frozen=True)
class Schedule:
    stages: tuple[Stage, ...]
    batch: int = 64
    optimiser: str = "muon"  # or "adam"
    weight_decay: float = 0.1  # Muon's
    seed: int = 0

    @property
    def epochs(self) -> float:
        return sum(stage.epochs for stage in self.stages)

    def scaled(self, factor: float) -> Schedule:
        return replace(
            self, stages=tuple(replace(s, epochs=s.epochs * factor) for s in self.stages)
        )


@dataclass(frozen=True)
class Examples:
    tiles: NDArray[np.uint8]  # (count, height, width, channels)
    labels: NDArray[np.integer[Any]] | None = None

    def __len__(self) -> int:
        return len(self.tiles)

    def __getitem__(self, rows: Any) -> Examples:
        return Examples(self.tiles[rows], None if self.labels is None else self.labels[rows])


class Task(nn.Module, ABC):
    """What `fit` trains."""

    def begin(self, stage: Stage, sample: Examples) -> None:
        """Get ready for a stage, or for the rest of one."""

    def constrain(self, stage: Stage) -> None:
        """Put the weights back within their bounds, after a step."""

    @abstractmethod
    def loss(self, stage: Stage, batch: Examples) -> Tensor: ...

    @abstractmethod
    def score(self, stage: Stage, batch: Examples) -> str:
        """The quality on held-out examples, in words for the progress report."""

    def tensor(self, batch: Examples) -> Tensor:
        """The tiles as `(count, channels, height, width)` from 0 to 1, stored channels last."""
        device = next(self.parameters()).device
        return torch.tensor(batch.tiles, device=device).permute(0, 3, 1, 2) / 255

    def fast_arithmetic(self, enabled: bool = True) -> torch.autocast:
        """bfloat16 while training, where the processor has it."""
        on_gpu = next(self.parameters()).is_cuda
        if on_gpu:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        enabled = enabled and native and self.training
        return torch.autocast("cuda" if on_gpu else "cpu", torch.bfloat16, enabled)


def fit(
    task: Task,
    schedule: Schedule,
    training: Examples,
    validation: Examples,
    checkpoint: Path | None = None,
) -> None:
    """Train `task` in place, going on from `checkpoint` if it exists. It ends up on the CPU."""
    optimiser, done = _resume(checkpoint, task, schedule)
    batch = min(schedule.batch, len(training))
    steps_per_epoch = len(training) // batch
    plan = list(_plan(schedule.stages, steps_per_epoch))
    report_every = max(steps_per_epoch, len(plan) // 100)
    saved_at, current, order = time.monotonic(), None, None

    with progress("Training", len(plan)) as advance:
        advance(done)
        for step, (stage, rate) in enumerate(plan[done:], done):
            epoch, place = divmod(step, steps_per_epoch)
            if order is None or place == 0:
                order = np.random.default_rng([schedule.seed, epoch]).permutation(len(training))
            if stage is not current:
                task.train().begin(current := stage, training[order[:256]])
            torch.manual_seed(schedule.seed * 1_000_003 + step)
            loss = task.loss(stage, training[order[place * batch :][:batch]])
            if not loss.isfinite():
                raise SemlinkError(f"Training diverged in epoch {epoch + 1}. Try another seed.")
            optimiser.step(loss, rate * min(1, (step + 1) / min(WARM_UP_STEPS, len(plan) / 10)))
            task.constrain(stage)

            done = step + 1
            due = done == len(plan) or time.monotonic() > saved_at + CHECKPOINT_INTERVAL_S
            if checkpoint and due:
                _save(checkpoint, task, optimiser, done)
                saved_at = time.monotonic()
            if done == len(plan) or done % report_every == 0:
                with torch.no_grad():
                    score = task.eval().score(stage, validation[:VALIDATION_TILES])
                task.train()
                epochs = f"{done / steps_per_epoch:.3g} of {len(plan) / steps_per_epoch:.3g}"
                announce(f"Epoch {epochs}: validation {score}")
            advance(1)
    task.cpu().eval().requires_grad_(True)


def _plan(stages: Sequence[Stage], steps_per_epoch: int) -> Iterator[tuple[Stage, float]]:
    for stage in stages:
        steps = max(1, round(stage.epochs * steps_per_epoch))
        for rate in np.linspace(*stage.learning_rate, steps, endpoint=False).tolist():
            yield stage, rate


class _Optimiser:
    """Adam, or Muon for the weight matrices and Adam for the rest, at one learning rate."""

    def __init__(self, task: Task, schedule: Schedule) -> None:
        self.task = task
        muon = schedule.optimiser == "muon"
        by_muon = {p: muon and p.ndim in (2, 4) and len(p) > 1 for p in task.parameters()}
        rest = {"params": [p for p, chosen in by_muon.items() if not chosen]}
        self.parts: list[torch.optim.Optimizer] = [torch.optim.Adam([rest], fused=True)]
        if matrices := [p for p, chosen in by_muon.items() if chosen]:
            self.parts.append(Muon(matrices, schedule.weight_decay))

    def step(self, loss: Tensor, learning_rate: float) -> None:
        self.task.zero_grad()
        loss.backward()
        for part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            with self.task.fast_arithmetic():
                part.step()


def _save(path: Path, task: Task, optimiser: _Optimiser, steps: int) -> None:
    state = {f"task/{name}": value for name, value in task.state_dict().items()}
    for number, part in enumerate(optimiser.parts):
        for index, values in part.state_dict()["state"].items():
            state |= {f"{number}/{index}/{name}": value for name, value in values.items()}
    with atomic_path(path) as scratch:
        np.savez(scratch, steps=steps, **{k: v.cpu().numpy() for k, v in state.items()})


def _resume(path: Path | None, task: Task, schedule: Schedule) -> tuple[_Optimiser, int]:
    """Put the task on its device. Gives the optimiser, and how many steps that has made."""
    state = {}
    if path and path.exists():
        with np.load(path, allow_pickle=False) as arrays:
            state = {tuple(key.split("/")): torch.tensor(arrays[key]) for key in arrays}
        task.load_state_dict({key[1]: value for key, value in state.items() if key[0] == "task"})
    # Only now, since loading makes Brevitas replace its parameters by new ones on the CPU.
    task.to("cuda" if torch.cuda.is_available() else "cpu", memory_format=torch.channels_last)
    optimiser = _Optimiser(task, schedule)
    for number, part in enumerate(optimiser.parts):
        saved = part.state_dict()
        for key, value in state.items():
            if key[0] == str(number):
                # The fused Adam reads its moments in the parameter's own memory order.
                if value.ndim == 4:
                    value = value.contiguous(memory_format=torch.channels_last)
                saved["state"].setdefault(int(key[1]), {})[key[2]] = value
        part.load_state_dict(saved)
    return optimiser, int(state.get(("steps",), 0))
