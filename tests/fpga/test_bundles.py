"""The shipped bundles, through FINN's RTL and the whole driver."""

import dataclasses
import shutil
from contextlib import closing

import numpy as np
import pytest

from semlink.bundle import ENCODER, Bundle
from semlink.fpga import open_fpga
from semlink.fpga.model import ModelFpga
from semlink_sim.board import build_archive


@pytest.mark.parametrize(
    ("model", "count", "most_cycles"),
    [("digits", 23, 3000), pytest.param("photo", 5, 26_000, marks=pytest.mark.slow)],
)
def test_the_rtl_equals_the_reference_at_its_rate(model, count, most_cycles, rng):
    bundle = Bundle.open(model)
    tiles = rng.integers(0, 256, (count, *bundle.manifest.tile_shape), np.uint8)
    tiles[0], tiles[1] = 0, 255
    with closing(open_fpga("sim", bundle)) as fpga:
        assert np.array_equal(fpga.encode(tiles), ModelFpga(bundle).encode(tiles))
        assert fpga.report()["encoder_cycles_per_tile"] <= most_cycles
        assert fpga.transmitter.driver.read("encoder_hash") == int(bundle.sha256[ENCODER][:8], 16)


def test_new_weights_need_no_new_bitstream(tmp_path, rng):
    old = Bundle.open("digits")
    folder = shutil.copytree(old.folder, tmp_path / "retrained")
    steps = [
        dataclasses.replace(step, weights={k: w[::-1] for k, w in step.weights.items()})
        for step in old.encoder.steps
    ]
    dataclasses.replace(old.encoder, steps=tuple(steps)).save(folder / ENCODER)
    new = Bundle.seal(folder, old.manifest)
    assert build_archive(new).path == build_archive(old).path

    tiles = rng.integers(0, 256, (3, *new.manifest.tile_shape), np.uint8)
    with closing(open_fpga("sim", new)) as fpga:
        coded = fpga.encode(tiles)
    assert np.array_equal(coded, ModelFpga(new).encode(tiles))
    assert not np.array_equal(coded, ModelFpga(old).encode(tiles))
