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
CHUNK, ONNX_CHUNK = 16, 32
# For fewer tiles than this, loading ONNX Runtime would take longer than it saves.
ONNX_FROM = 32
Inputs = tuple[NDArray[Any], ...]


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
    def function(self) -> Any:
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
        """Run on NumPy, or a large batch on ONNX Runtime where that is installed.

        The two agree exactly for an integer network, and to rounding for any other.
        """
        runner = self._onnx_runner(inputs) if self._tiles(inputs) >= ONNX_FROM else None
        return _in_chunks(runner, inputs, ONNX_CHUNK) if runner else self.on_numpy(*inputs)

    def on_numpy(self, *inputs: NDArray[Any]) -> Values:
        """Run on NumPy alone, as on the board."""
        if self._tiles(inputs) == 0:
            return self._interpret(*(np.zeros((1, *x.shape[1:])) for x in inputs))[:0]
        return _in_chunks(self._interpret, inputs, CHUNK)

    def _tiles(self, inputs: Inputs) -> int:
        if len(inputs) != len(self.inputs) or len({len(x) for x in inputs}) != 1:
            raise SemlinkError(f"The network takes {', '.join(self.inputs)}, with a row per tile.")
        return len(inputs[0])

    def _onnx_runner(self, inputs: Inputs) -> Callable[..., Values] | None:
        key = tuple((x.shape[1:], x.dtype == np.uint8) for x in inputs)
        if key not in self._onnx_runners:
            self._onnx_runners[key] = onnx_runner(self, inputs)
        return self._onnx_runners[key]

    def _interpret(self, *inputs: NDArray[Any]) -> Values:
        values = {n: np.asarray(x, np.float32) for n, x in zip(self.inputs, inputs, strict=True)}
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
    def _onnx_runners(self) -> dict[object, Callable[..., Values] | None]:
        return {}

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


def _in_chunks(run: Callable[..., Values], inputs: Inputs, size: int) -> Values:
    for start in range(0, len(inputs[0]), size):
        part = run(*(x[start : start + size] for x in inputs))
        if start == 0:
            output = np.empty((len(inputs[0]), *part.shape[1:]), np.float32)
        output[start : start + size] = part
    return output
