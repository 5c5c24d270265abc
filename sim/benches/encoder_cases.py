"""Untrained encoders of many shapes, and the way from one to a bundle and to its bench."""

import random
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from torch import nn

from semlink.bundle import ENCODER, QONNX, Bundle, Manifest
from semlink.fpga.parameters import parameter_writes
from semlink_hw.finn import encoder_rtl, fold, streamline
from semlink_models.layers import Residual, conv, dense, fit_ranges, pixels, relu, signed
from simulator import simulate

BENCH = Path(__file__).with_name("encoder_bench.py")


class Projection(nn.Module):
    """A residual block that halves the size, with a convolution on its shortcut."""

    def __init__(self, inputs, outputs, bits):
        super().__init__()
        self.branch = nn.Sequential(conv(inputs, outputs, stride=2), relu(bits))
        self.branch.extend([conv(outputs, outputs)])
        self.shortcut, self.quantiser = conv(inputs, outputs, 1, stride=2), signed(bits)

    def forward(self, x):
        return self.quantiser(self.branch(x)) + self.quantiser(self.shortcut(x))


def every_layer():
    """Small, with each kind of layer, and a pool that drops a row."""
    layers = [conv(2, 4), nn.BatchNorm2d(4), relu(4), nn.MaxPool2d(2)]
    layers += [Residual(conv(4, 4), bits=3), relu(3), nn.Flatten(), dense(48, 6), signed(5)]
    return nn.Sequential(pixels(), *layers), (9, 6, 2)


def widest_weights():
    """8-bit weights on 8-bit and 7-bit inputs, which leave a DSP slice room for two products."""
    layers = [conv(2, 4, bits=8), relu(7), conv(4, 4, bits=8), signed(8)]
    return nn.Sequential(pixels(), *layers), (4, 4, 2)


def odd_windows():
    """Gaps between kernels, even kernels, and maps down to one column and one pixel."""
    model = nn.Sequential(pixels())
    for channels, *window in [(1, 2, 3), (2, 1, 1, 1), (2, 4, 2, 1), (2, 2, 1), (2, 3, 1, 1)]:
        model.extend([qnn.QuantConv2d(channels, 2, *window), signed(6)])
    return model.extend([qnn.QuantConv2d(2, 4, 3, 2, 1), signed(6)]), (14, 10, 1)


def drawn(seed):
    """A shape drawn at random from all that the flow accepts."""
    draw = random.Random(seed)
    shape = (draw.randint(12, 24), draw.randint(12, 24), draw.choice([1, 3]))
    model = nn.Sequential(pixels())
    for _ in range(draw.randint(2, 4)):
        _, channels, *size = _output(model, shape).shape
        outputs, bits = draw.choice([4, 6, 8, 12, 16]), draw.randint(2, 8)
        kernel, roomy = draw.randint(1, min(5, *size)), min(size) > 4
        stride, padding = draw.randint(1, 2 if roomy else 1), draw.randint(0, kernel // 2)
        weights = {"weight_bit_width": draw.randint(2, 8)}
        plain = qnn.QuantConv2d(channels, outputs, kernel, stride, padding, **weights)
        branch = conv(channels, outputs), relu(bits), conv(outputs, channels)
        blocks = [
            [plain, relu(bits)],
            [plain, signed(bits), nn.MaxPool2d(2 if min(size) > 8 else 1)],
            [Residual(*branch, bits=bits), relu(bits)],
            [Projection(channels, outputs, bits), relu(bits)],
        ]
        model.extend(draw.choices(blocks, [3, 2, 1, roomy])[0])
    if draw.random() < 0.5:
        model.extend([nn.Flatten(), dense(_output(model, shape).numel(), 12), signed(6)])
    return model, shape


# Seed 7's untrained latents are the same for every picture, so it could show nothing.
DRAWN = [partial(drawn, seed) for seed in range(12) if seed != 7]


def _output(model, tile_shape):
    height, width, channels = tile_shape
    return model.eval()(torch.zeros(1, channels, height, width))


def tiles(count, tile_shape, seed=0):
    """Noise of many contrasts. The first is black and the second white."""
    rng = np.random.default_rng(seed)
    stack = rng.integers(256, size=(count, *tile_shape)) * rng.random((count, 1, 1, 1))
    stack[0], stack[1] = 0, 255
    return stack.astype(np.uint8)


def as_input(stack):
    return torch.from_numpy(stack).permute(0, 3, 1, 2) / 255


def export(model, tile_shape, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The older exporter takes a tenth of a second, where the default takes several.
        export_qonnx(model.eval(), as_input(tiles(2, tile_shape)[:1]), str(path), dynamo=False)
    return path


def enlivened(case, seed=0):
    """The encoder that `case()` makes, with seeded weights and ranges that its values fill."""
    torch.manual_seed(seed)
    model, tile_shape = case()
    for norm in (module for module in model.modules() if isinstance(module, nn.BatchNorm2d)):
        nn.init.normal_(norm.weight)  # a negative gain turns a channel's weights round
    fit_ranges(model.eval(), as_input(tiles(16, tile_shape)))
    return model, tile_shape


def encoder_bundle(case, folder, *, seed=0, **targets):
    """A bundle that holds only an encoder. `targets` are those of `fold`."""
    model, tile_shape = enlivened(case, seed)
    folder.mkdir(parents=True, exist_ok=True)
    qonnx = export(model, tile_shape, folder / QONNX)
    streamline(qonnx).save(folder / ENCODER)
    manifest = Manifest("test", tile_shape, 2, 8, None, fold(qonnx, **targets), snr_range_db=(0, 1))
    return Bundle(folder, manifest, {})


def run_bench(bundles, folder, *, count=8, sources=None, **options):
    """Compare the first bundle's RTL with each bundle's reference, on `count` tiles."""
    pictures = tiles(count, bundles[0].manifest.tile_shape)
    writes = np.array([parameter_writes(bundle) for bundle in bundles])
    latents = np.array([bundle.encoder(pictures) for bundle in bundles])
    assert len(np.unique(latents[0], axis=0)) > 2, "the latents hardly depend on the picture"
    cycles = bundles[0].manifest.folding["estimate"]["cycles"]
    np.savez(folder / "case.npz", tiles=pictures, writes=writes, latents=latents, cycles=cycles)
    rtl = encoder_rtl(bundles[0])
    simulate(rtl.top, sources or rtl.sources, BENCH, folder, **options)
