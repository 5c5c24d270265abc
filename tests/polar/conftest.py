from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(params=["128_64", "1024_512", "2048_1600"])
def sionna_file(request):
    return Path(__file__).parent / "data" / f"sionna_vectors_{request.param}.npz"


@pytest.fixture
def sionna(sionna_file):
    with np.load(sionna_file) as vectors:
        return dict(vectors)


@pytest.fixture
def rng():
    return np.random.default_rng(2009)


@pytest.fixture
def random_mask(rng):
    """Draws masks from noise to nearly well-ordered, so that every kind of node turns up."""

    def draw(n):
        weight = np.array([position.bit_count() for position in range(n)])
        score = weight + rng.normal(0, rng.choice([0.01, 0.5, 10]), n)
        frozen = np.ones(n, bool)
        frozen[np.argsort(score)[-rng.integers(1, n + 1) :]] = False
        return frozen

    return draw
