"""CPU time of each shipped network: `OMP_NUM_THREADS=1 python benchmarks/neural.py [BUNDLE...]`."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from semlink.bundle import Bundle, shipped_bundles

TILES = 256


def microseconds_per_tile(run: Callable[..., Any], *inputs: Any) -> float:
    times = []
    for _ in range(5):
        start = time.process_time()
        run(*inputs)
        times.append(time.process_time() - start)
    return 1e6 * min(times) / TILES


def main() -> None:
    rng = np.random.default_rng(0)
    print(f"{'us a tile':14}{'encoder':>9}{'decoder':>9}{'on NumPy':>10}{'classifier':>12}")
    for name in sys.argv[1:] or shipped_bundles():
        bundle = Bundle.open(name)
        manifest = bundle.manifest
        tiles = rng.integers(256, size=(TILES, *manifest.tile_shape), dtype=np.uint8)
        if manifest.framing:
            arrived = [rng.choice([-1.0, 1.0], (TILES, manifest.latents * manifest.latent_bits))]
        else:
            arrived = [rng.normal(0, 0.7, (TILES, manifest.latents)), np.full((TILES, 1), 10.0)]
        judge = microseconds_per_tile(bundle.classifier, tiles) if bundle.classifier else np.nan
        print(
            f"{name:14}{microseconds_per_tile(bundle.encoder, tiles):9.0f}"
            f"{microseconds_per_tile(bundle.decoder, *arrived):9.0f}"
            f"{microseconds_per_tile(bundle.decoder.on_numpy, *arrived):10.0f}"
            f"{judge:12.0f}"
        )


if __name__ == "__main__":
    main()
