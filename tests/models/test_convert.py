"""PyTorch is the reference for the converter, for every operation and for both ways to run them."""

import numpy as np
import pytest
import torch
from torch import nn

from semlink.errors import SemlinkError
from semlink.neural.network import ONNX_FROM
from semlink_models.convert import to_network
from semlink_models.lowering import channels_last


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def arithmetic(x):
    a, b = x.chunk(2, 1)
    a = 2 * a
    a += b[:, :1]
    norm = (b.square().sum(1, keepdim=True) + 1).sqrt()
    return torch.cat([1 - a, b / norm, -b.pow(3), a - b.mean((2, 3))[:, :, None, None]], 1) / 3


MODULES = {
    "convolutions": lambda: nn.Sequential(
        *(nn.Conv2d(4, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.PReLU(6)),
        *(nn.ConvTranspose2d(6, 8, 5, 2, 2, output_padding=1), nn.GroupNorm(2, 8), nn.GELU()),
        *(nn.Conv2d(8, 8, 3, padding="same", groups=8), nn.LeakyReLU(inplace=True)),
        *(nn.PixelShuffle(2), nn.Dropout(), nn.Tanh()),
    ),
    "classifier": lambda: nn.Sequential(
        *(nn.Upsample(scale_factor=3), nn.Conv2d(4, 5, 2, bias=False), nn.MaxPool2d(2), nn.ReLU6()),
        *(nn.AvgPool2d(2), nn.SiLU(), nn.Flatten(), nn.Linear(80, 7), nn.Softmax(1)),
    ),
    "transformer": lambda: nn.Sequential(
        Function(lambda x: x.flatten(2).transpose(1, 2)),
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        Function(lambda x: x.movedim(2, 1).view(x.size(0), 4, 6, 6)),
        *(nn.AdaptiveAvgPool2d(1), nn.Sigmoid()),
    ),
    "arithmetic": lambda: Function(arithmetic),
    "nothing": nn.Identity,
}


@pytest.mark.parametrize("name", MODULES)
def test_numpy_and_onnx_runtime_equal_pytorch(name):
    torch.manual_seed(0)
    module, x = MODULES[name](), 2 * torch.randn(ONNX_FROM + 3, 4, 6, 6)
    module(x)  # gives the batch norm some statistics
    network = to_network(module, {"x": (4, 6, 6)})
    y = module(x).detach()
    expected, x = y.permute(channels_last(y.ndim)).numpy(), x.movedim(1, -1).numpy()
    np.testing.assert_allclose(network.on_numpy(x), expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(network(x), expected, rtol=1e-4, atol=1e-5)


def test_every_layer_at_fault_is_named_with_a_way_round():
    module = nn.Sequential(
        *(nn.Conv2d(4, 4, 3, dilation=2), nn.ReLU(), nn.Upsample(scale_factor=2, mode="bicubic")),
        *(nn.Mish(), nn.MaxPool2d(3, 1), Function(lambda x: x - x.mean(0))),
    )
    with pytest.raises(SemlinkError) as refusal:
        to_network(module, {"x": (4, 8, 8)})
    lines = str(refusal.value).splitlines()
    assert [line.split()[0] for line in lines] == ["0", "2", "3", "4", "5"]
    assert "dilation" in lines[0] and "nearest" in lines[1] and "Mish" in lines[2]


def test_a_wrong_input_shape_is_reported():
    with pytest.raises(SemlinkError, match="cannot trace"):
        to_network(nn.Linear(5, 2), {"x": (4,)})


def test_a_conversion_that_differs_is_refused():
    def through_a_view(x):
        y = x + 1
        y[:, :2].mul_(3)
        return y

    with pytest.raises(SemlinkError, match="differs"):
        to_network(Function(through_a_view), {"x": (4,)})
