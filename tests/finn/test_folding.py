import json

import pytest
from torch import nn

from encoder_cases import export
from semlink.bundle import Bundle, shipped_bundles
from semlink.errors import SemlinkError
from semlink_hw.finn import XC7Z020, Resources, fold
from semlink_hw.finn.encoder import Encoder
from semlink_hw.finn.folding import choose_folding
from semlink_models.layers import conv, dense, pixels, relu

# Cycles a tile, and DSPs.
TARGETS = {"digits": (3000, 200), "photo": (26_000, 220), "photo-digital": (26_000, 220)}


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    qonnx = tmp_path_factory.mktemp("paper") / "encoder.onnx"
    layers = [pixels(), conv(1, 32), relu(4), nn.MaxPool2d(2), conv(32, 64), relu(4)]
    layers += [nn.MaxPool2d(2), nn.Flatten(), dense(3136, 32), relu(5)]
    return Encoder.read(export(nn.Sequential(*layers), (28, 28, 1), qonnx)).layers


def test_the_papers_encoder_reaches_the_best_folding_found_by_hand(paper):
    folding = choose_folding(paper, None, XC7Z020)
    assert (folding["estimate"]["cycles"], folding["estimate"]["dsp"]) == (6272, 166)
    assert json.loads(json.dumps(folding)) == folding


@pytest.mark.parametrize("budget", [(40, 100, 27_000), (220, 100, 8_000)])
def test_a_tighter_budget_is_kept(paper, budget):
    estimate = choose_folding(paper, None, Resources(*budget))["estimate"]
    assert estimate.pop("cycles") > 6272
    assert Resources(**estimate).fits(Resources(*budget))


def test_a_slower_target_takes_fewer_dsps(paper):
    estimate = choose_folding(paper, 30_000, XC7Z020)["estimate"]
    assert estimate["cycles"] <= 30_000
    assert estimate["dsp"] <= 166 // 3


def test_what_cannot_be_met_is_refused(paper):
    with pytest.raises(SemlinkError, match="needs 6,272 cycles"):
        choose_folding(paper, 3000, XC7Z020)
    with pytest.raises(SemlinkError, match="does not fit in 2 DSPs"):
        choose_folding(paper, None, Resources(2, 100, 27_000))
    with pytest.raises(SemlinkError, match="15 BRAM36"):
        choose_folding(paper, None, Resources(220, 15, 27_000))


@pytest.mark.parametrize("name", [name for name in shipped_bundles() if name in TARGETS])
def test_shipped_bundles_hold_the_automatic_folding(name):
    bundle, (cycles, dsps) = Bundle.open(name), TARGETS[name]
    assert bundle.manifest.folding == fold(bundle.qonnx, cycles=cycles)
    assert bundle.manifest.folding["estimate"]["dsp"] <= dsps
