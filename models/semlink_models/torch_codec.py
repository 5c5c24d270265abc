"""Any float PyTorch encoder and decoder as an analog codec, with no bundle and no FPGA."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from semlink import metrics, samples
from semlink.cache import content_key
from semlink.codecs.framed import Floats
from semlink.codecs.learned import AnalogCodec
from semlink.codecs.seam import CodecInfo, Tiles
from semlink.errors import SemlinkError
from semlink.neural.power import normalise_power
from semlink_models.autoencoder import SNR_RANGE_DB, decode

PROBE_TILES = 16
PIXELS_PER_BATCH = 1 << 16
CLEARLY_BETTER_DB, FLAWLESS_DB = 2.0, 40.0


def torch_codec(
    encoder: nn.Module,
    decoder: nn.Module,
    tile_shape: tuple[int, int, int],
    *,
    name: str = "torch",
    tiled: bool = True,
    symbol_power: float | None = None,
    snr_range_db: tuple[float, float] = SNR_RANGE_DB,
) -> AnalogCodec:
    """A codec for `Link`, `sweep` and `live`, made of copies of the networks as they are now.

    `tile_shape` is `(height, width, channels)`. `encoder` takes `(batch, channels, height, width)`
    from 0 to 1, and gives real or complex latents of any shape. `decoder` takes noisy latents of
    that shape, and `snr_db` as `(batch, 1)` if it has a second argument, to pixels from 0 to 1.

    Each tile is sent at unit power. `symbol_power` is the mean power of an I/Q pair, before noise,
    that the decoder expects: by default the encoder's own if that is constant, and else 1.
    Pictures are cut into tiles, or prepared as digits if not `tiled`.
    """
    if len(tile_shape) != 3 or tile_shape[2] not in (1, 3) or min(tile_shape) < 1:
        raise SemlinkError(
            f"tile_shape is (height, width, channels), with 1 or 3 channels, not {tile_shape}."
        )
    probe = samples.tiles(tile_shape, PROBE_TILES)
    try:
        networks = _Networks(encoder, decoder, probe)
        latents = networks.encode(probe)
        _check(networks, latents, probe)
    except RuntimeError as error:
        raise SemlinkError(f"The networks cannot take tiles of {tile_shape}: {error}") from error
    if symbol_power is None:
        symbol_power = _expected_power(networks, latents, probe)
    if not 0 < symbol_power < np.inf:
        raise SemlinkError(f"symbol_power must be above 0, not {symbol_power}.")
    networks.gain = symbol_power**0.5
    drawn = networks.draw(normalise_power(latents), _snr_db(probe, 10))
    if drawn.mean() > 4:
        raise SemlinkError(f"The decoder draws values up to {drawn.max():.0f}. Make them 0 to 1.")
    # Two ends compare only the first six digits, which no processor's rounding must touch. A sweep
    # resumes by all of them, so the rest also tell a change in the networks' code.
    weights = content_key(repr(tile_shape), *map(_bytes, networks.state_dict().values()))
    digest = weights[:6] + content_key(weights, repr(snr_range_db), drawn.tobytes())
    info = CodecInfo(name, digest, tile_shape, latents.shape[1] // 2, tiled=tiled)
    return AnalogCodec(info, networks.encode, networks.draw, snr_range_db)


class _Networks(nn.Module):
    """The pair, behind flat real latents and channels-last pixels in NumPy."""

    def __init__(self, encoder: nn.Module, decoder: nn.Module, probe: Tiles) -> None:
        super().__init__()
        self.encoder, self.decoder = deepcopy((encoder, decoder))
        self.eval()
        self.gain = 1.0
        self._batch = max(1, PIXELS_PER_BATCH // (probe.shape[1] * probe.shape[2]))
        self._device = next(chain(self.parameters(), [torch.empty(0)])).device
        with torch.no_grad():
            latents = self._latents(torch.tensor(probe, device=self._device))
        if not isinstance(latents, Tensor):
            raise SemlinkError(
                f"The encoder must return one tensor, not a {type(latents).__name__}."
            )
        self._shape, self._complex = latents.shape[1:], latents.is_complex()

    def encode(self, tiles: Tiles) -> Floats:
        def run(batch: Tensor) -> Tensor:
            latents = self._latents(batch)
            return (torch.view_as_real(latents) if self._complex else latents).flatten(1)

        return self._in_batches(run, tiles)

    def draw(self, latents: Floats, snr_db: Floats) -> Floats:
        def run(batch: Tensor, batch_snr_db: Tensor) -> Tensor:
            batch = batch.view(torch.complex64) if self._complex else batch
            shaped = self.gain * batch.unflatten(1, self._shape)
            return decode(self.decoder, shaped, batch_snr_db).movedim(1, -1)

        return self._in_batches(run, latents, snr_db)

    def _latents(self, tiles: Tensor) -> Tensor:
        return self.encoder(tiles.movedim(-1, 1).contiguous() / 255)

    @torch.no_grad()
    def _in_batches(self, run: Callable[..., Tensor], *arrays: Tiles | Floats) -> Floats:
        batches = (torch.tensor(x, device=self._device).split(self._batch) for x in arrays)
        values = torch.cat([*map(run, *batches)]).float().cpu()
        if not values.isfinite().all():
            raise SemlinkError("A network gives NaN or infinity. Did its training diverge?")
        return values.contiguous().numpy()


def _check(networks: _Networks, latents: Floats, probe: Tiles) -> None:
    if latents.shape[1] % 2:
        raise SemlinkError(
            f"Latents travel in pairs, as I and Q, and the encoder gives {latents.shape[1]}."
        )
    drawn = networks.draw(latents, _snr_db(probe, 10))
    if drawn.shape != probe.shape:
        raise SemlinkError(
            f"The decoder draws tiles of {drawn.shape[1:]}, channels last, and the encoder takes "
            f"{probe.shape[1:]}."
        )


def _expected_power(networks: _Networks, latents: Floats, probe: Tiles) -> float:
    """Guessing wrongly would pass for a poor model, so a decoder that wants another is refused."""
    powers = 2 * np.square(latents, dtype=np.float64).mean(axis=1)
    if powers.std() < 1e-3 * powers.mean():
        return float(powers.mean())

    def psnr_db(power: float) -> float:
        drawn = networks.draw(power**0.5 * normalise_power(latents), _snr_db(probe, 20))
        error = np.square(255 * drawn.clip(0, 1) - probe).mean()
        return min(float(metrics.psnr_db(error + 1e-9)), FLAWLESS_DB)

    best = max(2.0, float(powers.mean()), key=psnr_db)  # 2 is unit power in each of I and Q
    if (gain_db := psnr_db(best) - psnr_db(1)) > CLEARLY_BETTER_DB:
        raise SemlinkError(
            f"The decoder does {gain_db:.1f} dB better on symbols of power {best:.3g} than of "
            "power 1. Give `symbol_power`, the mean power of an I/Q pair that it was trained on."
        )
    return 1.0


def _snr_db(probe: Tiles, snr_db: float) -> Floats:
    return np.full((len(probe), 1), snr_db, np.float32)


def _bytes(tensor: Tensor) -> bytes:
    return tensor.cpu().flatten().view(torch.uint8).numpy().tobytes()
