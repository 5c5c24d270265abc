"""Brevitas layers, set up so that FINN compiles them into RTL for a Zynq-7000.

With 4-bit weights, a DSP48E1 does four products a cycle on 4-bit activations, three on 5 to 7 bits,
and two on 8. With 8-bit weights it does two.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from brevitas import nn as qnn
from brevitas.core.bit_width import BitWidthConst
from brevitas.inject.enum import RestrictValueType, ScalingImplType
from brevitas.proxy import ActQuantProxyFromInjector, WeightQuantProxyFromInjector
from brevitas.quant import Uint8ActPerTensorFloat
from torch import Tensor, nn


def pixels() -> nn.Module:
    """An encoder's first layer: it declares that values from 0 to 1 are 8-bit pixels."""
    return qnn.QuantIdentity(Uint8ActPerTensorFloat, **_range(learned=False))


def conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, *, bits: int = 4
) -> nn.Module:
    """A convolution that divides the picture's size by `stride`."""
    return qnn.QuantConv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, **_weights(bits))


def dense(inputs: int, outputs: int, *, bits: int = 4) -> nn.Module:
    return qnn.QuantLinear(inputs, outputs, **_weights(bits))


@torch.no_grad()
def balanced(layer: nn.Module) -> nn.Module:
    """Start a layer of a long chain with filters that keep a signal's size and ignore its mean."""
    weight = nn.init.kaiming_uniform_(layer.weight)
    weight -= weight.mean(tuple(range(1, weight.ndim)), keepdim=True)
    layer.bias.fill_(0.02)
    return layer


class _LearnedReLU(qnn.QuantReLU):
    """This and the next are told from stock layers by their class, for `fit_ranges`."""


class _LearnedIdentity(qnn.QuantIdentity):
    pass


def relu(bits: int) -> nn.Module:
    return _LearnedReLU(bit_width=bits, **_range(learned=True))


def signed(bits: int) -> nn.Module:
    """A quantiser for values of either sign, such as an analog model's latents."""
    return _LearnedIdentity(bit_width=bits, **_range(learned=True))


class DigitalLatents(nn.Module):
    """A digital encoder's last layer: unsigned latents from 0 to 1, which start in the middle.

    Lower the `gain` if they run to an end early in training, since there they stop learning.
    """

    def __init__(self, bits: int, gain: float = 0.25) -> None:
        super().__init__()
        self.gain = gain
        self.quantiser = qnn.QuantReLU(bit_width=bits, **_range(learned=False))

    def forward(self, x: Tensor) -> Tensor:
        return self.quantiser(self.gain * x.float() + 0.5)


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
    for proxy in [*_weight_quantisers(encoder), *learned_ranges(encoder)]:
        proxy.disable_quant = not quantised


def limit_weight_bits(encoder: nn.Module, bits: int | None) -> None:
    """Round the weights to at most `bits`, or with None to the width that each was built with."""
    for proxy in _weight_quantisers(encoder):
        own = proxy.quant_injector.bit_width
        for width in (m for m in proxy.modules() if isinstance(m, BitWidthConst)):
            width().fill_(min(own, bits or own))


def _weight_quantisers(encoder: nn.Module) -> list[nn.Module]:
    return [m for m in encoder.modules() if isinstance(m, WeightQuantProxyFromInjector)]


def freeze(encoder: nn.Module, layers: float) -> None:
    """Hold the first `layers` convolutions or dense layers still, with their activations."""
    passed = 0
    for module in encoder.modules():
        passed += _multiplies(module)
        for parameter in module.parameters(recurse=False):
            parameter.requires_grad_(passed > layers or layers == 0)


def _multiplies(layer: nn.Module) -> bool:
    return isinstance(layer, nn.Conv2d | nn.Linear)


