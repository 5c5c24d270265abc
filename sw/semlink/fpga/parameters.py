"""The AXI-Lite writes that load a bundle's weights and thresholds into the encoder.

Each layer with parameters has one aligned region of addresses, laid out as FINN's weight streamer
or thresholding unit expects. The RTL's address decoder is built from the same `regions`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from semlink.cache import content_key
from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.bundle import Bundle
    from semlink.neural import Network, Step

LAYOUT_VERSION = 1  # part of the shape ID: raise it when the same writes would mean something else
ADDRESS_BITS = 22  # of a byte address
# The streamers read ahead, so a write to this last word makes them start again on the new weights.
RESTART = 2**ADDRESS_BITS - 4


@dataclass(frozen=True)
class Region:
    """One layer's parameters: word `words[i]` belongs at the byte address `base + offsets[i]`."""

    base: int
    address_bits: int
    offsets: NDArray[np.uint32]
    words: NDArray[np.uint32]


def shape_id(bundle: Bundle) -> int:
    """A 32-bit hash of all that the encoder's RTL depends on. No weight changes it."""
    steps = shape_of(bundle.encoder)
    shape = [LAYOUT_VERSION, bundle.manifest.tile_shape, steps, bundle.manifest.folding["layers"]]
    return int(content_key(json.dumps(shape, sort_keys=True))[:8], 16)


def shape_of(network: Network) -> list[tuple[Any, ...]]:
    """The steps, with each weight's shape in place of its values."""
    return [
        (s.op, s.inputs, s.output, dict(s.options), {k: w.shape for k, w in s.weights.items()})
        for s in network.steps
    ]


def parameter_writes(bundle: Bundle) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Byte addresses and their words, to be written in order while no tile is in the encoder."""
    layers = regions(bundle).values()
    addresses = [*(region.base + region.offsets for region in layers), np.array([RESTART])]
    words = [*(region.words for region in layers), np.array([0])]
    return np.concatenate(addresses).astype(np.uint32), np.concatenate(words).astype(np.uint32)


def regions(bundle: Bundle) -> dict[str, Region]:
    """By layer. The largest come first, which aligns each to its own size."""
    tables = {}
    for step in bundle.encoder.steps:
        if step.weights:
            layout = _threshold_words if step.op == "threshold" else _weight_words
            try:
                tables[step.output] = layout(step, bundle.manifest.folding["layers"][step.output])
            except (KeyError, ValueError, ZeroDivisionError) as error:
                raise SemlinkError(
                    f"The folding in {bundle.folder} does not suit the layer {step.output}. "
                    "Make it anew with `semlink_hw.finn.fold`."
                ) from error
    found, base = {}, 0
    for name, words in sorted(tables.items(), key=lambda item: -_address_bits(item[1])):
        # Each axis of a table has a field of its own in the address.
        index = np.ravel_multi_index(tuple(np.indices(words.shape)), _powers_of_two(words))
        offsets = 4 * index.ravel().astype(np.uint32)
        found[name] = Region(base, _address_bits(words), offsets, words.ravel())
        base += 2 ** _address_bits(words)
    if base > RESTART:
        raise SemlinkError(f"The encoder of {bundle.folder} has too many parameters for the FPGA.")
    return found


def _weight_words(step: Step, fold: Mapping[str, Any]) -> NDArray[np.uint32]:
    """`(beats, words)`. A beat holds `simd` weights of each of `pe` outputs, low bits first."""
    pe, simd, bits = fold["pe"], fold["simd"], fold["weight_bits"]
    weight = step.weights["weight"].astype(np.int32)
    if np.abs(weight).max() >= 2 ** (bits - 1):
        raise ValueError(f"a weight has more than {bits} bits")
    inputs, outputs = weight.reshape(-1, weight.shape[-1]).shape
    blocks = weight.reshape(inputs // simd, simd, outputs // pe, pe)
    beats = blocks.transpose(2, 0, 3, 1).reshape(-1, pe * simd, 1).astype(np.uint8)
    planes = np.unpackbits(beats, axis=-1, count=bits, bitorder="little").reshape(len(beats), -1)
    planes = np.pad(planes, ((0, 0), (0, -planes.shape[1] % 32)))
    return np.packbits(planes, axis=-1, bitorder="little").view("<u4")


def _threshold_words(step: Step, fold: Mapping[str, Any]) -> NDArray[np.uint32]:
    """`(channels / pe, pe, steps)`, or one row for each lane where all channels share it."""
    rows = step.weights["thresholds"].astype(np.int32)
    if fold.get("shared"):
        if np.any(rows != rows[0]):
            raise ValueError("the channels' thresholds differ")
        rows = rows[: fold["pe"]]
    return rows.reshape(-1, fold["pe"], rows.shape[1]).view(np.uint32)


def _powers_of_two(words: NDArray[Any]) -> tuple[int, ...]:
    return tuple(1 << (length - 1).bit_length() for length in words.shape)


def _address_bits(words: NDArray[Any]) -> int:
    return 2 + sum((length - 1).bit_length() for length in words.shape)
