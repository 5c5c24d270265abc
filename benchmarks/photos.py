"""Photographs through colour bundles: `python benchmarks/photos.py FOLDER [BUNDLE...]`."""

import sys

import numpy as np

from semlink import Link, modem
from semlink.tiling import Grid

CHANNELS = [("awgn", 0), ("awgn", 10), ("awgn", 20), ("rayleigh", 10), ("sim", 10)]


def seam_ratio(sent: np.ndarray, received: np.ndarray, tile: int) -> float:
    """How much more the error jumps between columns across a tile's edge than within a tile."""
    jumps = np.abs(np.diff(received.astype(np.int16) - sent, axis=1)).mean(axis=(0, 2))
    at_edge = np.arange(len(jumps)) % tile == tile - 1
    return float(jumps[at_edge].mean() / jumps[~at_edge].mean())


def papr_db(link: Link, picture: np.ndarray) -> tuple[float, float]:
    """The medians, over bursts, for the encoder's own symbols and for the modem's samples."""
    info = link.codec.info
    tiles = np.concatenate(list(Grid(*picture.shape[:2], info.tile_shape).split(picture[None])))
    size = info.tiles_per_burst
    bursts = [
        link.codec.to_symbols(tiles[i : i + size]).ravel() for i in range(0, len(tiles), size)
    ]
    waves = [modem.transmit(modem.wrap(symbols, sequence=n)) for n, symbols in enumerate(bursts)]
    return tuple(np.median([modem.papr_db(x) for x in signals]) for signals in (bursts, waves))


def main(folder: str, *names: str) -> None:
    for name in names or ["photo"]:
        for radio, snr_db in CHANNELS:
            with Link(name, radio=radio, snr_db=snr_db) as link:
                result = link.send(folder)
                pairs = zip(result.sent, result.received, strict=True)
                seams = np.mean(
                    [seam_ratio(*pair, link.codec.info.tile_shape[1]) for pair in pairs]
                )
                figures = f"PSNR {result.psnr_db:.2f} dB, SSIM {result.ssim:.3f}, seams {seams:.2f}"
                print(f"{name}, {radio} at {snr_db} dB: {figures}", flush=True)
        with Link(name) as link:
            symbols, samples = np.median(
                [papr_db(link, picture) for picture in result.sent], axis=0
            )
        print(f"{name}: PAPR {symbols:.1f} dB of the symbols, {samples:.1f} dB of the samples")


if __name__ == "__main__":
    main(*sys.argv[1:])
