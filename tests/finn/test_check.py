import pytest
from brevitas import nn as qnn
from torch import nn

from encoder_cases import export
from semlink.errors import SemlinkError
from semlink_hw.finn import check, streamline
from semlink_models.layers import conv, dense, pixels, relu, signed


class Apply(nn.Module):
    """`function(x, *parts)` as a layer."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


def exported(layers, folder, tile_shape=(8, 8, 4)):
    return export(nn.Sequential(*layers), tile_shape, folder / "encoder.onnx")


FAULTS = {
    "use QuantConv2d or QuantLinear": lambda: [nn.Conv2d(4, 4, 3), relu(4)],
    "use groups=1": lambda: [qnn.QuantConv2d(4, 4, 3, groups=4), relu(4)],
    "in place of dilation": lambda: [qnn.QuantConv2d(4, 4, 3, dilation=2), relu(4)],
    "use a square kernel": lambda: [qnn.QuantConv2d(4, 4, (1, 3)), relu(4)],
    "as large as the stride": lambda: [conv(4, 4, 1, stride=4), relu(4)],
    "narrow range": lambda: [qnn.QuantConv2d(4, 4, 3, weight_narrow_range=False), relu(4)],
    "weights 2 to 8 bits": lambda: [qnn.QuantConv2d(4, 4, 3, weight_bit_width=12), relu(4)],
    "activation 2 to 8 bits": lambda: [conv(4, 4), signed(12)],
    "right before it": lambda: [conv(4, 4), conv(4, 4), relu(4)],
    "which gives the latents": lambda: [conv(4, 4)],
    "use MaxPool2d, or": lambda: [conv(4, 4), nn.AvgPool2d(2), relu(4)],
    "with no other option": lambda: [conv(4, 4), relu(4), nn.MaxPool2d(3, 2)],
    "pool after the quantised": lambda: [conv(4, 4), nn.MaxPool2d(2), relu(4)],
    "one and the same": lambda: [
        Apply(lambda x, f, q: x + q(f(x)), conv(4, 4), signed(4)),
        relu(4),
    ],
    "can only be added": lambda: [conv(4, 4), Apply(lambda x: x * x), relu(4)],
    "channels last": lambda: [conv(4, 4), relu(4), nn.Flatten()],
    "rearranged": lambda: [Apply(lambda x: x.transpose(2, 3)), conv(4, 4), relu(4)],
    "has no layer": list,
}


@pytest.mark.parametrize("remedy", FAULTS)
def test_each_fault_gets_its_own_remedy(remedy, tmp_path):
    [reason] = check(exported([pixels(), *FAULTS[remedy]()], tmp_path))
    assert remedy in reason


def test_every_faulty_layer_is_named_at_once(tmp_path):
    layers = [signed(8), conv(4, 4), nn.PReLU(), relu(4), nn.Conv2d(4, 4, 1), relu(4)]
    qonnx = exported(layers, tmp_path)
    places = [reason.partition(":")[0] for reason in check(qonnx)]
    assert places == ["PRelu '/2/PRelu'", "Conv '/4/Conv'", "The input"]
    with pytest.raises(SemlinkError, match=r"(?s)PRelu.*Conv.*1/255"):
        streamline(qonnx)


def test_sums_that_float32_would_round_are_refused(tmp_path):
    wide = qnn.QuantLinear(1024, 2, weight_bit_width=8)
    nn.init.ones_(wide.weight)
    [reason] = check(exported([pixels(), nn.Flatten(), wide, relu(4)], tmp_path, (16, 16, 4)))
    assert "dense0 could pass 2**24" in reason


def test_a_sound_encoder_passes(tmp_path):
    flat = Apply(lambda x: x.permute(0, 2, 3, 1).flatten(1))
    assert check(exported([pixels(), conv(4, 4), relu(4), flat], tmp_path)) == []
    assert check(exported([pixels(), flat, dense(256, 2), relu(4)], tmp_path)) == []


@pytest.mark.parametrize("content", [None, b"", b"not a model"])
def test_an_unreadable_file_is_named(content, tmp_path):
    if content is not None:
        (tmp_path / "encoder.onnx").write_bytes(content)
    with pytest.raises(SemlinkError, match=r"encoder\.onnx is not a readable"):
        check(tmp_path / "encoder.onnx")
