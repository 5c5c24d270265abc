"""The shipped bundles, against their recipes and against PyTorch."""

import json
import subprocess
import sys
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from semlink import Link, samples
from semlink.bundle import Bundle
from semlink_models import datasets
from semlink_models.autoencoder import decode
from semlink_models.recipes import RECIPES
from semlink_models.training import build, record


def sample_tiles(bundle):
    if not bundle.manifest.tiled:
        return samples.digits()[0].reshape(-1, 28, 28, 1)
    cells = np.reshape(samples.photos(), (-1, 8, 32, 8, 32, 3)).swapaxes(2, 3)
    return cells.reshape(-1, 32, 32, 3)[::7]


@pytest.mark.parametrize("name", RECIPES)
def test_a_bundle_is_its_recipe_and_runs_as_pytorch_does(name):
    bundle, recipe = Bundle.open(name), RECIPES[name]
    assert bundle.manifest.recipe == json.loads(json.dumps(record(recipe)))
    assert sum(file.stat().st_size for file in bundle.folder.iterdir()) < 10e6
    model = build(replace(recipe, starts_from=None), bundle).eval().requires_grad_(False)

    tiles = sample_tiles(bundle)
    integers = bundle.encoder(tiles)
    np.testing.assert_array_equal(integers, bundle.encoder.on_numpy(tiles))
    latents = model.encoder(torch.tensor(tiles).movedim(-1, 1) / 255).movedim(1, -1)
    *_, quantiser = (m.act_quant for m in model.encoder.modules() if hasattr(m, "act_quant"))
    difference = abs((latents / quantiser.scale()).round().flatten(1).numpy() - integers)
    assert (difference > 0).mean() <= 1e-3

    if recipe.code:
        bits = np.unpackbits(integers.astype(np.uint8)[..., None], -1)[..., -recipe.bits.latents :]
        arrived = [1.0 - 2 * bits.reshape(len(tiles), -1)]
        values = torch.tensor(integers).view(latents.shape).movedim(-1, 1) * quantiser.scale()
        side = torch.zeros_like(values)
    else:
        values = (latents / latents.std() * 0.7).movedim(-1, 1)
        side = torch.linspace(0, 20, len(tiles))[:, None]
        arrived = [values.movedim(1, -1).flatten(1).numpy(), side.numpy()]
    expected = decode(model.decoder, values, side).movedim(1, -1).numpy()
    for run in (bundle.decoder, bundle.decoder.on_numpy):
        assert abs(run(*arrived) - expected).max() < 0.1 / 255


def test_flat_tiles_keep_their_colour():
    corners = list(product((0, 255), repeat=3))
    colours = np.array([*corners, (128, 128, 128), (110, 160, 230)], np.uint8)
    tiles = np.broadcast_to(colours[:, None, None], (len(colours), 32, 32, 3))
    with Link("photo", snr_db=20) as link:
        received = link.send(tiles).received
    errors, vivid = abs(received.mean(axis=(1, 2)) - colours), np.ptp(colours, axis=1) == 255
    assert errors[~vivid].max() < 4
    assert errors[vivid].max() < 6


@pytest.mark.parametrize(
    "name, channel, psnr_db, accuracy",
    [("digits", {"ebn0_db": 4.5}, 26.5, 0.98), ("digits-far", {"snr_db": -1}, 22, 0.97)],
)
def test_quality_on_the_mnist_test_set(shared, name, channel, psnr_db, accuracy):
    with Link(name, **channel) as link:
        result = link.send(*datasets.mnist("test", shared / "data/mnist"))
    assert result.psnr_db >= psnr_db and result.accuracy >= accuracy


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, channel, psnr_db",
    [
        *(("photo", {"snr_db": x}, y) for x, y in ((0, 23.2), (5, 27.3), (10, 31.0), (15, 33.5))),
        ("photo-digital", {"radio": "ideal"}, 27.0),
    ],
)
def test_quality_on_the_cifar10_test_set(shared, tmp_path, name, channel, psnr_db):
    subprocess.run([sys.executable, shared / "data/unpack-cifar10", tmp_path], check=True)
    with Link(name, **channel) as link:
        assert link.send(*datasets.cifar10("test", tmp_path)).psnr_db >= psnr_db
