"""The Muon optimiser of Jordan et al., for kernels as well as matrices.

PyTorch's own always multiplies in bfloat16. On a processor without that type, it takes as long as
the forward and backward passes together. This one follows autocast.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.95
ADAM_RMS = 0.2  # of a typical step, which Muon matches so that one learning rate suits both
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each step made orthogonal."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, lr: float = 0.0) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for weight in (w for w in group["params"] if w.grad is not None):
                if not (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                momentum = state["momentum"].lerp_(weight.grad, 1 - MOMENTUM)
                ahead = weight.grad.lerp(momentum, MOMENTUM).movedim(1, -1)
                step = _orthogonal(ahead.flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = group["lr"] * ADAM_RMS * max(step.shape) ** 0.5
                weight.sub_(step.reshape(ahead.shape).movedim(-1, 1), alpha=rate)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring each singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        higher = gram.addmm(gram, gram, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(higher, matrix, beta=linear)
    return matrix
