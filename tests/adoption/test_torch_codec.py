"""Float PyTorch networks as the codec. These are simple enough for theory to predict them."""

import json
import math
import sys

import numpy as np
import pytest
import torch
from torch import nn

from semlink import Link, SemlinkError, samples, sweep
from semlink_models.torch_codec import torch_codec

TILE = (8, 8, 3)
PICTURE = 64 + samples.photos()[0, 64:128, 64:128] // 2  # so that no noise is clipped
SCRIPT = """
from torch import nn
from semlink_models.torch_codec import torch_codec
from sizes import TILE

class Decoder(nn.Module):
    def forward(self, latents):
        return latents.sigmoid()

def codec():
    return torch_codec(nn.Identity(), Decoder(), TILE, name="own")

def networks():
    return nn.Identity(), Decoder()
"""


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def phase_modulation(amplitude):
    """Each pixel value is the phase of one symbol, and the decoder relies on its amplitude."""
    encoder = Apply(lambda x: amplitude * torch.exp(1j * (x - 0.5)))
    return encoder, Apply(lambda y: (y.imag / amplitude).clamp(-1, 1).asin() + 0.5)


def with_pilot(gain):
    """A pair whose latents vary in power, and whose decoder expects them `gain` times as large."""
    encoder = Apply(lambda x: torch.cat([x / 10, torch.ones_like(x)], 1))
    return encoder, Apply(lambda y: 10 * y[:, :3] / gain)


def through(codec, **channel):
    with Link(codec, **channel) as link:
        return link.send(PICTURE)


@pytest.mark.parametrize("amplitude", [0.1, 1, 3])
def test_an_encoder_that_sets_its_own_power_gets_it_back(amplitude):
    result = through(torch_codec(*phase_modulation(amplitude), TILE), radio="ideal")
    assert np.array_equal(result.received, PICTURE)
    assert result.symbols_per_image == PICTURE.size


def test_the_noise_is_what_theory_says_whatever_the_encoder_s_power():
    codec = torch_codec(*phase_modulation(3), TILE)
    noise = 10**-3 / 2 * np.mean(np.cos(PICTURE / 255 - 0.5) ** -2)
    assert through(codec, snr_db=30).psnr_db == pytest.approx(-10 * math.log10(noise), abs=0.3)


def test_a_decoder_that_expects_another_power_is_refused_until_told():
    encoder, decoder = with_pilot(1)
    assert through(torch_codec(encoder, decoder, TILE), radio="ideal").psnr_db > 40
    louder = Apply(lambda x: 4 * encoder(x))
    with pytest.raises(SemlinkError, match="symbol_power"):
        torch_codec(louder, with_pilot(4)[1], TILE)
    codec = torch_codec(louder, with_pilot(4)[1], TILE, symbol_power=16)
    assert through(codec, radio="ideal").psnr_db > 40


def test_a_decoder_with_two_arguments_is_told_the_snr():
    class Meter(nn.Module):
        def forward(self, latents, snr_db):
            return snr_db[..., None, None].expand_as(latents) / 255

    codec = torch_codec(nn.Identity(), Meter(), TILE, snr_range_db=(0, 20))
    assert [through(codec, snr_db=x).received.max() for x in (7, 30)] == [7, 20]


def test_later_training_leaves_the_codec_alone_and_makes_another():
    encoder, decoder = nn.Conv2d(3, 2, 1), nn.Sequential(nn.Conv2d(2, 3, 1), nn.Dropout())
    first = torch_codec(encoder, decoder, TILE, symbol_power=1)
    before = through(first).received
    assert decoder.training
    nn.init.ones_(decoder[0].bias)
    assert np.array_equal(through(first).received, before)
    assert torch_codec(encoder, decoder, TILE, symbol_power=1).info.digest != first.info.digest


def test_a_sweep_does_not_resume_from_networks_with_other_code():
    first, second = (torch_codec(nn.Identity(), f, TILE) for f in (nn.Sigmoid(), nn.Hardsigmoid()))
    assert first.info.digest[:16] != second.info.digest[:16]


@pytest.mark.parametrize(
    ("encoder", "decoder", "tile", "cause"),
    [
        (nn.Identity(), nn.Identity(), (3, 8, 8), "height, width, channels"),
        (nn.Conv2d(1, 2, 1), nn.Identity(), TILE, "cannot take"),
        (nn.Identity(), nn.Identity(), (3, 3, 1), "pairs"),
        (nn.Identity(), nn.MaxPool2d(2), TILE, r"draws tiles of \(4, 4, 3\)"),
        (Apply(lambda x: (x, x)), nn.Identity(), TILE, "one tensor"),
        (nn.Identity(), Apply(lambda y: 255 * y), TILE, "0 to 1"),
        (Apply(lambda x: x / 0), nn.Identity(), TILE, "NaN"),
    ],
)
def test_a_mistake_is_named(encoder, decoder, tile, cause):
    with pytest.raises(SemlinkError, match=cause):
        torch_codec(encoder, decoder, tile)


def test_it_sweeps_beside_a_baseline_with_its_budget():
    codec = torch_codec(*phase_modulation(1), TILE, name="phase")
    curves = sweep([codec, "qam256"], PICTURE, snr_db=[10, 20], workers=1)
    gain_db = curves.at("phase", 20)["psnr_db"] - curves.at("phase", 10)["psnr_db"]
    assert gain_db == pytest.approx(10, abs=1.5)
    assert curves.at("qam256", 10)["symbols_per_image"] == PICTURE.size


@pytest.fixture
def script(semlink, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "own.py").write_text(SCRIPT)
    (tmp_path / "sizes.py").write_text(f"TILE = {TILE}")
    np.save(tmp_path / "picture.npy", PICTURE)


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_commands_take_a_function_in_a_file(semlink, script, workers):
    options = "picture.npy", "--model", "own.py:codec", "--snr-db", 10, "--json"
    sent = json.loads(semlink("send", *options).stdout)
    (point,) = json.loads(semlink("sweep", *options, "--workers", workers).stdout)["points"]
    assert sent["model"] == "own"
    assert point["psnr_db"] == pytest.approx(sent["psnr_db"], abs=0.1)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("own.py", "own.py:codec"),
        ("other.py:codec", "no file"),
        ("own.py:other", "no function"),
        ("own.py:networks", "not a codec"),
    ],
)
def test_a_wrong_script_gets_one_message(semlink, script, model, cause):
    result = semlink("send", "picture.npy", "--model", model)
    assert result.exit_code == 1 and cause in result.stderr
