"""A network as a list of operations, and the interpreter that runs it on NumPy alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semlink.neural.operations import OPERATIONS


@dataclass(frozen=True)
class Step:
    """`output = OPERATIONS[op](*inputs, **options, **weights)`."""

    op: str
    inputs: tuple[str, ...]
    output: str
    options: Mapping[str, Any] = field(default_factory=dict)
    weights: Mapping[str, NDArray[Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Network:
    """Steps in running order; the last one's output is the network's.

    Values are float32, with the batch first and channels last. An integer network holds whole
    numbers in them, which is exact while its sums stay below 2**24.
    """

    inputs: tuple[str, ...]
    steps: tuple[Step, ...]

    def __call__(self, *inputs: NDArray[Any]) -> NDArray[np.float32]:
        values = {n: np.asarray(x, np.float32) for n, x in zip(self.inputs, inputs, strict=True)}
        for step in self.steps:
            arguments = (values[name] for name in step.inputs)
            values[step.output] = OPERATIONS[step.op](*arguments, **step.options, **step.weights)
        return values[self.steps[-1].output]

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
