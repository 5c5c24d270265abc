import copy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from qonnx.custom_op.registry import getCustomOp

from encoder_cases import encoder_bundle, every_layer
from semlink.errors import SemlinkError
from semlink.fpga.parameters import RESTART, parameter_writes, regions, shape_id
from semlink_hw.finn import TOP, encoder_rtl
from semlink_hw.finn.conversion import hardware_graph, units
from semlink_hw.finn.encoder import Encoder
from semlink_hw.finn.folding import read_folds
from semlink_hw.finn.library import Fix
from semlink_hw.finn.rtl import generate


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two bundles of one shape."""
    folders = (tmp_path_factory.mktemp("bundle") for _ in range(2))
    return [encoder_bundle(every_layer, to, seed=i, cycles=300) for i, to in enumerate(folders)]


def refolded(bundle, layer, **changes):
    folding = copy.deepcopy(bundle.manifest.folding)
    folding["layers"][layer] |= changes
    return replace(bundle, manifest=replace(bundle.manifest, folding=folding))


def test_the_rtl_depends_on_the_shape_and_not_on_the_weights(twins):
    first, second = twins
    assert np.mean(parameter_writes(first)[1] != parameter_writes(second)[1]) > 0.5
    assert shape_id(first) == shape_id(second) != shape_id(refolded(first, "dense0", pe=2))
    sources = encoder_rtl(first).sources
    assert generate(second, TOP, None) == sources
    assert not any('.dat"' in text for name, text in sources.items() if name.startswith(TOP))


def test_a_cached_encoder_needs_neither_finn_nor_torch(twins):
    first = twins[0]
    encoder_rtl(first)
    script = f"""
import sys
from pathlib import Path
from semlink.bundle import Bundle, Manifest
from semlink_hw.finn import encoder_rtl
encoder_rtl(Bundle(Path({str(first.folder)!r}), {first.manifest!r}, {{}}))
assert not {{"finn", "torch", "onnx", "amaranth"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_address_is_written_twice_and_the_restart_is_last(twins):
    addresses, words = parameter_writes(twins[0])
    assert addresses.dtype == words.dtype == np.uint32
    assert len(set(addresses)) == len(addresses) == len(words)
    assert addresses[-1] == RESTART


@pytest.mark.parametrize("hls", [False, True])
def test_weights_are_packed_as_finn_packs_them(twins, hls, tmp_path):
    bundle = refolded(twins[0], "conv1", pe=2, simd=9)  # 72 bits a beat: three words in four
    encoder = Encoder.read(bundle.qonnx)
    model = hardware_graph(encoder, read_folds(bundle.manifest.folding), hls=hls)
    node = units(model, next(x for x in encoder.layers if x.name == "conv1"))["multiplier"]
    assert node.op_type == ("MVAU_hls" if hls else "MVAU_rtl")
    weights = model.get_initializer(node.input[1])
    getCustomOp(node).make_weight_file(weights, "decoupled_runtime", str(tmp_path / "finn.dat"))
    finns = np.array([int(word, 16) for word in (tmp_path / "finn.dat").read_text().split()])
    region = regions(bundle)["conv1"]
    np.testing.assert_array_equal(region.words, finns[region.offsets // 4])


def test_the_hls_route_replaces_each_multiplier_and_names_no_folder(twins):
    rtl, hls = encoder_rtl(twins[0]), encoder_rtl(twins[0], hls_clock_mhz=125)
    names = [f"{TOP}_{layer}_multiplier" for layer in ("conv0", "conv1", "dense0")]
    assert not rtl.kernels
    assert set(rtl.sources) - set(hls.sources) == {f"{name}_wrapper.v" for name in names}
    for name in names:
        assert f"void {name}(" in hls.kernels[f"top_{name}.cpp"]
        assert f"{name} " in hls.sources[f"{TOP}.v"]
        script = hls.kernels[f"hls_syn_{name}.tcl"]
        assert "config_clkperiod 8.0" in script
        assert '"/' not in script


@pytest.mark.parametrize(
    ("layer", "change"),
    [("conv1", {"pe": 3}), ("conv1", {"weight_bits": 2}), ("threshold0", {"shared": True})],
)
def test_a_folding_that_would_garble_the_weights_is_refused(twins, layer, change):
    with pytest.raises(SemlinkError, match=f"does not suit the layer {layer}"):
        parameter_writes(refolded(twins[0], layer, **change))


@pytest.mark.parametrize("text", ["a = 2;", "a = 1; a  =\t1;"])
def test_a_fix_fails_loudly_unless_its_target_occurs_once(text):
    with pytest.raises(SemlinkError, match=r"fifo\.sv has changed"):
        Fix("fifo.sv", "a = 1;", "").apply(text)
