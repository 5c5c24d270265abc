import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.errors import SemlinkError
from semlink.neural import Network, Step, threshold
from semlink.neural.network import ONNX_FROM
from semlink.neural.onnx_graphs import integer_model
from semlink.neural.power import normalise_power


def chain(*layers):
    steps = (
        Step(op, (f"v{i}",), f"v{i + 1}", options, weights)
        for i, (op, options, weights) in enumerate(layers)
    )
    return Network(("v0",), tuple(steps))


def integer_encoder(rng, largest_weight=7, offset=0, even=False):
    def product(op, options, *shape):
        return op, options, {"weight": rng.integers(-largest_weight, largest_weight + 1, shape)}

    def activation(channels, spread):
        levels = rng.normal(0, spread * largest_weight, (channels, 15)).astype(np.int32)
        if even:
            levels = levels[:, :1] // 4 + np.arange(-7, 8) * (1 + abs(levels[:, 1:2]) // 8)
        return "threshold", {"offset": offset}, {"thresholds": np.sort(levels)}

    return chain(
        *(product("conv", {"stride": 2, "padding": 1}, 4, 4, 3, 5), activation(5, 500)),
        *(product("conv", {"stride": 1, "padding": 1}, 3, 3, 5, 4), activation(4, 30)),
        *(("max_pool", {"size": 2}, {}), ("reshape", {"shape": [24]}, {})),
        *(product("dense", {}, 24, 6), activation(6, 30)),
    )


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("largest_weight, offset", [(7, 0), (64, -8), (127, 0), (200, 0)])
def test_integer_networks_are_exact_on_onnx_runtime(largest_weight, offset, even):
    rng = np.random.default_rng(0)
    network = integer_encoder(rng, largest_weight, offset, even)
    tiles = rng.integers(256, size=(3 * ONNX_FROM + 1, 10, 12, 3), dtype=np.uint8)
    tiles[0], tiles[1] = 0, 255
    expected = network.on_numpy(tiles)
    assert len(np.unique(expected)) > 8
    assert (integer_model(network, [tiles.shape[1:]]) is None) == (largest_weight > 127)
    np.testing.assert_array_equal(network(tiles), expected)


@given(
    seed=st.integers(0, 99), rows=st.sampled_from([1, 3]), spread=st.sampled_from([2, 900, 2**23])
)
def test_a_threshold_counts_the_steps_reached(seed, rows, spread):
    rng = np.random.default_rng(seed)
    steps = np.sort(rng.integers(-spread, spread, (rows, 255))).astype(np.float32)
    edges = np.broadcast_to(steps.T, (255, 3))
    x = np.concatenate([edges - 1, edges, edges + 1, edges + 4 * spread, edges - 4 * spread])
    expected = (x[..., None] >= steps).sum(-1) - 128
    np.testing.assert_array_equal(threshold.Threshold(offset=-128, thresholds=steps)(x), expected)


@given(
    seed=st.integers(0, 999),
    steps=st.sampled_from([1, 3, 15, 255]),
    width=st.sampled_from([0.01, 0.7, 40, 9000]),
)
def test_evenly_spaced_thresholds_count_the_same_by_a_line(seed, steps, width):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0.5, 2) * (np.arange(steps) + rng.uniform(-2, 1) * steps)
    thresholds = np.ceil(width * places, dtype=np.float32)[None]
    x = np.add(thresholds.T, [-(2**22), -1, 0, 1, 2**22]).reshape(-1, 1).astype(np.float32)
    count = threshold.Threshold(offset=0, thresholds=thresholds)
    np.testing.assert_array_equal(count(x), (x[..., None] >= thresholds).sum(-1))


def test_a_line_is_used_only_where_the_steps_are_even():
    even = np.ceil(np.arange(127) * 301.25 - 5000.125, dtype=np.float32)[None]
    assert threshold.Threshold(offset=0, thresholds=even).line
    even[0, 60] += 2
    assert threshold.Threshold(offset=0, thresholds=even).line is None


def test_a_network_survives_its_file(tmp_path):
    rng = np.random.default_rng(1)
    network, tiles = integer_encoder(rng), rng.integers(256, size=(5, 10, 12, 3))
    network.save(tmp_path / "n.npz")
    np.testing.assert_array_equal(Network.load(tmp_path / "n.npz")(tiles), network(tiles))
    assert network(tiles[:0]).shape == (0, 6)


@pytest.mark.parametrize("length", [0, 3, 900])
def test_a_truncated_file_is_refused(tmp_path, length):
    integer_encoder(np.random.default_rng(0)).save(path := tmp_path / "n.npz")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(SemlinkError, match="damaged"):
        Network.load(path)


def test_bad_graphs_and_inputs_are_named():
    with pytest.raises(SemlinkError, match="no operation 'fold'"):
        chain(("fold", {}, {}))
    with pytest.raises(SemlinkError, match="'y' reads 'z' before"):
        Network(("x",), (Step("add", ("x", "z"), "y"),))
    network = chain(("dense", {}, {"weight": np.ones((4, 2))}))
    for tiles in (1, ONNX_FROM):
        with pytest.raises(SemlinkError, match=r"\(dense\) cannot run on \(1, 8\)"):
            network(np.ones((tiles, 8)))
    with pytest.raises(SemlinkError, match="takes v0"):
        network(np.ones((1, 4)), np.ones((1, 4)))


def test_memory_grows_with_neither_the_batch_nor_the_depth():
    widen, narrow = (("dense", {}, {"weight": np.ones(s)}) for s in [(1, 4096), (4096, 1)])
    network = chain(widen, *[("tanh", {}, {})] * 20, narrow)
    tracemalloc.start()
    network.on_numpy(np.ones((1000, 1)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**20  # one value for the whole batch would be 16 MB


def test_onnx_runtime_is_loaded_for_large_batches_only_and_is_optional():
    script = f"""
import sys, numpy as np
from semlink.neural import Network, Step
network = Network(("x",), (Step("tanh", ("x",), "y"),))
network(np.ones(({ONNX_FROM} - 1, 1)))
assert "onnxruntime" not in sys.modules
sys.modules["onnxruntime"] = None
assert np.allclose(network(np.ones(({ONNX_FROM}, 1))), np.tanh(1))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_tile_gets_unit_symbol_power_and_silence_stays_silent():
    latents = np.random.default_rng(0).normal(size=(3, 64)) * [[0], [1], [127]]
    symbols = normalise_power(latents.astype(np.float32)).view(np.complex64)
    np.testing.assert_allclose((abs(symbols) ** 2).mean(axis=1), [0, 1, 1], rtol=1e-5)
