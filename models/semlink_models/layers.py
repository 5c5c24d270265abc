"""Brevitas layers, set up so that FINN compiles them into RTL for a Zynq-7000.

Weights have 4 bits. A DSP48E1 then does four products a cycle with 4-bit activations, three with
5 to 7 bits, and two with 8.
"""

from __future__ import annotations

from typing import Any

import torch
from brevitas import nn as qnn
from brevitas.inject.enum import RestrictValueType, ScalingImplType
from brevitas.proxy import ActQuantProxyFromInjector, WeightQuantProxyFromInjector
from brevitas.quant import Uint8ActPerTensorFloat
from torch import Tensor, nn

WEIGHTS = {"weight_bit_width": 4, "weight_scaling_per_output_channel": True}


def pixels() -> nn.Module:
    """An encoder's first layer: it declares that values from 0 to 1 are 8-bit pixels."""
    return qnn.QuantIdentity(Uint8ActPerTensorFloat, **_range(learned=False))


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    """A convolution that divides the picture's size by `stride`."""
    return qnn.QuantConv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, **WEIGHTS)


def dense(inputs: int, outputs: int) -> nn.Module:
    return qnn.QuantLinear(inputs, outputs, **WEIGHTS)


def relu(bits: int) -> nn.Module:
    return qnn.QuantReLU(bit_width=bits, **_range(learned=True))


def signed(bits: int) -> nn.Module:
    """A quantiser for values of either sign, such as an analog model's latents."""
    return qnn.QuantIdentity(bit_width=bits, **_range(learned=True))


class DigitalLatents(nn.Module):
    """A digital encoder's last layer: unsigned latents from 0 to 1, which start in the middle."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.quantiser = qnn.QuantReLU(bit_width=bits, **_range(learned=False))

    def forward(self, x: Tensor) -> Tensor:
        return self.quantiser(0.25 * x.float() + 0.5)


class Residual(nn.Module):
    """`x + branch(x)`. One quantiser serves both terms, so that the FPGA adds plain integers."""

    def __init__(self, *branch: nn.Module, bits: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*branch)
        self.quantiser = signed(bits)

    def forward(self, x: Tensor) -> Tensor:
        x = self.quantiser(x)
        return x + self.quantiser(self.branch(x))


def set_quantised(encoder: nn.Module, quantised: bool) -> None:
    """Switch the weights' and the learned activations' quantisers; float training is faster."""
    weights = [m for m in encoder.modules() if isinstance(m, WeightQuantProxyFromInjector)]
    for proxy in [*weights, *_learned_ranges(encoder)]:
        proxy.disable_quant = not quantised


@torch.no_grad()
def fit_ranges(encoder: nn.Module, tiles: Tensor) -> None:
    """Set each learned activation range to suit what the float encoder makes of `tiles`."""
    ranges = _learned_ranges(encoder)
    seen: dict[nn.Module, list[Tensor]] = {proxy: [] for proxy in ranges}
    hooks = [p.register_forward_hook(lambda p, _, y: seen[p].append(y.flatten())) for p in ranges]
    set_quantised(encoder, False)
    encoder(tiles)
    set_quantised(encoder, True)
    for hook, (proxy, log2_range) in zip(hooks, ranges.items(), strict=True):
        hook.remove()
        sizes = torch.cat(seen[proxy]).abs()
        # With few bits, fine steps are worth more than the rare large values that they clip.
        clipped = 4.0 ** -float(proxy.bit_width())
        limit = sizes.topk(1 + int(clipped * len(sizes) / 4)).values[-1]
        log2_range.copy_(limit.clamp(min=1e-3).log2())


def _learned_ranges(encoder: nn.Module) -> dict[nn.Module, nn.Parameter]:
    proxies = (m for m in encoder.modules() if isinstance(m, ActQuantProxyFromInjector))
    return {proxy: parameter for proxy in proxies for parameter in proxy.parameters()}


def _range(*, learned: bool) -> dict[str, Any]:
    return {
        "scaling_impl_type": ScalingImplType.PARAMETER if learned else ScalingImplType.CONST,
        "restrict_scaling_type": RestrictValueType.LOG_FP if learned else RestrictValueType.FP,
        "scaling_init": 4.0 if learned else 1.0,
    }
