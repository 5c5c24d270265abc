"""Choosing each layer's parallelism and the depth of each FIFO.

A layer that multiplies is `[FIFO -> padding -> window] -> FIFO -> matrix-vector unit`. Only the
last uses DSPs, so it is the one sized to be busy on every cycle. All else is made faster than it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from math import ceil
from typing import Any

from semlink.errors import SemlinkError
from semlink_hw.finn import costs
from semlink_hw.finn.costs import Resources
from semlink_hw.finn.layers import SMALL_MAP, Layer, Tensor

DSP_PRICES = (0, costs.LUTS_PER_DSP, 10**6)  # in LUTs; each suits another tight budget
HEADROOM = 0.75  # a stream between two layers is busy on at most this share of the cycles
SHALLOWEST_FIFO = 33  # 32 words take no more LUTs than two, and the output register holds one
PIPELINE_CYCLES = 48  # through one layer, at most


@dataclass(frozen=True)
class Fold:
    """How one layer is built."""

    pe: int  # outputs a beat
    simd: int = 0  # inputs a beat of a matrix-vector unit
    window: int = 0  # inputs a beat of its sliding window
    parallel: bool = False  # that window gives a whole kernel in one beat
    fifos: Sequence[int] = ()  # depths, in the order in which data meets them; for `add`, by input

    @property
    def lanes_in(self) -> int:
        return self.window or self.simd or self.pe


@dataclass(frozen=True)
class Plan:
    folds: dict[str, Fold]
    cycles: int  # a tile, sustained
    cost: Resources


def choose_folding(
    layers: Sequence[Layer], cycles: int | None, budget: Resources
) -> dict[str, Any]:
    """The JSON of the fastest plan within `budget`, or of the smallest that sustains `cycles`."""
    options = {layer.name: list(_options(layer)) for layer in layers if layer.multiplies}
    ends = max(layers[0].input.size, layers[-1].output.size)  # one value a beat at both ports
    targets = {max(ends, time) for choices in options.values() for _, time, _ in choices}
    trials = product(sorted(targets | {ends}), DSP_PRICES)
    plans = filter(None, (_plan(layers, options, *trial) for trial in trials))
    fitting = [plan for plan in plans if plan.cost.fits(budget)]
    if not fitting:
        raise SemlinkError(
            f"The encoder does not fit in {budget} at any speed. "
            "Give it fewer weights, or activations of fewer bits."
        )
    plan = min(fitting, key=lambda plan: (plan.cycles, plan.cost.area()))
    if cycles is not None:
        if plan.cycles > cycles:
            raise SemlinkError(
                f"Within {budget}, the encoder needs {plan.cycles:,} cycles a tile, which is more "
                f"than {cycles:,}. Give it fewer channels, or activations of fewer bits."
            )
        fast_enough = (plan for plan in fitting if plan.cycles <= cycles)
        plan = min(fast_enough, key=lambda plan: plan.cost.area())
    return {
        "estimate": {"cycles": plan.cycles, **asdict(plan.cost)},
        "layers": {layer.name: _entry(layer, plan.folds[layer.name]) for layer in layers},
    }


def read_folds(folding: Mapping[str, Any]) -> dict[str, Fold]:
    return {
        name: Fold(**{key: entry[key] for key in Fold.__annotations__ if key in entry})
        for name, entry in folding["layers"].items()
    }


def _entry(layer: Layer, fold: Fold) -> dict[str, Any]:
    """The fold, and what the runtime cannot tell from the integer network."""
    entry = asdict(fold) | {"fifos": list(fold.fifos)}
    entry |= {"weight_bits": layer.weight_bits, "shared": layer.shared}
    return {key: value for key, value in entry.items() if value}


Option = tuple[Fold, int, Resources]  # with its cycles a tile and its cost


def _options(layer: Layer) -> Iterator[Option]:
    """Every way to build a layer that multiplies."""
    channels = layer.input.channels
    # For a 1x1 kernel FINN has only the parallel window, at any width.
    windows = [(lanes, layer.kernel == 1) for lanes in _divisors(channels)]
    if min(layer.output.shape[:2]) >= SMALL_MAP:
        windows.append((channels, True))
    for pe in _divisors(layer.output.channels):
        for simd in _divisors(layer.fan_in):
            for lanes, parallel in windows if layer.slides else [(0, False)]:
                fold = Fold(pe, simd, lanes, parallel)
                time = max(_multiplier_cycles(layer, fold), _feed_cycles(layer, fold))
                fold = replace(fold, fifos=_fifos(layer, fold, time))
                yield fold, time, _cost(layer, fold)


def _plan(
    layers: Sequence[Layer], options: dict[str, list[Option]], cycles: int, dsp_price: int
) -> Plan | None:
    """Each layer at its cheapest for `cycles` a tile; None if one cannot be so fast."""
    folds: dict[str, Fold] = {}
    lanes = {layers[0].input.name: 1}
    times = {layers[0].input.name: layers[0].input.size, "latents": layers[-1].output.size}
    total = Resources()
    for layer in layers:
        x = layer.input
        if layer.multiplies:
            fast_enough = [option for option in options[layer.name] if option[1] <= cycles]
            if not fast_enough:
                return None
            fold, times[layer.name], cost = min(fast_enough, key=lambda o: o[2].area(dsp_price))
        else:
            if layer.op == "threshold":
                # A matrix-vector unit loses cycles whenever it is held up, so keep pace with it.
                fed_directly = x.name in folds and folds[x.name].simd
                fold = Fold(_lanes(x, times[x.name] if fed_directly else HEADROOM * cycles))
            else:
                fold = Fold(max(lanes[tensor.name] for tensor in layer.inputs))
            if layer.op == "add":
                fold = replace(fold, fifos=_skip_fifos(layers, layer, fold, cycles))
            times[layer.name], cost = x.size // fold.pe, _cost(layer, fold)
        folds[layer.name], lanes[layer.name] = fold, fold.pe
        total += cost
        for x in layer.inputs:
            total += costs.converter(lanes[x.name], fold.lanes_in, x.bits)
    return Plan(folds, max(times.values()), total)


def _divisors(number: int) -> list[int]:
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def _lanes(x: Tensor, cycles: float) -> int:
    """The fewest values a beat that carry a tile in `cycles`."""
    return next((lanes for lanes in _divisors(x.channels) if x.size <= lanes * cycles), x.channels)


def _multiplier_cycles(layer: Layer, fold: Fold) -> int:
    return layer.output.size * layer.fan_in // (fold.pe * fold.simd)


def _padded(layer: Layer) -> tuple[int, int]:
    height, width, _ = layer.input.shape
    return height + 2 * layer.padding, width + 2 * layer.padding


def _pause_cycles(layer: Layer, fold: Fold) -> int:
    """How long a window is silent between tiles: it reads the unused rows, then fills anew."""
    height, width = _padded(layer)
    rows = layer.kernel - 1 + (height - layer.kernel) % layer.stride
    return (rows * width + layer.kernel + layer.stride) * layer.input.channels // fold.window + 4


def _feed_cycles(layer: Layer, fold: Fold) -> int:
    """The cycles in which the window can hand a tile's inputs to the matrix-vector unit."""
    beats = layer.fan_in // fold.simd
    if not fold.window:
        return layer.output.pixels * beats
    rows, columns, _ = layer.output.shape
    pixel_beats = layer.input.channels // fold.window
    row_beats = _padded(layer)[1] * pixel_beats
    if fold.parallel:  # it cannot read ahead while the unit takes a kernel
        row = layer.stride * row_beats + columns * max(beats - pixel_beats, 0)
    else:
        kernel_beats = max(beats, layer.kernel**2 * pixel_beats)
        row = max(columns * kernel_beats, layer.stride * row_beats) + layer.kernel * pixel_beats
    return _pause_cycles(layer, fold) + rows * row


