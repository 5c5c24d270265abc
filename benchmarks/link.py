"""The whole link's wall-clock rate through the virtual Pluto: `python benchmarks/link.py`."""

import time

from semlink import Link, samples

CASES = [("photo", 256), ("photo-digital", 256), ("photo-paper", 256), ("photo-paper", 32)]
WARM_UP_S, MEASURE_S = 1.5, 3.0


def pictures_per_s(link: Link, side: int, seconds: float) -> float:
    photos, count, start_s = samples.photos()[:, :side, :side], 0, time.perf_counter()
    while (elapsed_s := time.perf_counter() - start_s) < seconds:
        link.send(photos[count % len(photos)])
        count += 1
    return count / elapsed_s


if __name__ == "__main__":
    for model, side in CASES:
        with Link(model, fpga="model", radio="sim") as link:
            pictures_per_s(link, side, WARM_UP_S)
            rate = pictures_per_s(link, side, MEASURE_S)
        print(
            f"{model}, {side}x{side}: {rate:.1f} pictures/s, {rate * (side / 32) ** 2:.0f} tiles/s"
        )
