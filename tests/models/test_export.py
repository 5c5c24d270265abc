"""A user's own networks, in stock Brevitas layers and in a shape that does not ship."""

import numpy as np
import pytest
import torch
from brevitas import nn as qnn
from torch import nn

from semlink import Link, samples
from semlink_models import layers
from semlink_models.export import check, make_bundle

TILE = (16, 16, 3)


def test_own_networks_become_a_bundle_that_draws_what_pytorch_draws(tmp_path):
    torch.manual_seed(0)
    encoder = nn.Sequential(
        layers.pixels(),
        *(qnn.QuantConv2d(3, 4, 4, 2, 1, weight_bit_width=5), qnn.QuantReLU(bit_width=4)),
        *(qnn.QuantConv2d(4, 2, 4, 2, 1, weight_bit_width=5), qnn.QuantReLU(bit_width=3)),
    )
    decoder = nn.Sequential(nn.ConvTranspose2d(2, 3, 4, 4), nn.Sigmoid())
    tiles = np.reshape(samples.photos(), (-1, 256, 256, 3))[:, 100:116, 100:116]
    pixels = torch.tensor(tiles).movedim(-1, 1) / 255
    assert not check(encoder, decoder, TILE)
    encoder(pixels)  # stock quantisers learn their range from what they see
    expected = 255 * decoder(encoder.eval()(pixels)).movedim(1, -1).detach().numpy()

    bundle = make_bundle(tmp_path / "own", encoder, decoder, TILE)
    assert (bundle.name, bundle.manifest.latents, bundle.manifest.latent_bits) == ("own", 32, 3)
    assert b".py" not in bundle.qonnx.read_bytes()
    with Link(tmp_path / "own", radio="ideal") as link:
        assert abs(link.send(tiles).received - expected).max() < 0.51

    def interrupt(draft):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        make_bundle(tmp_path / "unmeasured", encoder, decoder, TILE, measure=interrupt)
    assert not any((tmp_path / "unmeasured").iterdir())


def test_the_check_names_the_faults_of_both_networks():
    encoder = nn.Sequential(layers.pixels(), layers.conv(3, 2), nn.Tanh(), layers.signed(8))
    problems = check(encoder, nn.Sequential(nn.Conv2d(2, 3, 1), nn.Mish()), TILE)
    assert [line.split(":")[0] for line in problems] == ["encoder.2 (Tanh)", "decoder.1 (Mish)"]
    assert all(layer.training for layer in encoder) and encoder[-1].act_quant.training
    assert "quantisers" in check(nn.Conv2d(3, 2, 1), nn.Conv2d(2, 3, 1), TILE)[0]


def test_the_check_foresees_what_fits_no_frame():
    encoder = nn.Sequential(layers.pixels(), layers.conv(3, 2), layers.DigitalLatents(8))
    (problem,) = check(encoder, nn.Conv2d(2, 3, 1), TILE)
    assert "4096 bits" in problem


def test_avoiding_ties_keeps_every_sum_off_a_rounding_boundary():
    torch.manual_seed(0)
    encoder = nn.Sequential(
        layers.pixels(),
        *(layers.conv(3, 8, bits=8), layers.relu(7)),
        *(layers.conv(8, 4, bits=3), layers.signed(8)),
    )
    tiles = torch.rand(64, 3, 16, 16)
    layers.fit_ranges(encoder, tiles)

    def margins_in_steps():
        for end in (2, 4):
            sums = encoder[:end](tiles) / encoder[end].act_quant.scale()
            yield (sums % 1 - 0.5).abs().min().item()

    latents, weights = encoder.eval()(tiles), encoder[1].quant_weight().int()
    assert max(margins_in_steps()) < 1e-4
    layers.avoid_ties(encoder, TILE)
    assert min(margins_in_steps()) > 2e-4
    assert torch.equal(encoder[1].quant_weight().int(), weights)
    assert (encoder(tiles) - latents).std() < 0.01 * latents.std()