def _fifos(layer: Layer, fold: Fold, cycles: int) -> tuple[int, ...]:
    beats = layer.fan_in // fold.simd
    # A unit that uses each input more than once takes all of a vector during its last pass.
    vector = beats if fold.pe < layer.output.channels else 0
    if not fold.window:
        row = layer.input.size // (layer.input.shape[0] * fold.simd)
        return (_depth(max(vector, row)),)
    # A window takes its first rows at once, while the unit lives on what is queued behind it.
    rows = max(layer.kernel - layer.padding, layer.stride)
    burst = rows * layer.input.shape[1] * layer.input.channels // fold.window
    reserve = _pause_cycles(layer, fold) * layer.output.pixels * beats / cycles
    return _depth(burst), _depth(vector + reserve)


def _skip_fifos(layers: Sequence[Layer], add: Layer, fold: Fold, cycles: int) -> tuple[int, ...]:
    """Each input must wait for as long as the layers that only the other one passes take."""
    upstream: dict[str, set[Layer]] = {}
    for layer in layers:
        upstream[layer.name] = {layer}.union(*(upstream.get(x.name, ()) for x in layer.inputs))
    left, right = (upstream.get(x.name, set()) for x in add.inputs)
    waits = (sum(_lag(layer, cycles) for layer in only) for only in (right - left, left - right))
    return tuple(_depth(wait * add.output.size / fold.pe) for wait in waits)


def _lag(layer: Layer, cycles: int) -> float:
    """By how much of a tile a layer's output trails its input, at most."""
    rows = layer.kernel - layer.padding if layer.op in ("conv", "max_pool") else 0
    tiles = 2 if layer.op == "dense" else rows / layer.input.shape[0]
    return tiles + PIPELINE_CYCLES / cycles


def _depth(beats: float) -> int:
    """A FIFO's memory is a power of two deep."""
    return max(SHALLOWEST_FIFO, (1 << (ceil(beats) - 1).bit_length()) + 1)


def _cost(layer: Layer, fold: Fold) -> Resources:
    bits = layer.input.bits
    if layer.op == "threshold":
        return costs.thresholds(layer, fold.pe)
    if layer.op == "max_pool":
        return costs.max_pool(layer, fold.pe)
    if layer.op == "add":
        adder = Resources(lut=fold.pe * bits + 10)
        return sum((costs.fifo(depth, fold.pe * bits) for depth in fold.fifos), adder)
    cost = costs.multiplier(layer, fold.pe, fold.simd) + costs.fifo(
        fold.fifos[-1], fold.simd * bits
    )
    if fold.window:
        lanes = fold.window * (layer.kernel**2 if fold.parallel else 1)
        cost += costs.fifo(fold.fifos[0], fold.window * bits)
        cost += costs.window(layer, fold.window, fold.parallel)
        cost += costs.converter(lanes, fold.simd, bits)
    return cost
