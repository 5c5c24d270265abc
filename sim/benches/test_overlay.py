import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from torch import nn

import passthrough
from encoder_cases import encoder_bundle
from line_coverage import FLAGS, line_coverage
from semlink.bundle import DECODER, ENCODER, Bundle, Framing
from semlink.fpga.design import TOP, TRANSMIT
from semlink.polar import gaussian_approximation
from semlink_hw.overlay import overlay_sources
from semlink_models.layers import conv, dense, pixels, relu
from simulator import simulate

HERE = Path(__file__).parent
FRAMINGS = {
    "digital": passthrough.framing_for(np.arange(128) < 8, systematic=False, crc_bits=0),
    "analog": None,
}


def run_transmit_core(kind, folder, flags=()):
    sources = passthrough.sources(passthrough.write_bundle(folder, FRAMINGS[kind]))
    only = f"{kind}|registers"
    simulate(TRANSMIT.module, sources, HERE / "transmit_bench.py", folder, flags=flags, only=only)


@pytest.mark.parametrize("kind", FRAMINGS)
def test_transmit_core(kind, tmp_path):
    run_transmit_core(kind, tmp_path)


def run_overlay(bundle, folder):
    environment = {"SEMLINK_MODEL": str(bundle.folder)}
    bench = HERE / "overlay_bench.py"
    simulate(TOP, overlay_sources(bundle), bench, folder, environment=environment)


def small_encoder():
    layers = [conv(1, 4, stride=2), relu(4), nn.Flatten(), dense(36, 8), relu(5)]
    return nn.Sequential(pixels(), *layers), (6, 6, 1)


def test_whole_overlay(tmp_path):
    encoder = encoder_bundle(small_encoder, tmp_path, cycles=150)
    shutil.copy(tmp_path / ENCODER, tmp_path / DECODER)
    frozen = np.packbits(gaussian_approximation(512, 10 * 8 * 5 + 16)).tobytes().hex()
    manifest = replace(encoder.manifest, latents=8, latent_bits=5, framing=Framing(frozen, 10))
    run_overlay(Bundle.seal(tmp_path, manifest), tmp_path)


@pytest.mark.slow
def test_whole_overlay_of_digits(tmp_path):
    run_overlay(Bundle.open("digits"), tmp_path)


@pytest.mark.proof
def test_line_coverage_of_the_transmit_core(tmp_path):
    run_transmit_core("digital", tmp_path, FLAGS)
    hit, total, missed = line_coverage(tmp_path)
    print(f"Line coverage of the transmit core: {hit} of {total}")
    assert hit >= 0.95 * total, missed
