"""A bundle's weights back into PyTorch networks, so that training can go on from them."""

from __future__ import annotations

from itertools import permutations
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from semlink.bundle import Bundle
from semlink_models.layers import learned_ranges, trace_quantisers

_TO_TORCH_AXES = {"conv": (3, 2, 0, 1), "dense": (1, 0)}


@torch.no_grad()
def restore_encoder(encoder: nn.Module, bundle: Bundle) -> None:
    """The QONNX file holds the unrounded weights."""
    graph = onnx.load(bundle.qonnx).graph
    arrays = {array.name: onnx.numpy_helper.to_array(array) for array in graph.initializer}
    quantised = {node.output[0]: node for node in graph.node if node.op_type == "Quant"}

    products = (node for node in graph.node if node.op_type in ("Conv", "Gemm"))
    layers = (m for m in encoder.modules() if isinstance(m, nn.Conv2d | nn.Linear))
    for layer, node in zip(layers, products, strict=True):
        _copy(layer.weight, arrays[quantised[node.input[1]].input[0]])
        # The exporter leaves out a bias that is all zeros.
        _copy(layer.bias, arrays[node.input[2]] if node.input[2:] else np.zeros(len(layer.bias)))

    ranges = learned_ranges(encoder)
    activations = (node for node in quantised.values() if node.input[0] not in arrays)
    quantisers, _ = trace_quantisers(encoder, bundle.manifest.tile_shape)
    for quantiser, node in zip(quantisers, activations, strict=True):
        if quantiser in ranges:
            step, bits = arrays[node.input[1]].item(), arrays[node.input[3]].item()
            steps = 2 ** (bits - 1) if quantiser.is_signed else 2**bits - 1
            ranges[quantiser].fill_(np.log2(step * steps))


@torch.no_grad()
def restore_decoder(decoder: nn.Module, bundle: Bundle) -> None:
    """Each step is named after the parameter that it holds."""
    parameters = dict(decoder.named_parameters(prefix="decoder"))
    for step in bundle.decoder.steps:
        if (name := step.output.partition(":")[0]) in parameters:
            weight, *bias = step.weights.values()
            if step.op in _TO_TORCH_AXES:
                weight = weight.transpose(_TO_TORCH_AXES[step.op])
            elif sorted(weight.shape) == sorted(shape := parameters[name].shape):
                # A constant, such as a table of positions, lies as the value that it is added to.
                orders = map(weight.transpose, permutations(range(weight.ndim)))
                weight = next(turned for turned in orders if turned.shape == shape)
            _copy(parameters[name], weight)
            if bias:
                _copy(parameters[name.replace("weight", "bias")], bias[0])


def _copy(parameter: Tensor, array: NDArray[Any]) -> None:
    """A layer with more or fewer latents takes over those that both have."""
    if parameter.numel() == array.size:
        array = array.reshape(parameter.shape)
    shared = tuple(slice(min(sizes)) for sizes in zip(parameter.shape, array.shape, strict=True))
    parameter[shared] = torch.tensor(array[shared])
