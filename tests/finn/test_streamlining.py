import numpy as np
import pytest
import torch
from qonnx.core.onnx_exec import execute_onnx
from torch import nn

from encoder_cases import DRAWN, Projection, as_input, enlivened, every_layer, export, tiles
from semlink_hw.finn import check, streamlining
from semlink_hw.finn.encoder import Encoder
from semlink_models.layers import conv, pixels, relu, signed


def pool_before_a_fork():
    layers = [conv(3, 4), signed(6), nn.MaxPool2d(2), Projection(4, 6, bits=8), relu(7)]
    return nn.Sequential(pixels(), *layers), (10, 12, 3)


def channels_last(latents):
    return (latents.transpose(0, 2, 3, 1) if latents.ndim == 4 else latents).reshape(
        len(latents), -1
    )


@pytest.mark.parametrize(
    "case",
    [
        every_layer,
        pool_before_a_fork,
        *(pytest.param(case, marks=pytest.mark.slow) for case in DRAWN),
    ],
)
def test_the_reference_equals_finn_and_agrees_with_brevitas(case, tmp_path):
    model, tile_shape = enlivened(case)
    encoder = Encoder.read(export(model, tile_shape, tmp_path / "encoder.onnx"))
    pictures = tiles(200, tile_shape)
    latents = encoder.network(pictures)
    assert len(np.unique(latents, axis=0)) > 2

    graph = encoder.graph.graph
    for picture, ours in zip(pictures[:4], latents, strict=False):
        x = picture[None].transpose(0, 3, 1, 2).astype(np.float32)
        finns = execute_onnx(encoder.graph, {graph.input[0].name: x})[graph.output[0].name]
        np.testing.assert_array_equal(ours, channels_last(finns)[0])

    scale = [layer for layer in model if hasattr(layer, "act_quant")][-1].act_quant.scale()
    with torch.no_grad():
        brevitas = channels_last((model(as_input(pictures)) / scale).round().numpy())
    assert np.mean(brevitas != latents) <= 0.001


def test_a_wrong_rewrite_is_caught(tmp_path, monkeypatch):
    class Negated(streamlining.RoundAndClipThresholds):
        def apply(self, model):
            weight = model.get_nodes_by_op_type("MatMul")[-1].input[1]
            model.set_initializer(weight, -model.get_initializer(weight))
            return model, False

    monkeypatch.setattr(streamlining, "RoundAndClipThresholds", Negated)
    [reason] = check(export(*enlivened(every_layer), tmp_path / "encoder.onnx"))
    assert "does not give the exported encoder's latents" in reason
