import pytest

from encoder_cases import DRAWN, encoder_bundle, every_layer, odd_windows, run_bench
from semlink.bundle import Bundle, shipped_bundles
from semlink_hw.finn import encoder_rtl
from semlink_hw.synth import primitive_model

RATE = "sustains_its_estimate"


def test_one_build_serves_any_weights(tmp_path):
    bundles = [
        encoder_bundle(every_layer, tmp_path / str(seed), seed=seed, cycles=300)
        for seed in range(3)
    ]
    # The last set drives the accumulators to both of their limits.
    for step in bundles[-1].encoder.steps:
        if (weight := step.weights.get("weight")) is not None:
            weight[..., ::2], weight[..., 1::2] = 7, -7
    run_bench(bundles, tmp_path)


@pytest.mark.slow
def test_with_models_of_the_dsp_slices(tmp_path):
    """FINN replaces each DSP48E1 with plain arithmetic when it sees Verilator's macro."""
    bundle = encoder_bundle(every_layer, tmp_path, cycles=300)
    sources = encoder_rtl(bundle).sources
    assert "`ifdef VERILATOR" in sources["mvu.sv"]
    sources["mvu.sv"] = sources["mvu.sv"].replace("def VERILATOR", "def NEVER_DEFINED")
    models = {f"{name}.v": primitive_model(name) for name in ("DSP48E1", "LUT6_2")}
    run_bench([bundle], tmp_path, sources=models | sources, flags=["-Wno-MODMISSING"])


@pytest.mark.slow
@pytest.mark.parametrize("case", [odd_windows, *DRAWN])
def test_other_shapes_are_exact_and_as_fast_as_estimated(case, tmp_path):
    bundle = encoder_bundle(case, tmp_path, cycles=5000)
    run_bench([bundle], tmp_path, only=RATE)


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_bundles())
def test_shipped_encoders_are_exact_and_as_fast_as_estimated(name, tmp_path):
    run_bench([Bundle.open(name)], tmp_path, only=RATE)