@torch.no_grad()
def clip_weights(encoder: nn.Module) -> None:
    """Hold each wide filter within 2.3 times its RMS, as its largest weight sets its step size.

    That more than halves the rounding noise of 4-bit weights.
    """
    for layer in encoder.modules():
        if _multiplies(layer) and layer.weight.requires_grad and layer.weight[0].numel() > 150:
            axes = tuple(range(1, layer.weight.ndim))
            limit = 2.3 * layer.weight.square().mean(axes, keepdim=True).sqrt()
            layer.weight.clamp_(-limit, limit)


@torch.no_grad()
def fit_ranges(encoder: nn.Module, tiles: Tensor) -> None:
    """Set each learned activation range to suit what the float encoder makes of `tiles`."""
    ranges = learned_ranges(encoder)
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


def learned_ranges(encoder: nn.Module) -> dict[nn.Module, nn.Parameter]:
    """The quantisers of `relu` and `signed` layers, each with the log2 of its range."""
    layers = (m for m in encoder.modules() if isinstance(m, _LearnedReLU | _LearnedIdentity))
    return {layer.act_quant: next(layer.parameters()) for layer in layers}


@torch.no_grad()
def avoid_ties(encoder: nn.Module, tile_shape: tuple[int, int, int]) -> None:
    """Nudge each filter so that no integer sum falls on a rounding boundary of its activation.

    Brevitas's float32 and the FPGA's integers then round alike. Otherwise one tie that goes the
    other way spreads through the later layers. A filter's gain moves by at most 0.2%, and its
    integer weights stay. Call it once training is over.
    """
    met, _ = _trace(encoder, tile_shape, lambda m: _quantises(m) or _multiplies(m))
    ranges = learned_ranges(encoder)
    for before, layer, after in zip(met, met[1:], met[2:], strict=False):
        if not (_quantises(before) and _multiplies(layer) and after in ranges):
            continue
        # Everything is in steps of the activation. Its boundaries are the half-integers.
        step = after.scale().double()
        per_count = before.scale() * layer.quant_weight().scale.flatten().double() / step
        # With a count worth a whole number of cells, and a step too, all sums lie on one grid.
        cells_per_count = (256 * per_count).ceil()
        cells_per_step = (cells_per_count / per_count).round()
        gain = cells_per_count / cells_per_step / per_count
        layer.weight *= gain.view(-1, *[1] * (layer.weight.ndim - 1))
        cell = ((layer.bias * gain / step - 0.5) * cells_per_step).floor()
        layer.bias.copy_(((cell + 0.5) / cells_per_step + 0.5) * step)


def trace_quantisers(
    encoder: nn.Module, tile_shape: tuple[int, int, int]
) -> tuple[list[nn.Module], Tensor]:
    """The activation quantisers in the order that a tile meets them, and a blank tile's latents."""
    return _trace(encoder, tile_shape, _quantises)


def _quantises(layer: nn.Module) -> bool:
    return isinstance(layer, ActQuantProxyFromInjector) and layer.is_quant_enabled


@torch.no_grad()
def _trace(
    encoder: nn.Module, tile_shape: tuple[int, int, int], wanted: Callable[[nn.Module], bool]
) -> tuple[list[nn.Module], Tensor]:
    for proxy in (m for m in encoder.modules() if isinstance(m, ActQuantProxyFromInjector)):
        proxy._cached_act = None  # or `scale()` would answer as at the last export, before training
    met: list[nn.Module] = []
    watched = filter(wanted, encoder.modules())
    hooks = [layer.register_forward_hook(lambda m, *_: met.append(m)) for layer in watched]
    try:
        return met, encoder.eval()(torch.zeros(1, *tile_shape).movedim(-1, 1))[0]
    finally:
        for hook in hooks:
            hook.remove()


def _weights(bits: int) -> dict[str, Any]:
    return {"weight_bit_width": bits, "weight_scaling_per_output_channel": True}


def _range(*, learned: bool) -> dict[str, Any]:
    return {
        "scaling_impl_type": ScalingImplType.PARAMETER if learned else ScalingImplType.CONST,
        "restrict_scaling_type": RestrictValueType.LOG_FP if learned else RestrictValueType.FP,
        "scaling_init": 4.0 if learned else 1.0,
    }
