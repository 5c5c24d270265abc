"""A network as a list of operations, and the interpreter that runs it on NumPy alone."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from semlink.errors import SemlinkError
from semlink.neural.onnx_runtime import onnx_runner
from semlink.neural.operations import OPERATIONS, Values

# Tiles are run this many at a time, which bounds the memory and keeps the work in the caches.
CHUNK = 16
# For fewer tiles than this, loading ONNX Runtime would take longer than it saves.
ONNX_FROM = 32


@dataclass(frozen=True)
class Step:
    """`output = OPERATIONS[op](*inputs, **options, **weights)`."""

    op: str
    inputs: tuple[str, ...]
    output: str
    options: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The options, and the weights as float32 however they were stored."""
        weights = {name: np.array(w, np.float32, order="C") for name, w in self.weights.items()}
        return {**self.options, **weights}

    @cached_property
    def function(self) -> Callable[..., Values]:
        operation = OPERATIONS[self.op]
        if isinstance(operation, type):
            return operation(**self.arguments)
        return partial(operation, **self.arguments)


@dataclass(frozen=True)
class Network:
    """Steps in running order; the last one's output is the network's.

    Values are float32, with the batch first and channels last. An integer network holds whole
    numbers in them, which is exact while its sums stay below 2**24.
    """

    inputs: tuple[str, ...]
    steps: tuple[Step, ...]

    def __post_init__(self) -> None:
        if not self.inputs or not self.steps:
            raise SemlinkError("A network needs an input and at least one step.")
        known = set(self.inputs)
        for step in self.steps:
            if step.op not in OPERATIONS:
                raise SemlinkError(f"This semlink has no operation '{step.op}'. Upgrade semlink.")
            if unknown := set(step.inputs) - known:
                raise SemlinkError(f"Step '{step.output}' reads '{min(unknown)}' before it exists.")
            known.add(step.output)

    def __call__(self, *inputs: NDArray[Any]) -> Values:
        """Run on NumPy, or a large batch of a float network on ONNX Runtime if that is installed."""
        large = len(inputs[0]) >= ONNX_FROM
        return self._in_chunks((large and self._onnx) or self._interpret, inputs)

    def on_numpy(self, *inputs: NDArray[Any]) -> Values:
        """Run on NumPy alone, as on the board."""
        return self._in_chunks(self._interpret, inputs)

    def _in_chunks(self, run: Callable[..., Values], inputs: tuple[NDArray[Any], ...]) -> Values:
        if len(inputs) != len(self.inputs) or len({len(x) for x in inputs}) != 1:
            raise SemlinkError(f"The network takes {', '.join(self.inputs)}, with a row per tile.")
        count = len(inputs[0])
        if count == 0:
            return self._interpret(*(np.zeros((1, *x.shape[1:]), np.float32) for x in inputs))[:0]
        for start in range(0, count, CHUNK):
            part = run(*(np.asarray(x[start : start + CHUNK], np.float32) for x in inputs))
            if start == 0:
                output = np.empty((count, *part.shape[1:]), np.float32)
            output[start : start + CHUNK] = part
        return output

    def _interpret(self, *inputs: Values) -> Values:
        values = dict(zip(self.inputs, inputs, strict=True))
        for step, spent in zip(self.steps, self._spent, strict=True):
            arguments = [values[name] for name in step.inputs]
            for name in spent:
                del values[name]
            try:
                values[step.output] = step.function(*arguments)
            except (ValueError, TypeError, IndexError) as error:
                shapes = " and ".join(str(x.shape) for x in arguments)
                message = f"Step '{step.output}' ({step.op}) cannot run on {shapes}: {error}"
                raise SemlinkError(message) from error
        return values[self.steps[-1].output]

    @cached_property
    def _spent(self) -> list[set[str]]:
        """For each step, the values that it is the last to read."""
        last = {name: i for i, step in enumerate(self.steps) for name in step.inputs}
        return [{n for n in step.inputs if last[n] == i} for i, step in enumerate(self.steps)]

    @cached_property
    def _onnx(self) -> Callable[..., Values] | None:
        return onnx_runner(self)

    def save(self, path: Path) -> None:
        """Write one `.npz` file: the steps as JSON, and each weight as `<step>.<name>`."""
        steps = [
            {"op": s.op, "inputs": s.inputs, "output": s.output, "options": dict(s.options)}
            for s in self.steps
        ]
        arrays: dict[str, Any] = {
            f"{i}.{name}": w for i, s in enumerate(self.steps) for name, w in s.weights.items()
        }
        graph = json.dumps({"inputs": self.inputs, "steps": steps})
        np.savez_compressed(path, graph=np.frombuffer(graph.encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> Network:
        try:
            with np.load(path, allow_pickle=False) as arrays:
                graph = json.loads(arrays["graph"].tobytes())
                steps = tuple(
                    Step(
                        step["op"],
                        tuple(step["inputs"]),
                        step["output"],
                        step["options"],
                        {k.partition(".")[2]: arrays[k] for k in arrays if k.startswith(f"{i}.")},
                    )
                    for i, step in enumerate(graph["steps"])
                )
            return cls(tuple(graph["inputs"]), steps)
        except (ValueError, KeyError, TypeError, EOFError, BadZipFile, zlib.error) as error:
            raise SemlinkError(f"{path} is damaged, or is not a network: {error}") from error
