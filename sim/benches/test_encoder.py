import pytest

from encoder_cases import DRAWN, encoder_bundle, every_layer, odd_windows, run_bench, widest_weights
from semlink.bundle import Bundle, shipped_bundles
from semlink_hw.finn import encoder_rtl
from semlink_hw.synth import primitive_model

RATE = "sustains_its_estimate"


def bundles_of(case, folder, count):
    """Bundles of one shape. The last one's weights drive the accumulators to both limits."""
    bundles = [
        encoder_bundle(case, folder / str(seed), seed=seed, cycles=300) for seed in range(count)
    ]
    folds = bundles[-1].manifest.folding["layers"]
    for step in bundles[-1].encoder.steps:
        if (weight := step.weights.get("weight")) is not None:
            limit = 2 ** (folds[step.output]["weight_bits"] - 1) - 1
            weight[..., ::2], weight[..., 1::2] = limit, -limit
    return bundles


def test_one_build_serves_any_weights(tmp_path):
    run_bench(bundles_of(every_layer, tmp_path, 3), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("case", [every_layer, widest_weights])
def test_with_models_of_the_dsp_slices(case, tmp_path):
    """FINN replaces each DSP48E1 with plain arithmetic when it sees Verilator's macro."""
    bundles = bundles_of(case, tmp_path, 2)
    folds = bundles[0].manifest.folding["layers"]
    assert min(folds["conv0"]["pe"], folds["conv1"]["pe"]) > 1, "no slice holds two products"
    sources = encoder_rtl(bundles[0]).sources
    assert "`ifdef VERILATOR" in sources["mvu.sv"]
    sources["mvu.sv"] = sources["mvu.sv"].replace("def VERILATOR", "def NEVER_DEFINED")
    models = {f"{name}.v": primitive_model(name) for name in ("DSP48E1", "LUT6_2")}
    run_bench(bundles, tmp_path, sources=models | sources, flags=["-Wno-MODMISSING"])


@pytest.mark.slow
@pytest.mark.parametrize("case", [odd_windows, *DRAWN])
def test_other_shapes_are_exact_and_as_fast_as_estimated(case, tmp_path):
    bundle = encoder_bundle(case, tmp_path, cycles=5000)
    run_bench([bundle], tmp_path, only=RATE)


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_bundles())
def test_shipped_encoders_are_exact_and_as_fast_as_estimated(name, tmp_path):
    run_bench([Bundle.open(name)], tmp_path, only=RATE)
